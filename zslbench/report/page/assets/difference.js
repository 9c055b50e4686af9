// The test of compare/ties.py, which explains it. All pairs of rows would be too many to store.

const sum = values => values.reduce((total, value) => total + value, 0);
const mean = values => sum(values) / values.length;
const bySeed = (group, metric) => group.runs.flatMap(run => run.last[metric] ?? []);

function variance(values) {
  const shifted = values.map(value => value - values[0]); // so that equal values give exactly 0
  const middle = mean(shifted);
  return sum(shifted.map(value => (value - middle) ** 2)) / (values.length - 1);
}

function difference(a, b, metric, dataset) {
  const gap = mean(bySeed(a, metric)) - mean(bySeed(b, metric));
  const byClass = classDifferences(a, b, metric, dataset);
  const byDraw = drawSamples(a.draws[metric], b.draws[metric]);
  const lengths = samples => samples.map(sample => sample.length);
  const known = { difference: gap, classes: sum(lengths(byClass)), draws: Math.max(...lengths(byDraw)) };
  if (Math.min(...lengths(byClass)) < 2) return { ...known, low: null, high: null, p: 1 };
  const parts = [...byClass, bySeed(a, metric), bySeed(b, metric), ...byDraw]
    .filter(sample => sample.length > 1)
    .map(sample => [variance(sample) / sample.length, sample.length - 1]);
  const total = sum(parts.map(([part]) => part));
  if (total === 0) return { ...known, low: gap, high: gap, p: Number(gap === 0) };
  const freedom = 1 / sum(parts.map(([part, degrees]) => (part / total) ** 2 / degrees));
  const reach = criticalValue(freedom) * Math.sqrt(total);
  return { ...known, low: gap - reach, high: gap + reach, p: twoSided(gap / Math.sqrt(total), freedom) };
}

function classDifferences(a, b, metric, dataset) {
  const paired = (field, seen) => [...dataset.seen.keys()]
    .filter(at => dataset.seen[at] === seen && a.classes[field][at] !== null && b.classes[field][at] !== null)
    .map(at => ({ gap: a.classes[field][at] - b.classes[field][at], rows: a.classes.test_rows[at] }));
  if (metric === "h") {
    const [ua, sa, ub, sb] = [a, b].flatMap(group => ["u", "s"].map(part => mean(bySeed(group, part)) || 0));
    const scale = 2 / ((ua + sa) * (ub + sb) || 1);
    return [sa * sb, ua * ub].map((weight, seen) => paired("gzsl", seen).map(({ gap }) => scale * weight * gap));
  }
  const pairs = paired("zsl", 0);
  if (metric === "t1") return [pairs.map(({ gap }) => gap)];
  const usual = mean(pairs.map(({ rows }) => rows));
  const middle = mean(pairs.map(({ gap, rows }) => gap * rows)) / usual;
  return [pairs.map(({ gap, rows }) => middle + (rows / usual) * (gap - middle))];
}

function drawSamples(first, second) {
  const pools = Object.keys(first);
  if (`${pools}` === `${Object.keys(second)}`) return [pools.map(pool => first[pool] - second[pool])];
  return [Object.values(first), Object.values(second)];
}

// The items whose p is not significant after Holm's step-down correction.
function notRejected(items) {
  const rising = items.toSorted((first, second) => first.p - second.p);
  const stop = rising.findIndex(({ p }, rank) => (rising.length - rank) * p >= DATA.level);
  return stop < 0 ? [] : rising.slice(stop);
}

// Student's two-sided p, from the series of the incomplete beta function on its quicker side.
function twoSided(t, freedom) {
  const [half, x, y] = [freedom / 2, freedom / (freedom + t * t), (t * t) / (freedom + t * t)];
  const series = (first, z) => {
    let [total, term] = [0, (x ** half * Math.sqrt(y / Math.PI) * gammaRatio(half)) / first];
    for (let n = 0; total + term > total; n++) {
      total += term;
      term *= (z * (half + 0.5 + n)) / (first + 1 + n);
    }
    return total;
  };
  return Math.abs(t) > 2 ? series(half, x) : 1 - series(0.5, y);
}

// Γ(a + ½) / Γ(a), from its expansion for large a.
const gammaRatio = a =>
  a < 30 ? (gammaRatio(a + 1) * a) / (a + 0.5) : Math.sqrt(a) * Math.exp(1 / (192 * a ** 3) - 1 / (8 * a));

function criticalValue(freedom) {
  let t = 0;
  for (let step = 64; step > 1e-9; step /= 2) if (twoSided(t + step, freedom) > DATA.level) t += step;
  return t;
}
