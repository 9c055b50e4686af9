// The plots of a section's shown rows, in the order of its tables.

const MOST_LINES = 12;
const MOST_BANDS = 40;

// With too many rows for one chart, those with the true prior give way first, and then the lowest T1.
function fewEnough(rows, at, room) {
  const ranked = rows.filter(row => !row.oracle);
  const candidates = rows.length > room && ranked.length ? ranked : rows;
  const t1 = row => row.groups[at].scores.t1 ?? -1;
  const kept = new Set(candidates.toSorted((a, b) => t1(b) - t1(a)).slice(0, room));
  const why = ` ${kept.size} of ${rows.length} rows are drawn: those with the true prior or the lowest T1 give way. Filter to see the others.`;
  return [rows.filter(row => kept.has(row)), kept.size < rows.length ? why : ""];
}

function legend(rows) {
  const singleOut = name => event => {
    for (const mark of all(".charts [data-series]", event.target.closest(".result"))) {
      mark.classList.toggle("faded", name !== null && mark.dataset.series !== name);
    }
  };
  return html("div", { class: "legend" }, rows.map(row => {
    const [on, off] = [singleOut(row.name), singleOut(null)];
    return html("span", { tabindex: 0, onmouseenter: on, onfocus: on, onmouseleave: off, onblur: off }, keyOf(row), row.name);
  }));
}

function classBands(rows, at, dataset) {
  if (!dataset.plotted.length) return null;
  const cell = (row, value, label) => {
    if (value === null) return html("td", {});
    const style = `background:hsl(${195 + 0.25 * value} 62% ${96 - 0.7 * value}%);color:${value > 62 ? "#fff" : "#111"}`;
    return html("td", { style, title: `${dataset.names[label]}, ${row.name}: ${value}` }, Math.round(value));
  };
  return html("div", { class: "bands" }, scrolling(
    [html("td", { class: "method" }), ...dataset.plotted.map(label => html("th", {}, html("span", {}, dataset.names[label])))],
    rows.map(row => html("tr", {},
      html("th", { class: "method" }, keyOf(row), row.name),
      row.groups[at].byClass.map((value, place) => cell(row, value, dataset.plotted[place]))))));
}

function datasetPlots(section, at, everyRow, metric) {
  const dataset = section.datasets[at];
  const [rows, whyFewer] = fewEnough(everyRow, at, MOST_LINES);
  const [banded, whyFewerBands] = fewEnough(everyRow, at, MOST_BANDS);
  const series = points => rows.map(row => ({ row, points: points(row.groups[at], row) }));
  const timed = ({ seconds, scores }) => (seconds === null || scores[metric] === null ? [] : [[seconds, scores[metric]]]);
  const sample = dataset.scored > dataset.plotted.length ? ` ${dataset.plotted.length} of ${dataset.scored} classes, evenly spaced.` : "";
  return [
    section.datasets.length > 1 ? html("h3", {}, dataset.name) : "",
    note(`A colour is a method, and a shape is a prior (hollow for the true one). Point at a name to single it out.${whyFewer}`),
    legend(rows),
    html("div", { class: "charts" },
      curvePanel("Learning curves", "Mean over seeds, at the evaluated epochs.", series(group => group.curves[metric] ?? []), metric),
      panel("Against time", "Times compare only on equal hardware.", timeChart(series(timed), metric),
        "No row has both a time and this figure."),
      priorPanel("One point for each class; first seed, last epoch.",
        series((group, row) => (row.oracle ? [] : group.runs[0].prior)), dataset)),
    panel("Accuracy by class", `Percent; unseen classes, easiest first; mean over seeds at the last epoch.${sample}${whyFewerBands}`,
      classBands(banded, at, dataset), "No unseen class has labelled test rows."),
  ];
}

const plotted = section => all(".plots option", section.node).map(option => option.value);
const plottedMetric = (section, view) => plotted(section).find(name => name === view.get("plot")) ?? plotted(section)[0];

function showPlots(card, section, view) {
  const metric = (one("select", card).value = plottedMetric(section, view));
  one(".result", card).replaceChildren(...section.shownDatasets.flatMap(at =>
    datasetPlots(section, at, section.shownRows.filter(row => row.groups[at]), metric)));
}
