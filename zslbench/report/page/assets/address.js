// The whole view is in the address. Controls only change the address, and `render` reads it.

const address = () => new URLSearchParams(location.hash.slice(1));

// Each change is a value, a list of values, or null to remove the name.
function changedAddress(changes) {
  const view = address();
  for (const [name, values] of Object.entries(changes)) {
    view.delete(name);
    for (const value of [values ?? []].flat()) view.append(name, value);
  }
  return `#${view}`;
}

function go(changes) {
  if (changedAddress(changes) === changedAddress({})) return;
  history.pushState(null, "", changedAddress(changes));
  render();
}

// A real link, so that it can be copied or opened in another tab.
function linkTo(link, changes, arrive) {
  link.href = changedAddress({ ...changes, run: null });
  link.onclick = event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    arrive();
  };
}
