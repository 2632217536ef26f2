// The report's data, which is unpacked a piece at a time.

const unpacked = new Map();

function inflate(name) {
  const packed = atob(document.getElementById(name).textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function piece(name) {
  if (!unpacked.has(name)) unpacked.set(name, inflate(name).then(JSON.parse));
  return unpacked.get(name);
}

const index = await piece("index");
const cells = new Map(index.pairs.map((cell) => [JSON.stringify([cell.model, cell.benchmark]), cell]));
const cellOf = (model, benchmark) => cells.get(JSON.stringify([model, benchmark]));
const modelNames = index.models.map((model) => model.name).sort(byName);
const rowsOf = (name) => index.tables[name] ?? [];
const titleOf = (benchmark) => index.titles[index.benchmarks.indexOf(benchmark)] ?? benchmark;
const pairName = ({ m, b }) => `${m} on ${titleOf(b)}`;
const ranks = new Map(rowsOf("leaderboard").map((row) => [row.model, row.rank]));
const bestFirst = sorted(modelNames, (model) => ranks.get(model) ?? 1e9);

// A stored sentence, with titles for the slugs that cannot be taken for words. Quoted names stay as they are.
const titled = (sentence) =>
  sentence.replace(/"[^"]*"|“[^”]*”|[\p{L}\p{N}_@-]+(?:[./][\p{L}\p{N}_@-]+)*/gu, (word) => (/[._]/.test(word) && !modelNames.includes(word) ? titleOf(word) : word));

// A link that names what this report does not hold.
class Absent extends Error {}

function need(...parameters) {
  if (parameters.some((value) => !value)) throw new Absent("This link is not complete.");
}

async function loadPair(model, benchmark) {
  need(model, benchmark);
  const cell = cellOf(model, benchmark);
  if (!cell) throw new Absent(`This report has no result of ${model} on ${titleOf(benchmark)}.`);
  const pair = await piece(cell.piece);
  return { ...pair, scores: pair.scores ?? pair.right, result: pair.results.main, where: { m: model, b: benchmark } };
}

const loadBenchmark = (benchmark) => piece(`benchmark-${index.benchmarks.indexOf(benchmark)}`);

// For each item of one pair, its position in another pair on that benchmark; undefined if that lacks it.
async function positionsIn(pair, other) {
  if (pair.item_set === other.item_set) return pair.right.map((_, position) => position);
  const { steps } = await loadBenchmark(pair.where.b);
  const [ours, theirs] = [pair, other].map(({ item_set: name }) => {
    let number = 0;
    return steps[name].map((step) => (number += step));
  });
  const positions = new Map(theirs.map((number, position) => [number, position]));
  return ours.map((number) => positions.get(number));
}

// The first condition, other than their items, in which two results were scored differently.
const unlike = (first, second) =>
  Object.keys(first.conditions).find((aspect) => aspect !== "items or answers" && first.conditions[aspect] !== second.conditions[aspect]);

const loadDivision = (pair, role) => piece(`division-${pair.divisions[role]}`);

// The items that are shown in full, each with the pair's answer. `position` is its place in the benchmark.
async function loadItems(pair) {
  const items = await piece(`items-${pair.item_set}`);
  return items.positions.map((position, at) => ({
    at,
    position,
    id: items.id[at],
    passage: items.passages[items.passage[at]],
    question: items.question[at],
    preamble: items.preamble[at],
    choices: items.choices[at],
    accepted: items.accepted[at],
    key: items.key[at],
    group: items.group[at],
    ...answerOf(pair, at, position),
  }));
}

// A pair's answer at each position. Of an item that is not shown in full, only its score is known.
async function loadAnswers(pair) {
  const places = new Map((await piece(`items-${pair.item_set}`)).positions.map((position, at) => [position, at]));
  return (position) => answerOf(pair, places.get(position), position);
}

function answerOf(pair, at, position) {
  const known = (values) => (values && values[at] >= 0 ? values[at] : null);
  return {
    right: Boolean(pair.right[position]),
    score: pair.scores[position],
    pick: known(pair.picks),
    noPick: pair.logs_choices && pair.picks[at] === -1,
    tied: pair.picks?.[at] === -2,
    confidence: known(pair.confidence),
    keyConfidence: known(pair.key_confidence),
    reasoning: pair.reasoning?.[at],
    response: pair.responses?.[at],
    rationale: pair.rationales?.[at],
    cutOff: Boolean(pair.cut_off?.[at]),
    parsed: pair.parsed?.[at],
  };
}

// The positions of each subdomain's items.
function membersOf(division) {
  const members = [];
  division.labels?.forEach((label, position) => (members[label] ??= []).push(position));
  return members;
}

// The training runs that have two checkpoints or more, each in its order.
const runs = new Map(
  distinct(index.models.map((model) => model.run))
    .filter((run) => run != null)
    .map((run) => [run, sorted(index.models.filter((one) => one.run === run && one.step != null), (one) => one.step)])
    .filter(([, models]) => models.length > 1),
);
