// Charts as SVG. A series is a row of a table, with the points to draw for it.

const tip = text => svg("title", {}, text);
const least = values => values.reduce((a, b) => Math.min(a, b));
const most = values => values.reduce((a, b) => Math.max(a, b));

function linearAxis(label, values, smallestStep = 0.01) {
  const rough = Math.max((most(values) - least(values)) / 5, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
  const first = Math.floor(least(values) / step);
  const count = Math.max(Math.ceil(most(values) / step) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, at) => +((first + at) * step).toPrecision(6));
  return { label, ticks, place: value => (value / step - first) / count };
}

function logAxis(label, values) {
  const power = value => Math.log10(Math.max(value, 0.01));
  const first = Math.floor(power(least(values)));
  const count = Math.max(Math.ceil(power(most(values))) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, at) => +(10 ** (first + at)).toPrecision(1));
  return { label, ticks, place: value => (power(value) - first) / count };
}

// `draw` gets a function from data to pixels, and returns the marks.
function chart(xAxis, yAxis, draw) {
  const [left, right, top, bottom] = [64, 366, 10, 240];
  const x = value => +(left + xAxis.place(value) * (right - left)).toFixed(1);
  const y = value => +(bottom - yAxis.place(value) * (bottom - top)).toFixed(1);
  const centred = { "text-anchor": "middle" };
  return svg("svg", { viewBox: "0 0 384 280", role: "img", "aria-label": `${yAxis.label} by ${xAxis.label}` },
    xAxis.ticks.map(tick => [
      svg("path", { class: "grid", d: `M${x(tick)},${top}V${bottom}` }),
      svg("text", { ...centred, x: x(tick), y: bottom + 16 }, tick)]),
    yAxis.ticks.map(tick => [
      svg("path", { class: "grid", d: `M${left},${y(tick)}H${right}` }),
      svg("text", { "text-anchor": "end", x: left - 6, y: y(tick) + 4 }, tick)]),
    svg("text", { ...centred, x: (left + right) / 2, y: bottom + 34 }, xAxis.label),
    svg("text", { ...centred, transform: `translate(11,${(top + bottom) / 2}) rotate(-90)` }, yAxis.label),
    draw(([a, b]) => [x(a), y(b)]));
}

const marks = (row, ...shapes) =>
  svg("g", { color: row.look.colour, class: row.oracle ? "oracle" : "", "data-series": row.name }, shapes);
const marker = (row, point, size, ...label) =>
  svg("path", { class: "marker", d: row.look.shape, transform: `translate(${point}) scale(${size})` }, label.map(tip));
const stroke = (row, points) => svg("polyline", { points: points.join(" "), "stroke-dasharray": row.look.dashes });
const keyOf = row => svg("svg", { class: "key wide", viewBox: "-18 -7 36 14", "aria-hidden": true },
  marks(row, stroke(row, [[-18, 0], [18, 0]]), marker(row, [0, 0], 1)));
const pointsOf = series => series.flatMap(({ points }) => points);

// A single point for each series is no curve.
function curveChart(series, label, smallestStep) {
  if (!series.some(({ points }) => points.length > 1)) return null;
  const points = pointsOf(series);
  const xAxis = linearAxis("Epoch", [0, ...points.map(([epoch]) => epoch)], 1);
  const yAxis = linearAxis(label, points.map(([, value]) => value), smallestStep);
  return chart(xAxis, yAxis, place => series.filter(each => each.points.length).map(({ row, points }) =>
    marks(row, tip(row.name), stroke(row, points.map(place)), marker(row, place(points.at(-1)), 0.8))));
}

function curvePanel(title, text, series, metric) {
  const name = metric.toUpperCase();
  const once = `${name} was measured only once, so there is no curve. A method with several epochs gets one with --eval-every 1.`;
  return panel(title, text, curveChart(series, `${name} (%)`), pointsOf(series).length ? once : `There is no ${name} for any epoch.`);
}

function timeChart(series, metric) {
  const points = pointsOf(series);
  if (!points.length) return null;
  const xAxis = logAxis("Seconds per run", points.map(([seconds]) => seconds));
  const yAxis = linearAxis(`${metric.toUpperCase()} (%), ${DATA.rule}`, points.map(([, value]) => value));
  return chart(xAxis, yAxis, place => series.map(({ row, points }) =>
    marks(row, points.map(point => marker(row, place(point), 1.1, `${row.name}: ${point[1]} in ${point[0]} s`)))));
}

function priorChart(series, dataset) {
  const shares = pointsOf(series).flatMap(point => point.slice(0, 2));
  if (!shares.length) return null;
  const xAxis = linearAxis("True share (%)", [0, ...shares]);
  const end = xAxis.ticks.at(-1);
  return chart(xAxis, { ...xAxis, label: "Share used (%)" }, place => [
    svg("path", { class: "equal", d: `M${place([0, 0])}L${place([end, end])}` }),
    ...series.map(({ row, points }) => marks(row, points.map(point =>
      marker(row, place(point), 0.55, `${dataset.names[point[2]]}, ${row.name}: ${point[1]} for ${point[0]}`))))]);
}

function priorPanel(text, series, dataset) {
  const lack = "This needs a prior that is assumed or estimated, on a single pool with known shares.";
  return panel("Prior against true shares", text, priorChart(series, dataset), lack);
}

// Without a plot, it says why.
const panel = (title, text, plot, lack) =>
  html("figure", {}, html("figcaption", {}, html("h4", {}, title), note(plot ? text : lack)), plot ?? "");
