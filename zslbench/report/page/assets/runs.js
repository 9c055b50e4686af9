// The dialog with a row's runs.

const RUNS = new Map(DATA.sections.flatMap(section => section.rows.flatMap(row =>
  row.groups.flatMap((group, at) => (group?.runs ?? []).map(run =>
    [run.id, { section, row, group, run, dataset: section.datasets[at] }])))));

const figureCells = (scores, metrics) =>
  metrics.map(metric => html("td", { class: "n" }, scores[metric] ?? "–"));
const figureHeadings = (first, metrics) =>
  [html("th", { class: "method" }, first), ...metrics.map(metric => html("th", { class: "n" }, metric.toUpperCase()))];

function runList({ section, row, run: chosen }) {
  return scrolling(figureHeadings("Run", section.metrics), section.shownDatasets.map(at =>
    (row.groups[at]?.runs ?? []).map(run =>
      html("tr", { "aria-current": run === chosen, onclick: () => go({ run: run.id }) },
        html("th", { class: "method" }, html("button", {}, `${section.datasets[at].name}, seed ${run.seed}`)),
        figureCells(run[DATA.rule] ?? {}, section.metrics)))));
}

function runScores({ run }) {
  const metrics = Object.keys(run.last);
  const rules = [["Last epoch", run.last], ["Best on test data (oracle)", run.oracle]].filter(([, scores]) => scores);
  return scrolling(figureHeadings("Percent", metrics), rules.map(([name, scores]) =>
    html("tr", {}, html("th", { class: "method" }, name), figureCells(scores, metrics))));
}

function losses({ row, run }) {
  if (!run.losses?.length) return "";
  const charts = run.losses.map(([name, points]) => curveChart([{ row, points }], name, 1e-6));
  return html("div", {}, html("h4", {}, "Training losses"), html("div", { class: "charts losses" }, charts));
}

function training({ section, row, group, run, dataset }, view) {
  if (!run.command) return note("Other code made these predictions, so there is no curve, setting or command to show.");
  const metric = plottedMetric(section, view);
  const others = section.plotted.filter(name => name !== metric).map(name =>
    html("button", { onclick: () => go({ plot: name }) }, `Plot ${name.toUpperCase()}`));
  return html("div", {},
    html("header", {}, html("h4", {}, "Repeat this run"), copyButton("Copy the command", run.command.join(" "))),
    html("pre", { class: "command" }, run.command.map((piece, at) => [at ? " " : "", html("span", {}, piece)])),
    note([...group.toAdd, "The run has the same id as long as its code and data are the same."].join(" ")),
    html("p", { class: "actions" }, others),
    html("div", { class: "charts" },
      curvePanel("Learning curve", "At the evaluated epochs.", [{ row, points: run.curves[metric] }], metric),
      priorPanel("One point for each class, at the last epoch.", [{ row, points: run.prior }], dataset)),
    losses({ row, run }),
    html("details", {}, html("summary", {}, `Settings (${group.settings.length})`), definitions(group.settings)));
}

function showRun(view) {
  const [dialog, found] = [one("#runs"), RUNS.get(view.get("run"))];
  if (!found) return dialog.close();
  const { section, row, group, run, dataset } = found;
  openDialog(dialog, [keyOf(row), row.name],
    note(one("h2", section.node).textContent),
    definitions(row.about),
    caveats(row, dataset.name),
    runList(found),
    html("h3", {}, `${dataset.name}, seed ${run.seed}`),
    runScores(found),
    note(Object.keys(run.last).flatMap(metric => DATA.legends[metric] ?? []).join(" ")),
    training(found, view),
    html("h4", {}, "Facts"), definitions(run.facts),
    html("h4", {}, "Hashes"), html("div", { class: "hashes" }, definitions([...run.hashes, ...group.hashes])));
  one("[aria-current=true] button", dialog)?.focus({ preventScroll: true });
}
