// The dialog with a row's runs.

const RUNS = Map.groupBy(SECTIONS.flatMap(section => section.rows.flatMap(row =>
  row.groups.flatMap((group, at) => (group?.runs ?? []).map(run =>
    ({ section, row, group, run, dataset: section.datasets[at] }))))), ({ run }) => run.id);

const figureCells = (scores, metrics) =>
  metrics.map(metric => html("td", { class: "n" }, scores[metric] ?? "–"));
const figureHeadings = (first, metrics) =>
  [html("th", { class: "method" }, first), ...metrics.map(metric => html("th", { class: "n" }, metric.toUpperCase()))];

function runList({ section, row, run: chosen }) {
  return scrolling(figureHeadings("Run", section.metrics), section.shownDatasets.map(at =>
    (row.groups[at]?.runs ?? []).map(run =>
      html("tr", { "aria-current": run === chosen, onclick: () => go({ run: run.id }) },
        html("th", { class: "method" }, html("button", {}, `${section.datasets[at].name}, seed ${run.seed}${run.failure ? " (failed)" : ""}`)),
        figureCells(run[DATA.rule] ?? {}, section.metrics)))));
}

// The oracle picks an epoch by T1 and another by H, and each other figure goes with one of them.
function runScores({ run }) {
  const metrics = Object.keys(run.last);
  const only = names => Object.fromEntries(names.map(name => [name, run.oracle[name]]));
  const lines = [["Last epoch", run.last]];
  if (run.oracle?.t1) lines.push(["Where T1 was best on test data", only(["t1", "acc", "pb"])]);
  if (run.oracle?.h) lines.push(["Where H was best on test data", only(["u", "s", "h", "ausuc"])]);
  return scrolling(figureHeadings("Percent", metrics), lines.map(([name, scores]) =>
    html("tr", {}, html("th", { class: "method" }, name), figureCells(scores, metrics))));
}

function losses({ row, run }) {
  const charts = Object.entries(run.losses).flatMap(([name, points]) => curveChart([{ row, points }], name, 1e-6) ?? []);
  return charts.length ? [html("h4", {}, "Training losses"), html("div", { class: "charts losses" }, charts)] : [];
}

function diagnostics({ run }) {
  const confusions = Object.entries(run.confusions ?? {}).map(([task, mistakes]) => [
    html("h4", {}, `Commonest confusions ${task.toLowerCase()}`),
    mistakes.length ? html("ol", {}, mistakes.map(text => html("li", {}, text))) : note("No row is wrong.")]);
  const pictures = Object.entries(run.pictures ?? {}).map(([name, png]) =>
    html("img", { src: `data:image/png;base64,${png}`, alt: `The run's ${name}.png` }));
  const advice = note("To see where a class's rows went, repeat the run with --diagnostics tsne,confusion.");
  return html("div", { class: "diagnostics" }, confusions, pictures, pictures.length < 2 ? advice : "");
}

function about({ row }) {
  const plugins = row.fields.source === "external" ? [] : ["method", "prior"];
  return definitions(Object.fromEntries(plugins.map(kind => {
    const [text = null, citation] = DATA.about[kind][row.fields[kind]] ?? [];
    return [row.fields[kind], citation ? `${text} (${citation})` : text];
  })));
}

function training({ section, row, group, run, dataset }, view) {
  if (!run.command) return note("Other code made these predictions, so there is no curve, setting or command to show.");
  const metric = plottedMetric(section, view);
  const others = plotted(section).filter(name => name !== metric).map(name =>
    html("button", { onclick: () => go({ plot: name }) }, `Plot ${name.toUpperCase()}`));
  return html("div", {},
    html("header", {}, html("h4", {}, "Repeat this run"), copyButton("Copy the command", run.command.join(" "))),
    html("pre", { class: "command" }, run.command.map((piece, at) => [at ? " " : "", html("span", {}, piece)])),
    note("A record holds no paths, so add that of any --plugin, of a data set outside your data folder, and of a file in a setting. " +
      "The run has the same id as long as its code and data are the same."),
    html("p", { class: "actions" }, others),
    html("div", { class: "charts" },
      curvePanel("Learning curve", "At the evaluated epochs.", [{ row, points: run.curves[metric] ?? [] }], metric),
      priorPanel("One point for each class, at the last epoch.", [{ row, points: run.prior }], dataset)),
    losses({ row, run }),
    diagnostics({ run }),
    html("details", {}, html("summary", {}, `Settings (${Object.keys(group.settings).length})`), definitions(group.settings)));
}

function showRun(view) {
  const [dialog, places] = [one("#runs"), RUNS.get(view.get("run")) ?? []]; // other code's run may be in two tasks
  const found = places.find(({ section }) => section === shownSection) ?? places[0];
  if (!found) return dialog.close();
  const { section, row, run, dataset } = found;
  openDialog(dialog, [keyOf(row), row.name],
    note(one("h2", section.node).textContent),
    about(found),
    runList(found),
    html("h3", {}, `${dataset.name}, seed ${run.seed}`),
    run.failure ? html("p", { class: "warning" }, run.failure) : runScores(found),
    note(Object.keys(run.last).flatMap(metric => DATA.legends[metric] ?? []).join(" ")),
    training(found, view),
    html("h4", {}, "Facts"), definitions(run.facts));
  one("[aria-current=true] button", dialog)?.focus({ preventScroll: true });
}
