// What the controls do to the address, and what the address does to the page.

const CHOICES = all("[data-field]");
const ticked = choice => all("input:checked", choice).map(box => box.value);
let drawn;

function showChoices(view) {
  for (const choice of CHOICES) {
    for (const box of all("input", choice)) box.checked = view.getAll(choice.dataset.field).includes(box.value);
    one("b", choice).textContent = ticked(choice).join(", ");
  }
  const kept = new Map(CHOICES.map(choice => [choice.dataset.field, ticked(choice)]));
  return (field, value) => !kept.get(field)?.length || kept.get(field).includes(value);
}

function showSection(section, view, passes) {
  for (const table of section.tables) {
    filterTable(table, passes);
    rankTable(table, section);
    keepNeededNotes(table);
    nameDatasets(table.card, table.datasets, section);
  }
  const names = new Set(section.tables.flatMap(table => [...table.datasets]));
  nameDatasets(one("h2", section.node), names, section);
  section.shownDatasets = section.datasets.flatMap(({ name }, at) => (names.has(name) ? at : []));
  section.shownRows = sortSection(section, view);
  section.node.hidden = section.link.hidden = !names.size;
  for (const meaning of all("[data-prior]", section.node)) {
    meaning.hidden = !section.shownRows.some(row => row.fields.prior === meaning.dataset.prior);
  }
  for (const warning of all("[data-about]", section.node)) {
    warning.hidden = !names.has(warning.dataset.on) || !section.shownRows.includes(section.rows[warning.dataset.about]);
  }
  for (const card of all(".compare", section.node)) showComparison(card, section, view);
  for (const card of all(".plots", section.node)) showPlots(card, section, view);
}

function render() {
  const [view, behindDialog] = [address(), address()];
  for (const name of ["run", "at"]) behindDialog.delete(name);
  if (drawn !== `${behindDialog}`) {
    drawn = `${behindDialog}`;
    const passes = showChoices(view);
    for (const section of DATA.sections) showSection(section, view, passes);
    one("#nothing").hidden = DATA.sections.some(section => !section.node.hidden);
    one("#reset").hidden = !drawn;
    one("#unsort").hidden = !one("section:not([hidden]) .sorted:not([hidden])");
    one("#unsort").textContent = `Undo the sort by ${view.get("sort")}`;
  }
  one("#export").close();
  showRun(view);
}

function connect(section) {
  section.node = document.getElementById(section.id);
  section.link = one(`nav [href="#${section.id}"]`);
  section.tables = all(".listing", section.node).map(card => readTable(card, section));
  const goHere = changes => go({ ...changes, at: section.id });
  section.link.onclick = event => {
    event.preventDefault();
    goHere({});
    section.node.scrollIntoView();
  };
  for (const select of all("select", section.node)) select.onchange = () => goHere({ [select.name]: select.value || null });
  for (const table of section.tables) {
    for (const heading of table.headings) heading.onclick = () => goHere(nextSort(heading));
    for (const button of all("[data-export]", table.card)) button.onclick = () => showExport(table, button.dataset.export);
    for (const { node, row } of table.lines.filter(line => line.row.groups.length)) {
      node.onclick = ({ target }) => {
        const clicked = table.headings[target.closest("td, th").cellIndex].dataset.dataset;
        const places = section.shownDatasets.filter(at => row.groups[at]);
        const at = places.find(at => section.datasets[at].name === clicked) ?? places[0];
        if (getSelection().isCollapsed) goHere({ run: row.groups[at].runs[0].id });
      };
    }
  }
}

DATA.sections.forEach(connect);
for (const choice of CHOICES) choice.onchange = () => go({ [choice.dataset.field]: ticked(choice), at: null });
one("#unsort").onclick = () => go({ sort: null, on: null, order: null });
one("#reset").onclick = () => go(Object.fromEntries([...address().keys()].map(name => [name, null])));
one("#share").onclick = event => copy(location.href, event.target);
one("#runs").onclose = ({ target }) => !target.open && go({ run: null });
onclick = ({ target }) => CHOICES.forEach(choice => (choice.open &&= choice.contains(target)));
onkeydown = ({ key }) => CHOICES.forEach(choice => (choice.open &&= key !== "Escape"));
onpopstate = render;
render();
DATA.sections.find(section => section.id === address().get("at"))?.node.scrollIntoView();
