// What the controls do to the address, and what the address does to the page.

const CHOICES = all("[data-field]");
const ticked = choice => all("input:checked", choice).map(box => box.value);
let drawnAddress;
let shownSection;

function showChoices(view) {
  for (const choice of CHOICES) {
    for (const box of all("input", choice)) box.checked = view.getAll(choice.dataset.field).includes(box.value);
    one("b", choice).textContent = ticked(choice).join(", ");
  }
  const kept = new Map(CHOICES.map(choice => [choice.dataset.field, ticked(choice)]));
  return (field, value) => !kept.get(field)?.length || kept.get(field).includes(value);
}

// A title names the data sets that are left.
function nameDatasets(title, names, section) {
  const left = section.datasets.map(({ name }) => name).filter(name => names.has(name));
  for (const node of all(".datasets", title)) node.textContent = left.join(", ");
}

function updateSection(section, view, passes) {
  for (const table of section.tables) {
    filterTable(table, passes);
    rankTable(table, section);
    keepNeededNotes(table);
    nameDatasets(table.card, table.datasets, section);
  }
  const names = new Set(section.tables.flatMap(table => [...table.datasets]));
  for (const title of [one("h2", section.node), section.link]) nameDatasets(title, names, section);
  section.shownDatasets = section.datasets.flatMap(({ name }, at) => (names.has(name) ? at : []));
  section.shownRows = sortSection(section, view);
  for (const meaning of all("[data-prior]", section.node)) {
    meaning.hidden = !section.shownRows.some(row => row.fields.prior === meaning.dataset.prior);
  }
  section.task.hidden = !names.size;
  showLeaders(section);
  linkTo(section.link, { at: section.id }, () => arriveAt(section));
  linkTo(one(".back", section.node), { at: null }, () => section.link.focus());
}

function arriveAt(section) {
  section.node.scrollIntoView();
  one("h2", section.node).focus({ preventScroll: true });
}

// A link may be older than the page.
function showWhatIsGone(view) {
  const exists = (name, value) => {
    if (name === "at") return SECTIONS.some(({ id }) => id === value);
    if (name === "run") return RUNS.has(value);
    return !DATA.fields.includes(name) || SECTIONS.some(({ rows, datasets }) =>
      name === "dataset" ? datasets.some(each => each.name === value) : rows.some(row => row.fields[name] === value));
  };
  const gone = [...view].filter(pair => !exists(...pair)).map(([name, value]) => (name === "at" ? "task" : `${name} ${value}`));
  one("#stale").hidden = !gone.length;
  one("#stale").textContent = `This report does not have the link's ${gone.join(" or ")}, so it shows something else.`;
}

// The summary or the chosen task; or both, if the reader's choices leave only one task.
function showView(view) {
  const passes = showChoices(view);
  for (const section of SECTIONS) updateSection(section, view, passes);
  const left = SECTIONS.filter(section => !section.task.hidden);
  shownSection = left.length === 1 ? left[0] : left.find(section => section.id === view.get("at"));
  for (const section of SECTIONS) section.node.hidden = section !== shownSection;
  one("#nothing").hidden = left.length > 0;
  one("#summary").hidden = !left.length || (left.length > 1 && Boolean(shownSection));
  one("#reset").hidden = [...view.keys()].every(name => name === "at" || name === "run");
  one("#unsort").hidden = !one("section:not([hidden]) .sorted:not([hidden])");
  one("#unsort").textContent = `Undo the sort by ${view.get("sort")}`;
  if (!shownSection) return;
  one(".back", shownSection.node).hidden = left.length === 1;
  for (const card of all(".compare", shownSection.node)) showComparison(card, shownSection, view);
  for (const card of all(".plots", shownSection.node)) showPlots(card, shownSection, view);
}

function render() {
  const behindDialog = changedAddress({ run: null });
  if (drawnAddress !== behindDialog) showView(address());
  drawnAddress = behindDialog;
  showWhatIsGone(address());
  one("#export").close();
  showRun(address());
}

function openRow(section, table, row, click) {
  if (isDrag(click)) return;
  const clicked = table.headings[click.target.closest("td, th")?.cellIndex]?.dataset.dataset;
  const places = section.shownDatasets.filter(at => row.groups[at]);
  const at = places.find(at => section.datasets[at].name === clicked) ?? places[0];
  one("button", click.currentTarget).focus({ preventScroll: true }); // the dialog gives the focus back
  go({ run: row.groups[at].runs[0].id });
}

// Python wrote these, as `zslbench table` does.
function showExport(section, suffix) {
  const text = section.exports[suffix];
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  openDialog(one("#export"), section.datasets.map(({ name }) => name).join(", "),
    note("This has all the task's rows and data sets, whatever is ticked or sorted. `zslbench table` can write only some."),
    html("p", { class: "actions" }, copyButton("Copy", text), html("a", { href, download: `table.${suffix}` }, `Download .${suffix}`)),
    html("pre", {}, text));
}

function connect(section) {
  section.node = document.getElementById(section.id);
  section.link = one(`#summary [href="#${section.id}"]`);
  section.task = section.link.parentElement;
  section.tables = all(".listing", section.node).map(card => readTable(card, section));
  for (const select of all("select", section.node)) select.onchange = () => go({ [select.name]: select.value || null });
  for (const button of all("[data-export]", section.node)) button.onclick = () => showExport(section, button.dataset.export);
  for (const table of section.tables) {
    for (const heading of table.headings) heading.onclick = () => go(nextSort(heading));
    for (const { node, row } of table.lines) {
      if (row.groups.length) node.onclick = click => openRow(section, table, row, click);
    }
  }
}

function closeMenus(isKept) {
  for (const choice of CHOICES.filter(choice => choice.open && !isKept(choice))) {
    if (choice.contains(document.activeElement)) one("summary", choice).focus();
    choice.open = false;
  }
}

// The button that was pressed hides itself, so its neighbour takes the focus.
function forget(names) {
  go(Object.fromEntries(names.map(name => [name, null])));
  one("#share").focus();
}

SECTIONS.forEach(connect);
for (const choice of CHOICES) choice.onchange = () => go({ [choice.dataset.field]: ticked(choice) });
one("#unsort").onclick = () => forget(["sort", "on", "order"]);
one("#reset").onclick = () => forget([...address().keys()].filter(name => name !== "at"));
one("#share").onclick = event => copy(new URL(changedAddress({ at: shownSection?.id }), location).href, event.target);
one("#runs").onclose = ({ target }) => {
  if (!target.open) go({ run: null });
};
for (const type of ["click", "focusin"]) addEventListener(type, ({ target }) => closeMenus(choice => choice.contains(target)));
new ResizeObserver(([bar]) => document.documentElement.style.setProperty("--bar", `${bar.target.offsetHeight}px`)).observe(one(".tools"));
addEventListener("keydown", ({ key }) => closeMenus(() => key !== "Escape"));
addEventListener("popstate", render);
render();
if (shownSection?.id === address().get("at")) arriveAt(shownSection);
