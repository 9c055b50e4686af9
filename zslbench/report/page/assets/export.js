// A table as it is shown, as LaTeX or CSV. The markup holds each text's spelling in both.

const shown = nodes => [...nodes].filter(node => !node.hidden);
const tex = node => node.dataset.tex ?? node.textContent;
const csv = node => node.dataset.csv ?? node.textContent;

function toCsv(table) {
  const settings = new Map(table.lines.map(line => [line.node, one("span", line.heading)]));
  const lines = shown(all("[data-row]", table.card)).map(node => [settings.get(node), ...shown(node.cells)].map(csv));
  return [["Setting", ...shown(table.headings).map(csv)], ...lines].map(line => `${line.join(",")}\n`).join("");
}

function texCell(cell) {
  const text = cell.classList.contains("best") ? `\\textbf{${tex(cell)}}` : tex(cell);
  return cell.dataset.mark ? `${text}\\rlap{\\textsuperscript{${DATA.texMarks[cell.dataset.mark]}}}` : text;
}

function toLatex(table) {
  const { card } = table;
  const groups = shown(all(".groups th", card));
  const figures = shown(table.headings).length - 2;
  // Sorted rows have left their headings, so each names its own.
  const isSorted = card.classList.contains("sorted");
  const settings = new Map(table.lines.map(line => [line.node, tex(one("span", line.heading))]));
  const line = (setting, cells) => `${(isSorted ? [setting, ...cells] : cells).join(" & ")} \\\\`;
  const labels = isSorted ? 3 : 2;
  let end = labels;
  const body = shown(all("tbody tr", card)).flatMap(node => node.dataset.row
    ? line(settings.get(node), shown(node.cells).map(texCell))
    : ["\\midrule", `\\multicolumn{${labels + figures}}{l}{\\emph{${tex(one("span", node))}}} \\\\`]);
  return [
    "% Needs \\usepackage{booktabs,graphicx}",
    "\\begin{table}[htbp]",
    "\\centering\\footnotesize\\setlength{\\tabcolsep}{4pt}",
    `\\caption{${all("h3 span", card).map(tex).join("")}. ${tex(one(".caption span", card))}}\\smallskip`,
    "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%",
    `\\begin{tabular}{${"l".repeat(labels)}${"r".repeat(figures)}}`,
    "\\toprule",
    line("", ["", "", ...groups.map(group => `\\multicolumn{${group.colSpan}}{c}{${tex(group)}}`)]),
    groups.map(group => `\\cmidrule(lr){${end + 1}-${(end += group.colSpan)}}`).join(""),
    line("Setting", shown(table.headings).map(tex)),
    ...(isSorted ? ["\\midrule", ...body] : body),
    "\\bottomrule",
    "\\end{tabular}}",
    "\\par\\smallskip\\parbox{\\linewidth}{\\scriptsize",
    `${shown(all(".notes li", card)).map(tex).join(" ")}}`,
    "\\end{table}\n",
  ].join("\n");
}

function showExport(table, suffix) {
  const title = one("h3", table.card).textContent.trim();
  const text = suffix === "tex" ? toLatex(table) : toCsv(table);
  const download = `${title.toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-")}.${suffix}`;
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  openDialog(one("#export"), title,
    html("p", { class: "actions" }, copyButton("Copy", text), html("a", { href, download }, `Download .${suffix}`)),
    html("pre", {}, text));
}

// A heading names the data sets that are left.
function nameDatasets(heading, names, section) {
  const groups = all(".groups th", section.tables[0].card).filter(group => names.has(group.dataset.dataset));
  for (const node of all(".datasets", heading)) {
    node.textContent = groups.map(group => group.textContent).join(", ");
    node.dataset.tex = groups.map(tex).join(", ");
  }
}
