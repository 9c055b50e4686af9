// A table as it is shown, as LaTeX or CSV. The markup holds each text's spelling in both, and
// formats/latex.py gives the pieces of a float.

const shown = nodes => [...nodes].filter(node => !node.hidden);
const tex = node => node.dataset.tex ?? textOf(node);
const csv = node => node.dataset.csv ?? textOf(node);
const titleOf = table => one("h3", table.card).textContent.trim();
const settingOf = (table, node) => one("span", table.lines.find(line => line.node === node).heading);

function toCsv(table) {
  const task = `"${titleOf(table).replaceAll('"', '""')}"`;
  const rows = shown(all("[data-row]", table.card)).map(node => [csv(settingOf(table, node)), ...shown(node.cells).map(csv), task]);
  return [["Setting", ...shown(table.headings).map(csv), "Task"], ...rows].map(line => `${line.join(",")}\n`).join("");
}

const piece = (name, blanks) => filled(DATA.tex[name], blanks);
const texLine = cells => piece("line", { text: cells.join(DATA.tex.between) });

function texCell(cell) {
  const text = cell.classList.contains("best") ? piece("bold", { text: tex(cell) }) : tex(cell);
  const marks = [...(cell.dataset.mark ?? "")].map(mark => DATA.texMarks[mark]).join("");
  return marks ? text + piece("mark", { text: marks }) : text;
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
    caption: `${all("h3 span", card).map(tex).join("")}. ${tex(one(".caption span", card))}`,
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
