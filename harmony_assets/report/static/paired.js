// The tests of `harmony compare` (method/paired.py and comparisons/changes.py), so that a
// reader can choose any two models. A browser test holds the two to the same figures.

const [OVERALL_SHARE, SMALLEST_P, GRID, TIE] = [0.25, 1e-12, 64, 1 + 1e-6];
const PROPORTIONS = { group: 2, subdomain: 2, "weak spot": 1 };
const [WHOLE_PRICE, GROUP_PRICE, FOUND_PRICE, MOST] = [6, 4, 8, 0.75];

// The change overall, and then in each of the `listed` {kind, members, badLuck}; of those with the same items, in
// the first. So many `comparisons` share the false-alarm rate.
function findChanges(first, second, families, listed, comparisons) {
  const { alpha, min_drop: least } = index.about;
  const [everything, firsts] = [first.scores.map((_, at) => at), new Map()];
  for (const part of [{ kind: "overall", name: "All items", members: everything }, ...listed]) {
    if (!firsts.has(part.members.join())) firsts.set(part.members.join(), part);
  }
  const tested = [...firsts.values()];
  const gaps = everything.map((at) => second.scores[at] - first.scores[at]);
  const [weights, luck] = [weightsOf(tested), Math.min(variance(gaps) / (variance(first.scores) + variance(second.scores)) || 0, 1)];
  const found = tested.map((part, at) => {
    const [before, after, own] = [first.scores, second.scores, families].map((all) => part.members.map((one) => all[one]));
    const turns = part.members.map((one) => second.right[one] - first.right[one]);
    const rebound = luck * (part.badLuck ?? 0);
    return {
      ...part, ...pairedDifference(before, after, own, Math.min((alpha * weights[at]) / comparisons, 0.5), rebound),
      rebound, weight: weights[at], size: before.length, before: mean(before), after: mean(after),
      lost: turns.filter((turn) => turn < 0).length, gained: turns.filter((turn) => turn > 0).length,
    };
  });
  const changes = found.map((one) => {
    const p = Math.min(1, comparisons * sum(found.map((other) => attainable(other.tails, (TIE * one.p * other.weight) / one.weight))));
    const sign = p <= alpha ? Math.sign(one.difference) : 0;
    const interval = one.interval?.map((end) => (sign * end < 0 ? 0 : end));
    const direction = Math.abs(one.difference) >= least - 1e-12 ? sign : 0;
    return { ...one, p, interval, direction, verdict: ["regressed", "no clear change", "improved"][direction + 1] };
  });
  const noise = Math.sqrt(sum(familyTotals(gaps, families).map(([total]) => total ** 2)) / gaps.length);
  const named = new Map([-1, 1].flatMap((sign) => {
    const losses = gaps.map((gap) => (sign * gap) / noise);
    return blame(losses, changes, sign).map((change) => [change, seat(losses, changes, change)]);
  }));
  return changes.map((change) => Object.assign(change, { incidental: Boolean(change.direction) && !named.has(change), mostlyIn: named.get(change) }));
}

function variance(values) {
  const centre = mean(values);
  return mean(values.map((value) => (value - centre) ** 2));
}

function weightsOf([, ...parts]) {
  const counts = new Map();
  for (const { kind } of parts) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  const unit = (1 - OVERALL_SHARE) / sum([...counts.keys()].map((kind) => PROPORTIONS[kind]));
  return parts.length ? [OVERALL_SHARE, ...parts.map(({ kind }) => (unit * PROPORTIONS[kind]) / counts.get(kind))] : [1];
}

// The largest of the falling `tails` that is at most `level`: a test's real chance of so small a p-value.
function attainable(tails, level) {
  let [low, high] = [0, tails.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (tails[middle] <= level) high = middle;
    else low = middle + 1;
  }
  return tails[low] ?? 0;
}

const explained = ([total, size]) => Math.max(total, 0) ** 2 / Math.max(size, 1);
const priceOf = ({ kind }, tested) => (kind === "overall" ? WHOLE_PRICE : 2 * Math.log(tested) + (kind === "group" ? GROUP_PRICE : FOUND_PRICE));
const fallOf = (losses, members) => [sum(members.map((at) => losses[at])), members.length];

// A group that holds most of the fall of a `named` change and would be the better account, but did not pass its own test.
function seat(losses, [, ...parts], named) {
  if (named.kind === "group") return undefined;
  const [inside, [total]] = [new Set(named.members), fallOf(losses, named.members)];
  const worth = (part) => explained(fallOf(losses, part.members)) - priceOf(part, parts.length);
  const holds = (part) => fallOf(losses, part.members.filter((at) => inside.has(at)))[0] >= MOST * total - 1e-9;
  const seats = parts.filter((part) => part.kind === "group" && !part.direction && holds(part) && worth(part) > worth(named));
  return sorted(seats, (part) => -worth(part))[0];
}

// Of the changes with this `sign`, the fewest that account for the items' `losses`.
function blame(losses, [overall, ...parts], sign) {
  const [moved, whole] = [parts.filter((part) => part.direction === sign), overall.direction === sign];
  if (!moved.length) return whole ? [overall] : [];
  function account(broad, groupsFirst) {
    const left = new Uint8Array(losses.length).fill(1);
    const remainder = (part) => fallOf(losses, part.members.filter((at) => left[at]));
    const [own, named] = [moved.map((part) => remainder(part)[0]), broad ? [overall] : []];
    for (let worth = broad ? explained(remainder(overall)) - WHOLE_PRICE : 0; ; ) {
      const [all, count] = remainder(overall);
      const worthy = moved.flatMap((part, at) => {
        const [total, size] = remainder(part);
        const gain = explained([total, size]) - priceOf(part, parts.length) + (broad ? explained([all - total, count - size]) - explained([all, count]) : 0);
        return (broad ? gain > 0 && total * count > all * size : gain > 0 || total >= MOST * own[at] - 1e-9) ? [{ part, gain }] : [];
      });
      if (!worthy.length) return { worth, named };
      const ahead = worthy.filter(({ part }) => groupsFirst && part.kind === "group");
      const { part, gain } = bestOf(ahead.length ? ahead : worthy, "gain");
      named.push(part);
      worth += gain;
      for (const at of part.members) left[at] = 0;
    }
  }
  return bestOf((whole ? [false, true] : [false]).flatMap((broad) => [account(broad, true), account(broad, false)]), "worth").named;
}

const bestOf = (options, key) => options.reduce((best, one) => (one[key] > best[key] + 1e-9 ? one : best));

// Each family's [total, size].
function familyTotals(gaps, families) {
  const byFamily = new Map();
  gaps.forEach((gap, at) => {
    const [total, size] = byFamily.get(families[at]) ?? [0, 0];
    byFamily.set(families[at], [total + gap, size + 1]);
  });
  return [...byFamily.values()];
}

// Each end of the interval is passed with probability `tail`. Its standard error is clustered on families.
function pairedDifference(before, after, families, tail, rebound) {
  const n = before.length;
  const gaps = after.map((score, at) => score - before[at]);
  const [difference, totals] = [mean(gaps), familyTotals(gaps, families)];
  const test = signFlips(totals.map(([total]) => (difference > 0 ? total : -total)), Math.sign(difference) * rebound * n);
  if (totals.length < 2) return { difference, ...test, interval: null };
  const squares = sum(totals.map(([total, size]) => (total - size * difference) ** 2));
  const stderr = Math.sqrt((squares * totals.length) / (totals.length - 1)) / n;
  const binary = [before, after].every((scores) => scores.every((score) => score === 0 || score === 1));
  const margin = studentQuantile(totals.length - 1, tail) * Math.hypot(stderr, binary / n);
  return { difference, ...test, interval: [Math.max(difference - rebound - margin, -1), Math.min(difference - rebound + margin, 1)] };
}

// The chance `p` of a sum this high, `less` a known bias, if each total were as likely to have the other sign; and all
// the chances that can come out. The positive totals' sum has the characteristic function Π cos(t·size/2), up to a phase.
function signFlips(totals, less) {
  const largest = totals.reduce((most, total) => Math.max(most, Math.abs(total)), 0);
  const unit = totals.every(Number.isInteger) ? 1 : largest / GRID;
  const steps = totals.map((total) => Math.sign(total) * halfToEven(Math.abs(total) / unit)).filter(Boolean);
  const [observed, whole, sizes] = [sum(steps.filter((step) => step > 0)), sum(steps.map(Math.abs)), new Map()];
  for (const step of steps) sizes.set(Math.abs(step), (sizes.get(Math.abs(step)) ?? 0) + 1);
  const length = 2 ** Math.ceil(Math.log2(whole + 1));
  const [real, imaginary] = [new Float64Array(length), new Float64Array(length)];
  for (let k = 0; k < length; k++) {
    const half = (Math.PI * k) / length;
    let term = 1;
    for (const [size, times] of sizes) if (Math.abs((term *= Math.cos(half * size) ** times)) < 1e-18) break;
    [real[k], imaginary[k]] = [term * Math.cos(half * whole), term * Math.sin(half * whole)];
  }
  fourier(real, imaginary);
  const tails = new Float64Array(whole + 1).fill(1);
  for (let at = whole, tail = 0; at > 0; at--) tails[at] = Math.min(Math.max((tail += real[at] / length), SMALLEST_P), 1);
  return { tails, p: tails[Math.min(Math.max(observed - Math.round(less / unit / 2), 0), whole)] };
}

// The discrete Fourier transform, in place. The length is a power of 2.
function fourier(real, imaginary) {
  const n = real.length;
  for (let at = 1, mirror = 0; at < n; at++) {
    for (let bit = n >> 1; !((mirror ^= bit) & bit); ) bit >>= 1;
    if (at < mirror) for (const values of [real, imaginary]) [values[at], values[mirror]] = [values[mirror], values[at]];
  }
  for (let half = 1; half < n; half *= 2) {
    for (let k = 0; k < half; k++) {
      const [cosine, sine] = [Math.cos((Math.PI * k) / half), -Math.sin((Math.PI * k) / half)];
      for (let low = k, high = k + half; low < n; low += 2 * half, high += 2 * half) {
        const x = cosine * real[high] - sine * imaginary[high];
        const y = cosine * imaginary[high] + sine * real[high];
        real[high] = real[low] - x;
        imaginary[high] = imaginary[low] - y;
        real[low] += x;
        imaginary[low] += y;
      }
    }
  }
}

// The t that is passed with probability `tail`. With t = √df · tan θ, P(|T| < t) is a finite series in cos θ.
function studentQuantile(df, tail) {
  function within(angle) {
    const cosine = Math.cos(angle);
    let [term, total] = [df % 2 ? cosine : 1, 0];
    for (let power = df % 2; power <= df - 2; power += 2) {
      total += term;
      term *= (cosine * cosine * (power + 1)) / (power + 2);
    }
    return df % 2 ? (2 / Math.PI) * (angle + Math.sin(angle) * total) : Math.sin(angle) * total;
  }
  let [low, high] = [0, Math.PI / 2];
  for (let step = 0; step < 40; step++) {
    const middle = (low + high) / 2;
    if (within(middle) < 1 - 2 * tail) low = middle;
    else high = middle;
  }
  return Math.sqrt(df) * Math.tan(low);
}
