// The four plots of one data set, as SVG. Names only ever become text nodes.

const GREY = "#b4bac4";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tip = text => svg("title", {}, text);
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 13)}…${text.slice(-12)}` : text);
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
  const [left, right, top, bottom] = [46, 366, 10, 240];
  const x = value => +(left + xAxis.place(value) * (right - left)).toFixed(1);
  const y = value => +(bottom - yAxis.place(value) * (bottom - top)).toFixed(1);
  const centred = { "text-anchor": "middle" };
  return svg("svg", { viewBox: "0 0 384 280", role: "img", "aria-label": `${yAxis.label} by ${xAxis.label}` },
    ...xAxis.ticks.flatMap(tick => [
      svg("path", { class: "grid", d: `M${x(tick)},${top}V${bottom}` }),
      svg("text", { ...centred, x: x(tick), y: bottom + 16 }, tick)]),
    ...yAxis.ticks.flatMap(tick => [
      svg("path", { class: "grid", d: `M${left},${y(tick)}H${right}` }),
      svg("text", { "text-anchor": "end", x: left - 6, y: y(tick) + 4 }, tick)]),
    svg("text", { ...centred, x: (left + right) / 2, y: bottom + 34 }, xAxis.label),
    svg("text", { ...centred, transform: `translate(11,${(top + bottom) / 2}) rotate(-90)` }, yAxis.label),
    ...draw(([a, b]) => [x(a), y(b)]));
}

const marks = (series, text, ...shapes) =>
  svg("g", { "data-series": series.name, stroke: series.colour, fill: series.colour }, tip(text), ...shapes);
const dot = (series, [cx, cy], r) =>
  svg("circle", { cx, cy, r, "stroke-width": series.oracle ? 1.5 : 0, "fill-opacity": series.oracle ? 0 : 0.8 });

function learningCurves(shown, metric) {
  const points = shown.flatMap(series => series.curves[metric]);
  if (!points.length) return null;
  const xAxis = linearAxis("Epoch", [0, ...points.map(point => point[0])], 1);
  const yAxis = linearAxis(`${metric.toUpperCase()} (%)`, points.map(point => point[1]));
  return chart(xAxis, yAxis, place => shown.filter(series => series.curves[metric].length).map(series => {
    const line = series.curves[metric].map(place);
    const style = { fill: "none", "stroke-width": 1.8, "stroke-dasharray": series.oracle ? "5 3" : "none" };
    return marks(series, series.name, svg("polyline", { ...style, points: line.join(" ") }), dot(series, line.at(-1), 3));
  }));
}

function againstTime(every, metric) {
  const scored = every.filter(series => series.scores[metric] !== null).reverse();
  if (!scored.length) return null;
  const xAxis = logAxis("Seconds per run", scored.map(series => series.seconds));
  const yAxis = linearAxis(`${metric.toUpperCase()} (%), ${RULE}`, scored.map(series => series.scores[metric]));
  return chart(xAxis, yAxis, place => scored.map(series => {
    const point = [series.seconds, series.scores[metric]];
    return marks(series, `${series.name}: ${point[1]} in ${point[0]} s`, dot(series, place(point), 5));
  }));
}

function priors(shown) {
  const shares = shown.flatMap(series => series.prior.flat());
  if (!shares.length) return null;
  const xAxis = linearAxis("True share (%)", [0, ...shares]);
  const end = xAxis.ticks.at(-1);
  return chart(xAxis, { ...xAxis, label: "Estimated share (%)" }, place => [
    svg("path", { class: "equal", d: `M${place([0, 0])}L${place([end, end])}` }),
    ...shown.map(series => marks(series, series.name, ...series.prior.map(point => dot(series, place(point), 2.6))))]);
}

function perClass(every, classes) {
  if (!classes.length || !every.length) return null;
  const room = names => 12 + 6.2 * Math.min(most(names.map(name => name.length)), 40);
  const left = Math.max(room(every.map(series => series.name)), 110);
  const [width, height] = [Math.min(64, Math.max(13, (1160 - left) / classes.length)), 18];
  const bottom = every.length * height;
  const cell = (series, value, column, y) => {
    const x = left + column * width;
    const colour = `hsl(${195 + 0.25 * value} 62% ${96 - 0.7 * value}%)`;
    const label = { x: x + width / 2, y: y + 13, "text-anchor": "middle", style: `fill:${value > 62 ? "#fff" : "#111"}` };
    return svg("g", {}, tip(`${classes[column]}, ${series.name}: ${value}`),
      svg("rect", { x, y, width: width - 1, height: height - 1, fill: colour }),
      ...(width >= 26 ? [svg("text", label, Math.round(value))] : []));
  };
  const size = { width: left + classes.length * width, height: bottom + 0.8 * room(classes) + 8, role: "img" };
  return html("div", { class: "scroll" }, svg("svg", { ...size, "aria-label": "Accuracy by class" },
    ...every.map((series, row) => svg("g", { "data-series": series.name },
      svg("text", { x: left - 6, y: row * height + 13, "text-anchor": "end" }, tip(series.name), shorten(series.name, 40)),
      ...series.accuracy.flatMap((value, column) => (value === null ? [] : cell(series, value, column, row * height))))),
    ...classes.map((name, column) => svg("text",
      { "text-anchor": "end", transform: `translate(${left + (column + 0.6) * width},${bottom + 8}) rotate(-55)` },
      shorten(name, 40)))));
}

function legend(shown) {
  const fade = (key, name) => {
    for (const mark of key.closest(".drawing").querySelectorAll("[data-series]")) {
      mark.classList.toggle("faded", name !== null && mark.dataset.series !== name);
    }
  };
  return html("div", { class: "legend" }, ...shown.map(series => {
    const style = `${series.oracle ? "border:2px solid " : "background:"}${series.colour}`;
    const key = html("span", { tabindex: 0 }, html("i", { style }), series.name);
    key.onmouseenter = key.onfocus = () => fade(key, series.name);
    key.onmouseleave = key.onblur = () => fade(key, null);
    return key;
  }));
}

const panel = (title, note, plot) => html("figure", {},
  html("figcaption", {}, html("h4", {}, title), html("p", { class: "note" }, plot ? note : "These runs have nothing to show here.")),
  plot ?? "");

function drawPlots({ series: every, classes, classCount }, metric) {
  every.sort((a, b) => (b.scores.t1 ?? -1) - (a.scores.t1 ?? -1));
  every.forEach((series, rank) => (series.colour = COLOURS[rank] ?? GREY));
  const shown = every.slice(0, COLOURS.length);
  const limit = every.length > shown.length ? `The ${shown.length} of ${every.length} rows with the highest T1; filter to see others. ` : "";
  const sample = classCount > classes.length ? ` ${classes.length} of ${classCount} classes, evenly spaced.` : "";
  const apart = [false, true].flatMap(oracle => every.filter(series => series.oracle === oracle));
  return [
    html("p", { class: "note" }, `${limit}Point at a name to single it out. Oracle priors (†) are hollow or dashed.`),
    legend(shown),
    html("div", { class: "charts" },
      panel("Learning curves", "Mean over seeds, at the evaluated epochs.", learningCurves(shown, metric)),
      panel("Accuracy against time", "Times compare only on equal hardware.", againstTime(every, metric)),
      panel("Estimated against true prior", "One point per class; first seed, last epoch.", priors(shown))),
    panel("Per-class accuracy", `Unseen classes, easiest first; mean over seeds at the last epoch. Pale is 0, dark blue 100.${sample}`, perClass(apart, classes)),
  ];
}
