// The whole view is in the address. Controls only change the address, and `render` reads it.

const address = () => new URLSearchParams(location.hash.slice(1));

// Each change is a value, a list of values, or null to remove the name.
function go(changes) {
  const view = address();
  for (const [name, values] of Object.entries(changes)) {
    view.delete(name);
    for (const value of [values ?? []].flat()) view.append(name, value);
  }
  if (`${view}` === `${address()}`) return;
  history.pushState(null, "", `#${view}`);
  render();
}
