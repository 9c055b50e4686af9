// Who leads on each task and data set, among the rows that are shown.

const caveats = (row, dataset) =>
  row.caveats.filter(([on]) => on === dataset).map(([, text]) => html("small", { class: "caveat" }, text));

function leader({ metric, cell, row, dataset, equals }) {
  const mean = cell.firstChild.textContent;
  const ties = equals ? html("small", {}, `${DATA.tieMark} ${equals} other${equals > 1 ? "s" : ""}`) : "";
  return html("span", {}, `${metric.toUpperCase()} `, html("b", {}, mean), ` ${row.name} `, ties, caveats(row, dataset));
}

function showLeaders(section) {
  const leaders = section.tables.flatMap(table => table.leaders);
  const lines = section.datasets.flatMap(({ name }) => {
    const own = leaders.filter(({ dataset }) => dataset === name);
    return own.length ? html("p", {}, html("b", {}, name), own.map(leader)) : [];
  });
  one(".leaders", section.task).replaceChildren(...lines);
}
