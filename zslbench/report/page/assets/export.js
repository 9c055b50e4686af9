// A table as it is shown, as LaTeX or CSV. formats/latex.py gives the pieces of a float, and the
// escapes.

const shown = nodes => [...nodes].filter(node => !node.hidden);
const titleOf = table => one("h3", table.card).textContent.trim();
const settingOf = (table, node) => one("span", table.lines.find(line => line.node === node).heading);

// An apostrophe keeps a spreadsheet from running a name as a formula.
function csvField(text) {
  const isFormula = /^'*[=+\-@\t\r]/.test(text) && !/^[+-][0-9.]+$/.test(text);
  const field = isFormula ? `'${text}` : text;
  return /[",\r\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field;
}

// A column of the page is up to three in CSV, so that each figure stays a number.
function csvColumns(table, heading, nodes) {
  const column = (name, read) => [name, ...nodes.map(node => read(node.cells[heading.cellIndex]))];
  if (!("dataset" in heading.dataset)) return [column(textOf(heading), textOf)];
  const name = `${heading.dataset.dataset} ${textOf(heading)}`;
  const mean = cell => (cell.dataset.value ? cell.firstChild.textContent.replace("−", "-") : "");
  const spread = cell => cell.textContent.split(" ± ")[1] ?? "";
  const doubt = cell => (cell.dataset.mark === DATA.doubtMark ? "yes" : "");
  const extras = [[`${name} std`, spread], [`${name} doubtful`, doubt]]
    .filter(([, read]) => table.lines.some(line => read(cellOf(line, heading))));
  return [[name, mean], ...extras].map(([name, read]) => column(name, read));
}

function toCsv(table) {
  const nodes = shown(all("[data-row]", table.card));
  const columns = [
    ["Setting", ...nodes.map(node => textOf(settingOf(table, node)))],
    ...shown(table.headings).flatMap(heading => csvColumns(table, heading, nodes)),
    ["Task", ...nodes.map(() => titleOf(table))],
  ];
  return columns[0].map((_, at) => `${columns.map(column => csvField(column[at])).join(",")}\n`).join("");
}

function escaped(text) {
  const letters = [...text.replace(/[\p{C}\p{Z}]/gu, " ")];
  return letters.map(letter => DATA.texEscapes[letter.codePointAt(0)] ?? letter).join("").replaceAll("--", "-{}-");
}
const tex = node => escaped(textOf(node));
const piece = (name, blanks) => filled(DATA.tex[name], blanks);
const texLine = cells => piece("line", { text: cells.join(DATA.tex.between) });

function texCell(cell) {
  const text = cell.classList.contains("best") ? piece("bold", { text: tex(cell) }) : tex(cell);
  return cell.dataset.mark ? text + piece("mark", { text: escaped(cell.dataset.mark) }) : text;
}

function toLatex(table) {
  const { card } = table;
  // Sorted rows have left their headings, so each names its own.
  const isSorted = card.classList.contains("sorted");
  const headings = [...(isSorted ? ["Setting"] : []), ...shown(table.headings).map(tex)];
  const labels = isSorted ? 3 : 2;
  const groups = Array(labels).fill("");
  let [rules, last] = ["", labels];
  for (const group of shown(all(".groups th", card))) {
    groups.push(piece("group", { count: group.colSpan, text: tex(group) }));
    rules += piece("underGroup", { first: last + 1, last: last + group.colSpan });
    last += group.colSpan;
  }
  const body = shown(all("tbody tr", card)).map(node => {
    if (!node.dataset.row) return DATA.tex.rule + texLine([piece("section", { count: last, text: tex(one("span", node)) })]);
    const cells = shown(node.cells).map(texCell);
    return texLine(isSorted ? [tex(settingOf(table, node)), ...cells] : cells);
  });
  return piece("float", {
    caption: `${escaped(titleOf(table))}. ${tex(one(".caption", card))}`,
    columns: "l".repeat(labels).padEnd(last, "r"),
    lines: [texLine(groups), `${rules}\n`, texLine(headings), isSorted ? DATA.tex.rule : "", ...body].join(""),
    notes: piece("notes", { text: shown(all(".notes li", card)).map(tex).join(" ") }),
  });
}

function showExport(table, suffix) {
  const text = suffix === "tex" ? toLatex(table) : toCsv(table);
  const download = `${titleOf(table).toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-")}.${suffix}`;
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  openDialog(one("#export"), titleOf(table),
    html("p", { class: "actions" }, copyButton("Copy", text), html("a", { href, download }, `Download .${suffix}`)),
    html("pre", {}, text));
}
