// The comparison of two chosen rows, in the words of compare/sentence.py.

const WORDS = DATA.words;
const format = (template, fields) => template.replace(/{(\w+)}/g, (_, name) => fields[name]);
// Python rounds an exact tie to the even digit, and toFixed rounds it away from zero.
const tenths = value => (value % 1 === 0.25 ? value - 0.01 : value).toFixed(1);
const signed = points => (points <= -0.05 ? "−" : "+") + tenths(Math.abs(points));

function pText(p) {
  if (p < WORDS.smallestP) return `p < ${WORDS.smallestP}`;
  return `p = ${(p < DATA.level ? Math.min(p, DATA.level - WORDS.smallestP) : p).toFixed(3)}`;
}

function seedsText(groups, metric) {
  const counts = groups.map(group => bySeed(group, metric).length);
  const seeds = [...new Set(counts.filter(count => count > 1))].join(" and ");
  const who = `${seeds ? groups[counts.indexOf(1)]?.inWords : "each"} has`;
  return (seeds && format(WORDS.seeds, { seeds })) + (counts.includes(1) ? format(WORDS.oneSeed, { who }) : "");
}

function comparison(a, b, metric, dataset) {
  const found = difference(a, b, metric, dataset);
  const verdict = found.low === null ? "untested" : found.p >= DATA.level ? "tie" : found.difference > 0 ? "better" : "worse";
  const evidence = verdict === "untested" ? WORDS.tooFewClasses : format(WORDS.evidence, {
    low: signed(found.low),
    high: signed(found.high),
    p: pText(found.p),
    classes: found.classes,
    draws: found.draws ? format(WORDS.draws, found) : "",
    seeds: seedsText([a, b], metric),
  });
  const sentence = format(WORDS.sentence, {
    data: dataset.inWords,
    a: a.inWords,
    b: b.inWords,
    verdict: WORDS.verdicts[verdict],
    metric: metric.toUpperCase(),
    first: tenths(mean(bySeed(a, metric))),
    second: tenths(mean(bySeed(b, metric))),
    difference: signed(found.difference),
    evidence,
  });
  const interval = verdict === "untested" ? "" : ` (${signed(found.low)} to ${signed(found.high)})`;
  const headline = `${metric.toUpperCase()} on ${dataset.name}: ${signed(found.difference)}${interval}. A ${WORDS.verdicts[verdict]} B.`;
  return html("div", { class: "verdict" }, html("b", {}, headline), copyButton("Copy the sentence", sentence), note(sentence));
}

function showComparison(card, section, view) {
  const [first, second] = all("select", card).map(select => {
    const row = section.rows.find(({ name }) => name === view.get(select.name));
    select.value = row?.name ?? "";
    return row;
  });
  const show = (...content) => one(".result", card).replaceChildren(...content);
  if (!first || !second || first === second) {
    return show(note("Choose two rows to get A minus B, its interval, a verdict and a sentence to paste."));
  }
  const verdicts = section.shownDatasets.flatMap(at => {
    const groups = [first.groups[at], second.groups[at]];
    return section.tested
      .filter(metric => groups.every(group => group && bySeed(group, metric).length))
      .map(metric => comparison(...groups, metric, section.datasets[at]));
  });
  if (!verdicts.length) return show(note("These two rows have no figure on the same data set."));
  show(...verdicts, note("These are the last epoch's figures. A wide interval does not show that the rows are equal. " +
    `One chosen pair gets no correction for many tests, so it may differ where a table marks a tie (${DATA.tieMark}).`));
}
