// A model on a benchmark: how good it is, where it is weak, and last the evidence and the diagnostics.

const SUBDOMAIN_FLAGS = ["one_large_subdomain", "unstable", "approximate"];

async function pairView(where, first) {
  const pair = await loadPair(where.m, where.b);
  const { result } = pair;
  const [division, items] = await Promise.all([loadDivision(pair, "main"), loadItems(pair)]);
  const roles = distinct([pair.groups_role, "main", "reference"]).filter((role) => pair.results[role]?.subdomains.length);
  const notices = (ofSubdomains) => Object.entries(result.flags)
    .filter(([flag, sentence]) => SUBDOMAIN_FLAGS.includes(flag) === ofSubdomains && !pair.weak.sentence.includes(sentence.slice(1, -1)))
    .map(([, sentence]) => el("p.notice", sentence));
  const [picture, pictured] = firstPicture(pair);
  const [done, due] = [pair.audits.filter((one) => !one.command), pair.audits.filter((one) => one.command)];
  return [
    !first && crumbs(),
    opening(pairName(where), first),
    tiles(pair),
    answers({ [QUESTIONS.weak]: [weakLine(pair)], [QUESTIONS.changed]: [pair.review && reviewLine(pair)] }),
    notices(false),
    picture,
    el("p", link(`All ${counted(result.n, "item")}`, "items", pair.where)),
    weakSpots(pair, items, pictured === pair.groups_role && pictured ? pair.groups_of_spots : {}),
    roles.map((role) => subdomains(pair, role, role === pictured, role === "main" && notices(true))),
    lagsAndLeads(pair),
    done.length > 0 && section("Audits", "Checks for what Harmony cannot see.", done.map((one) => audit(pair, one))),
    section(
      "Diagnostics", "The statistics behind this page, and how the subdomains were found.",
      statistics(result),
      result.harmony != null && el("div.columns", chanceBand(pair), rebalancing(pair)),
      el("div.columns", division.places && itemMap(pair, division, items, where), division.matrix && affinityMatrix(pair, division)),
      notRun([...due, ...(result.harmony != null && !pair.curve ? [{ title: "Rebalancing", command: "harmony rebalance && harmony report" }] : [])]),
    ),
    section("Provenance", null, facts([["Benchmark", el("code", where.b)], ...pair.provenance]), command(
      result.precision ? "To make it again, under the settings above:" : "To make it again, with the logs' path for LOGS:",
      pair.command,
    )),
  ];
}

function weakLine({ result, weak }) {
  const skipped = result.spots_skipped && !weak.sentence.includes(result.spots_skipped) && ` ${result.spots_skipped}`;
  return [mark(result.verdict), ": ", said(weak), skipped];
}

function reviewLine({ review, where, results }) {
  const by = results.reference ? "reference" : null;
  const compared = distinct(review.against).filter((model) => cellOf(model, where.b))
    .map((model) => [" ", link(`Compare with ${model}`, "compare", { from: model, to: where.m, b: where.b, by })]);
  return [review.outcome === "regressed" && "▼ ", titled(review.summary), compared];
}

function tiles({ result, words }) {
  const tile = (name, value, line) => el("div", el("span", name), el("b", value), note(line));
  return el(
    "div.tiles",
    tile("Accuracy", percent(result.accuracy), words.accuracy),
    result.metric !== result.accuracy_metric && tile(result.metric, percent(result.mean), "The score that the rest of this page is in."),
    result.harmony != null && tile("Harmony (H)", hValue(result.harmony), `How evenly it scores, from 0 to 1. ${words.harmony}`),
  );
}

function statistics(result) {
  const size = (share) => `${fixed(100 * share, 1)} points`;
  return facts([
    ["Verdict", result.reason],
    result.stderr != null && ["Standard error", `${size(result.stderr)}, by the metric ${result.accuracy_metric}.${result.group_stderr ? ` On other groups of the same kind, expect ${size(result.group_stderr)}.` : ""}`],
    result.subdomain_reason && result.subdomain_reason !== result.reason && ["The subdomains alone", [result.subdomains.length > 0 && [mark(result.subdomain_verdict), ". "], result.subdomain_reason]],
    result.spread != null && ["Spread", `${size(result.spread)}: the subdomains' standard deviation, less luck. The chance of one this large by luck alone: ${pValue(result.p_value)}.`],
    result.stability != null && ["Stability", `${fixed(result.stability, 2)}: how alike the subdomains are when found again on 90% of the items. 1 is the same.`],
  ]);
}

const WEAK = { colour: RED, symbol: "triangle-down" };
const lowestFirst = (pair, role) => sorted(pair.results[role].subdomains, (part) => part.score);
const partPlace = (pair, role, part) => ({ ...pair.where, by: role, s: part.number });
const partRow = (pair, role) => (part) => ({
  label: part.name, suffix: ` (${count(part.size)})`, value: part.score, low: part.interval[0], high: part.interval[1],
  hover: `${whole(part.score)} of ${counted(part.size, "item")}`, where: partPlace(pair, role, part),
  ...(isWeak(pair, role, part) ? { ...WEAK, kind: "confirmed weak" } : part.weak ? { ...WEAK, symbol: "triangle-down-open", kind: "may be weak" } : { kind: "not found weak" }),
});
// A part that is weak by its own test is confirmed only if the verdict, which allows for all that was tested, agrees.
const isWeak = (pair, role, part) => pair.result.verdict === "uneven" && (part.weak || (role === pair.groups_role && Object.values(pair.groups_of_spots).includes(part.number)));

// The data's own groups if they are few, with the weak spots that are not among them; or else the weak spots; or
// else the lowest groups or subdomains. Returns the picture, and the role of which it has every part.
function firstPicture(pair) {
  const { result, groups_role: grouped } = pair;
  const role = grouped ?? "main";
  const [parts, noun] = [lowestFirst(pair, role), grouped ? "group" : "subdomain"];
  const few = parts.length <= index.few_groups;
  const own = (grouped && few) || !result.weak_spots.length ? parts.slice(0, index.few_groups) : [];
  const spots = result.weak_spots.filter((spot) => !own.length || !(spot.number in pair.groups_of_spots));
  if (own.length + spots.length < (spots.length ? 1 : 2)) return [null, null];
  const heading = !own.length ? "Weak spots" : few ? `By ${noun}${spots.length ? ", and weak spots" : ""}` : `The ${own.length} lowest of ${parts.length} ${noun}s`;
  const key = [
    "In brackets is the number of items. Lines are 95% intervals.",
    own.length > 0 && !grouped && "A subdomain is a set of alike items.",
    spots.length > 0 && "A weak spot is a kind of item that Harmony found; its score is what to expect on new items of that kind.",
  ].filter(Boolean).join(" ");
  const rows = [...own.map(partRow(pair, role)), ...spots.map(spotRow(pair))];
  const chart = scoreForest(`${pairName(pair.where)}: ${heading.toLowerCase()}`, result, rows, { key, besideName: counted(result.other_models, "other model") });
  return [el("section.picture", el("h2", heading), note(key), chart), own.length > 0 && few ? role : null];
}

// Scores with their intervals, against the average and guessing. A click opens a row's items.
function scoreForest(name, result, rows, more) {
  const rules = [{ value: result.mean, words: `average ${percent(result.mean)}`, dash: "solid" }];
  if (result.chance != null) rules.push({ value: result.chance, words: `guessing ${whole(result.chance)}`, dash: "dot" });
  const ends = [...rows.flatMap((row) => [row.low, row.high, row.beside ?? row.value]), ...rules.map((rule) => rule.value)];
  const range = [Math.min(...ends) - 0.03, Math.max(...ends) + 0.02];
  return forest(name, rows, { xaxis: { title: result.score_name, tickformat: ".0%", range }, rules, opened: (to) => go("items", to), ...more });
}

function subdomains(pair, role, pictured, notices) {
  const [result, parts] = [pair.results[role], lowestFirst(pair, role)];
  const heading = ROLES[role === pair.groups_role ? "groups" : role];
  const name = `${pairName(pair.where)}: ${heading.toLowerCase()}`;
  const listed = tableOf(name, parts, {
    "Name": (part) => link(breakable(part.name), "items", partPlace(pair, role, part)),
    "Items": (part) => count(part.size),
    [result.metric === result.accuracy_metric ? "Accuracy" : result.metric]: (part) => whole(part.score),
    "95% interval": (part) => span(part.interval, whole),
    "Finding": (part) => (isWeak(pair, role, part) ? mark("weak") : part.weak && "may be weak"),
  });
  const key = "The lowest first. In brackets is the number of items. Lines are 95% intervals.";
  const chart = !pictured && folded("As a figure", scoreForest(name, result, parts.map(partRow(pair, role)), { key }));
  const origin = role === pair.groups_role ? "They came with the data." : `Sets of alike items, ${result.source}.`;
  const other = role !== "main" && result.harmony != null && ` On these, H is ${hValue(result.harmony)}.`;
  return section(heading, [origin, " The lowest come first.", other], notices, parts.length > 20 ? folded(`All ${parts.length}`, listed) : listed, chart);
}

const notRun = (due) => due.length > 0 && folded("Checks that were not run", facts(due.map((one) => [one.title, el("code", one.command)])));

function audit(pair, one) {
  const [conclusion, ...notes] = one.sentences.map(titled);
  const evidence = [
    notes.length > 0 && bullets(notes),
    one.tables.map(({ headers, rows }) => table(one.title, headers, rows)),
    one.bins?.length > 0 && reliability(pair, one.bins),
  ];
  return [el("h3", one.title), el("p", conclusion), evidence.flat().some(Boolean) && folded(`More on ${one.title.toLowerCase()}`, evidence)];
}
