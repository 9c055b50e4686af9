// Filtering, ranking and sorting the tables that are in the markup.

function valueOf(cell) {
  if (!cell.classList.contains("n")) return cell.textContent;
  return "value" in cell.dataset ? Number(cell.dataset.value) : undefined;
}

function readTable(card, section) {
  let heading;
  const lines = all("tbody tr", card).flatMap(node => {
    if (node.dataset.row) return { node, heading, row: section.rows[node.dataset.row] };
    heading = node;
    return [];
  });
  return { card, lines, headings: all(".headings th", card), firstOrder: all("tbody tr", card) };
}

const cellOf = (line, heading) => line.node.cells[heading.cellIndex];
const shownLines = table => table.lines.filter(line => !line.node.hidden);

// `passes(field, value)` says whether the reader's choices keep a value.
function filterTable(table, passes) {
  const figures = table.headings.filter(({ dataset }) => "dataset" in dataset && passes("dataset", dataset.dataset));
  const datasets = new Set();
  for (const line of table.lines) {
    const isKept = Object.entries(line.row.fields).every(([field, value]) => passes(field, value));
    const known = isKept ? figures.filter(heading => cellOf(line, heading).dataset.value) : [];
    for (const heading of known) datasets.add(heading.dataset.dataset);
    line.node.hidden = !known.length;
  }
  for (const heading of all("th[data-dataset]", table.card)) heading.hidden = !datasets.has(heading.dataset.dataset);
  for (const heading of table.headings) {
    for (const line of table.lines) cellOf(line, heading).hidden = heading.hidden;
  }
  table.card.hidden = !datasets.size;
  table.datasets = datasets;
}

function markTie(cell, isTied) {
  const marks = (isTied ? DATA.tieMark : "") + (cell.dataset.mark ?? "").replace(DATA.tieMark, "");
  if (marks) cell.dataset.mark = marks;
  else delete cell.dataset.mark;
}

// Among the rows that are shown, as `zslbench table` does under its filters.
function rankTable(table, section) {
  table.leaders = [];
  one(".unpaired", table.card).hidden = true;
  for (const heading of table.headings.filter(({ dataset }) => dataset.ranks)) {
    const { ranks, headline: metric, dataset } = heading.dataset;
    for (const cell of table.lines.map(line => cellOf(line, heading))) {
      cell.classList.remove("best");
      markTie(cell, false);
    }
    const sign = ranks === "pb" ? 1 : -1;
    const ranked = shownLines(table)
      .map(line => ({ cell: cellOf(line, heading), row: line.row }))
      .filter(({ cell }) => !cell.hidden && cell.classList.contains("rival"))
      .sort((a, b) => sign * (valueOf(a.cell) - valueOf(b.cell)));
    const leaders = ranked.filter(({ cell }) => valueOf(cell) === valueOf(ranked[0].cell));
    for (const { cell } of leaders) cell.classList.add("best");
    if (!metric || !leaders.length) continue;

    const at = section.datasets.findIndex(({ name }) => name === dataset); // an average has no test
    const isTested = DATA.rule === "last" && at >= 0;
    const others = isTested ? ranked.slice(leaders.length) : [];
    const tests = others.map(({ cell, row }) => ({ cell, pair: storedPair(section, at, leaders[0].row, row, metric) }));
    const isComplete = tests.every(({ pair }) => pair);
    const tied = isComplete ? notSignificant(tests) : [];
    for (const { cell } of tied) markTie(cell, true);
    if (!isComplete) one(".unpaired", table.card).hidden = false;
    table.leaders.push({ ...leaders[0], dataset, metric, rivals: ranked.length, isTested: isTested && isComplete, equals: leaders.length - 1 + tied.length });
  }
}

// Each pair says among how many tests it is significant. The clearest goes first, and the number
// of tests falls by one with each that passes, as Holm's correction has it.
function notSignificant(tests) {
  const inOrder = tests.toSorted((a, b) => b.pair.mostTests - a.pair.mostTests);
  const stop = inOrder.findIndex(({ pair }, passed) => pair.mostTests < tests.length - passed);
  return stop < 0 ? [] : inOrder.slice(stop);
}

function keepNeededNotes(table) {
  const uses = (cell, mark) => !cell.hidden && (cell.dataset.mark ?? cell.textContent).includes(mark);
  for (const item of all("[data-explains]", table.card)) {
    item.hidden = !shownLines(table).some(line => [...line.node.cells].some(cell => uses(cell, item.dataset.explains)));
  }
}

// Gives all of a section's tables one order, and returns its shown rows in that order.
function sortSection(section, view) {
  const tables = section.tables.filter(table => !table.card.hidden);
  const [values, descending] = [new Map(), view.get("order") !== "ascending"];
  for (const table of tables) {
    const named = table.headings.filter(heading => !heading.hidden && heading.dataset.sort === view.get("sort"));
    const chosen = named.find(heading => heading.dataset.dataset === view.get("on")) ?? named[0];
    for (const heading of table.headings) heading.removeAttribute("aria-sort");
    chosen?.setAttribute("aria-sort", descending ? "descending" : "ascending");
    for (const line of chosen ? table.lines : []) values.set(line.row, valueOf(cellOf(line, chosen)));
  }
  const inOrder = (first, second) => {
    const [a, b] = [values.get(first), values.get(second)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (descending ? -1 : 1) * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
  };
  for (const table of tables) {
    const used = new Set(values.size ? [] : shownLines(table).map(line => line.heading));
    for (const { heading } of table.lines) heading.hidden = !used.has(heading);
    const sorted = table.lines.toSorted((a, b) => inOrder(a.row, b.row)).map(line => line.node);
    one("tbody", table.card).append(...(values.size ? sorted : table.firstOrder));
    table.card.classList.toggle("sorted", values.size > 0);
  }
  return [...new Set(tables.flatMap(shownLines).map(line => line.row))].sort(inOrder);
}

// Best first, then the reverse, then the first order again.
function nextSort(heading) {
  const { sort, dataset, ranks } = heading.dataset;
  const orders = dataset === undefined || ranks === "pb" ? ["ascending", "descending"] : ["descending", "ascending"];
  const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
  return order ? { sort, on: dataset, order } : { sort: null, on: null, order: null };
}

function leader({ metric, cell, row, rivals, isTested, equals }) {
  const ties = equals ? `, ${DATA.tieMark} ${equals} other${equals > 1 ? "s" : ""}` : isTested ? "" : ", untested";
  const caveat = cell.dataset.mark?.includes(DATA.tunedMark) ? html("small", { class: "caveat" }, "tuned on this data") : "";
  return html("span", {}, `${metric.toUpperCase()} `, html("b", {}, cell.firstChild.textContent), ` ${row.name} `,
    html("small", {}, rivals > 1 ? `best of ${rivals}${ties}` : "the only ranked row"), caveat);
}

// Who leads on each data set, among the rows that are shown.
function showLeaders(section) {
  const leaders = Map.groupBy(section.tables.flatMap(table => table.leaders), ({ dataset }) => dataset);
  const lines = [...leaders].map(([name, own]) => html("p", {}, html("b", {}, name), own.map(leader)));
  one(".leaders", section.task).replaceChildren(...lines);
}
