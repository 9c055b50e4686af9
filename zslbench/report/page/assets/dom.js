// Making and finding elements. Names only ever become text nodes.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(2));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = text => html("p", { class: "note" }, text);
const definitions = terms => html("dl", {}, Object.entries(terms)
  .filter(([, text]) => text !== null && text !== false).map(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]));
const scrolling = (headings, rows) => html("div", { class: "scroll" },
  html("table", {}, html("thead", {}, html("tr", { class: "headings" }, headings)), html("tbody", {}, rows)));

// Python's templates, which write a blank as $name.
const filled = (template, blanks) => template.replace(/\$(\w+)/g, (_, name) => blanks[name]);

// A drag that selects text ends in a click too.
let pressed;
addEventListener("mousedown", event => (pressed = event), true);
function isDrag(click) {
  const byMouse = click.detail > 0 && pressed;
  return byMouse && Math.hypot(click.x - pressed.x, click.y - pressed.y) > 4;
}

// The second half of a double click must not land on whatever the first half brought up.
let clicked;
addEventListener("click", click => {
  if (click.detail < 2) clicked = click.target;
  if (click.target === clicked) return;
  click.preventDefault();
  click.stopPropagation();
}, true);

async function copy(text, button) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
  } catch {
    prompt("The browser does not let this page copy. Copy from here:", text);
  }
}
const copyButton = (label, text) => html("button", { onclick: event => copy(text, event.target) }, label);

function openDialog(dialog, title, ...content) {
  const close = html("button", { onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(html("div", {}, html("header", {}, html("h3", {}, title), close), content));
  dialog.onclick = event => {
    if (event.target === dialog && !isDrag(event)) dialog.close();
  };
  if (!dialog.open) dialog.showModal();
}
