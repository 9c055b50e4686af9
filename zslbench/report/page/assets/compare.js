// The comparison of two rows, looked up among those that page/comparisons.py stored.

// Null if the rows are too far down a very long table.
function storedPair(section, at, a, b, metric) {
  const [first, second] = [a, b].map(row => row.groups[at].tested[metric].at);
  const line = section.datasets[at].pairs[metric][Math.min(first, second)];
  if (!line) return null;
  const [mostTests, ...texts] = line[Math.abs(first - second) - 1];
  const isReversed = first > second;
  const [wordings, p, difference, ...ends] = texts.map(number => DATA.texts[number][isReversed ? 1 : 0]);
  const [low, high] = isReversed ? ends.reverse() : ends;
  return { mostTests, wordings, p, difference, low, high };
}

function comparison(section, at, a, b, metric) {
  const pair = storedPair(section, at, a, b, metric);
  const { name, inWords } = section.datasets[at];
  if (!pair) {
    return note(`${metric.toUpperCase()} on ${name}: among so many rows, the page holds the tests of the best ones only. ` +
      "Use `zslbench compare`, or make a report of fewer rows.");
  }
  const [first, second] = [a.groups[at], b.groups[at]];
  const blanks = {
    ...pair,
    dataset: name,
    data: inWords,
    metric: metric.toUpperCase(),
    a: first.inWords,
    b: second.inWords,
    a_mean: first.tested[metric].mean,
    b_mean: second.tested[metric].mean,
  };
  const [headline, claim] = pair.wordings.map(wording => filled(wording, blanks));
  const sentence = [...new Set([claim, ...first.reservations, ...second.reservations])].join(" ");
  return html("div", { class: "verdict" }, html("b", {}, headline), copyButton("Copy the sentence", sentence), note(sentence));
}

function showComparison(card, section, view) {
  const [a, b] = all("select", card).map(select => {
    const row = section.rows.find(({ name }) => name === view.get(select.name));
    select.value = row?.name ?? "";
    return row;
  });
  const show = (...content) => one(".result", card).replaceChildren(...content);
  if (!a || !b || a === b) {
    return show(note("Choose two rows to get A minus B, its interval, a verdict and a sentence to paste."));
  }
  const verdicts = section.shownDatasets.flatMap(at => section.metrics
    .filter(metric => a.groups[at]?.tested[metric] && b.groups[at]?.tested[metric])
    .map(metric => comparison(section, at, a, b, metric)));
  if (!verdicts.length) return show(note("These two rows have no figure on the same data set."));
  show(...verdicts, note("These are the last epoch's figures. A wide interval does not show that the rows are equal. " +
    `One chosen pair gets no correction for many tests, so it may differ where a table marks a tie (${DATA.tieMark}).`));
}
