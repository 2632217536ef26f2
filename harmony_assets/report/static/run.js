// A training run: what regressed, its curves, and each area's course.

const MOST_CURVES = 6; // with a colour of their own

async function runView(where, first) {
  if (!runs.size) {
    return [title("Training runs"), command("This report has no run with two checkpoints. To score a run as it trains, name it in the file that this writes:", "harmony init")];
  }
  const name = where.run ?? mainRun ?? [...runs.keys()][0];
  const models = runs.get(name);
  if (!models) throw new Absent(`This report has no run called ${name}.`);
  const scoredOn = (benchmark) => models.filter((model) => cellOf(model.name, benchmark));
  const benchmarks = index.benchmarks.filter((one) => scoredOn(one).length);
  const [start, last] = [models[0], models.at(-1)];
  const [made, problems] = await compareAll(start.name, last.name);
  const alarms = models.flatMap((model) => benchmarks.map((b) => cellOf(model.name, b))).filter((cell) => cell?.regressed);
  const fallen = made.find(({ overall, parts }) => [overall, ...parts].some((change) => change.verdict === "regressed"));
  const depth = (cell) => (cell.weakest_spot ? cell.weakest_spot.score - cell.mean : 1 / cell.n);
  const [weakest] = sorted(index.pairs.filter((cell) => cell.model === last.name), depth);
  const benchmark = benchmarks.includes(where.b) ? where.b : fallen?.benchmark ?? alarms.at(-1)?.benchmark ?? weakest.benchmark;
  const changed = (key) => (value) => ({ ...(key === "run" ? {} : where), run: name, [key]: value });
  const curve = (key, words, format, yaxis) => curves(
    `${name}: ${words} by step`,
    benchmarks.map((b) => {
      const own = scoredOn(b).map((model) => ({ ...cellOf(model.name, b), step: model.step }));
      return { name: titleOf(b), x: own.map((cell) => cell.step), y: own.map((cell) => cell[key]), hover: own.map((cell) => [cell.model, format(cell[key])]), where: own.map(placeOf) };
    }),
    { xaxis: { title: "step" }, yaxis: { title: words, ...yaxis } },
    { opened: (to) => go("pair", to), key: key === "harmony" && index.harmony_means },
  );
  const loaded = await Promise.all(scoredOn(benchmark).map(async (model) => ({ ...(await loadPair(model.name, benchmark)), step: model.step })));
  const latest = loaded.at(-1);
  const areas = await course(name, loaded, where.by, made.find((one) => one.benchmark === benchmark));
  const accuracy = curve.bind(null, "accuracy", "accuracy", percent, { tickformat: ".1~%" });
  const overall = [
    (areas.chart == null || benchmarks.length > 1) && section("Accuracy", "Each checkpoint's, on each benchmark.", accuracy()),
    index.pairs.some((cell) => cell.harmony != null && models.some((model) => model.name === cell.model)) && section("Harmony", index.harmony_means, curve("harmony", "Harmony", hValue)),
  ];
  return [
    opening(`Training run ${name}`, first),
    answers({
      [QUESTIONS.changed]: [
        [`From step ${count(start.step)} to step ${count(last.step)}: `, changeSummary(made, 2), link("Compare them", "compare", { from: start.name, to: last.name, b: benchmark })],
        ...notCompared(problems),
        ...(await onTheWay(models, alarms, Boolean(fallen))),
      ],
      "Which checkpoint?": [bestCheckpoint(loaded)],
      "Where is the last weak?": [[`On ${titleOf(benchmark)}, `, weakLine(latest)]],
    }),
    el(
      "section.picture",
      el("div.heading", el("h2", areas.heading ?? titleOf(benchmark)), el(
        "div.controls",
        runs.size > 1 && menu("Run", [...runs.keys()].map((run) => [run, run]), name, changed("run")),
        benchmarks.length > 1 && menu("Benchmark", benchmarks.map((b) => [b, titleOf(b)]), benchmark, changed("b")),
        areas.roles.length > 1 && menu("Areas", areas.roles, areas.role, changed("by")),
      )),
      areas.chart,
    ),
    el("div.columns", overall),
    checkpoints(loaded, areas.role),
  ];
}

// What regressed between the ends: the latest alarm of a watched run, or else what fell in the last step.
async function onTheWay(models, alarms, toldAlready) {
  if (models.length < 3) return [];
  if (alarms.length) {
    const pair = await loadPair(alarms.at(-1).model, alarms.at(-1).benchmark);
    const { step } = models.find((model) => model.name === pair.where.m);
    const when = `The ${alarms.length > 1 ? `latest of ${alarms.length} alarms` : "one alarm"} came at step ${count(step)}, on ${titleOf(pair.where.b)}. `;
    return [[when, !toldAlready && `${titled(pair.review.summary)} `, link("See why", "pair", pair.where)]];
  }
  const [from, to] = models.slice(-2);
  const [made] = await compareAll(from.name, to.name);
  return [[`Since step ${count(from.step)}: `, changeSummary(made, 2)[0], link("Compare them", "compare", { from: from.name, to: to.name })]];
}

function bestCheckpoint(loaded) {
  const last = loaded.at(-1);
  const [best] = sorted(loaded.filter((pair) => scoredAlike(pair, last) && pair.item_set === last.item_set).reverse(), (pair) => -pair.result.accuracy);
  const figures = ({ result }) => percent(result.accuracy) + (result.harmony == null ? "" : ` (H ${hValue(result.harmony)})`);
  const on = `On ${titleOf(last.where.b)}, `;
  return best === last ? `${on}the last has the highest accuracy: ${figures(last)}.` : [
    `${on}step ${count(best.step)} has the highest accuracy, ${figures(best)}, and the last has ${figures(last)}. The gap may be luck. `,
    link("Compare them", "compare", { from: best.where.m, to: last.where.m, b: last.where.b }),
  ];
}

const scoredAlike = (pair, other) => !unlike(cellOf(pair.where.m, pair.where.b), cellOf(other.where.m, other.where.b));

// Each area's curve, on the items that every checkpoint has. The areas are the data's groups, a watched run's frozen
// set, or the first checkpoint's subdomains: at first, those of which one regressed `overRun`.
async function course(name, loaded, by, overRun) {
  const pairs = loaded.filter((pair) => scoredAlike(pair, loaded.at(-1)));
  const frozen = pairs.findLast((pair) => pair.results.reference);
  const dividerOf = (role) => (role === "reference" ? frozen : pairs[0]);
  const grouped = (role) => dividerOf(role).results[role].subdomain_source === "groups";
  const offered = distinct([pairs[0].groups_role, frozen ? "reference" : "main"]).filter((role) => role && dividerOf(role).results[role].subdomains.length > 1);
  const roles = offered.filter((role, at) => !at || !grouped(role)).map((role) => [role, grouped(role) ? "groups" : "subdomains"]);
  if (!roles.length) return { roles };
  const regressed = (overRun?.parts ?? []).filter((part) => isNamed(part, "regressed"));
  const usual = regressed.length && regressed.every((part) => part.kind === "subdomain") ? roles.at(-1) : roles[0];
  const [role, kind] = roles.find(([one]) => one === by) ?? usual;
  const divider = dividerOf(role);
  const positions = await Promise.all(pairs.map((pair) => positionsIn(divider, pair)));
  const kept = [...divider.right.keys()].filter((at) => positions.every((own) => own[at] != null));
  if (!kept.length) return { roles };
  const scored = (part) => ({ ...part, scores: pairs.map((pair, row) => mean(part.members.map((at) => pair.scores[positions[row][kept[at]]]))) });
  const fell = (part) => regressed.some((one) => one.name === part.name);
  const parts = sorted((await partsOf(divider, role, kind, kept)).filter((part) => part.members).map(scored), (part) => part.scores.at(-1) - part.scores[0] - 2 * fell(part));
  const place = (pair, part) => ({ ...pair.where, of: pair === divider ? null : divider.where.m, by: role, s: part.number });
  const series = [scored({ name: "all items", members: [...kept.keys()] }), ...parts].map((part, at) => ({
    name: (at && fell(part) ? "▼ " : "") + part.name, style: !at ? "bold" : at > MOST_CURVES && "faint", x: pairs.map((pair) => pair.step), y: part.scores,
    hover: pairs.map((pair, row) => [pair.where.m, percent(part.scores[row])]), where: pairs.map((pair) => (at ? place(pair, part) : pair.where)),
  }));
  const { score_name: score, source } = divider.results[role];
  const heading = `${titleOf(divider.where.b)}: ${score} by ${kind.slice(0, -1)}`;
  const key = [
    `The same ${counted(kept.length, "item")} at every step${kind === "groups" ? "" : `, in subdomains ${source}`}.`,
    parts.length > MOST_CURVES && "In colour are those that fell most or rose least.",
    parts.some(fell) ? "▼ clearly fell from the first step to the last; other moves may be luck." : "Small ones move by luck.",
  ].filter(Boolean).join(" ");
  const chart = [
    pairs.length < loaded.length && el("p.notice", `Left out of these curves, as they were not scored like the last: ${counted(loaded.length - pairs.length, "checkpoint")}.`),
    note(key),
    curves(`${name} on ${heading}`, series, { xaxis: { title: "step" }, yaxis: { title: score, tickformat: ".0%" } }, { key, faintName: `other ${kind}`, opened: (to) => go("items", to) }),
    folded("As a table", table("First and last scores", ["Name", "Items", "First", "Last", "Change, points"], parts.map((part) => [
      link(breakable(part.name), "items", place(pairs.at(-1), part)), count(part.members.length), percent(part.scores[0]), percent(part.scores.at(-1)), points(part.scores.at(-1) - part.scores[0]),
    ]))),
  ];
  return { roles, role, heading, chart };
}

function checkpoints(loaded, role) {
  const { b } = loaded[0].where;
  return section(`Checkpoints on ${titleOf(b)}`, null, table("Checkpoints", ["Checkpoint", "Step", "Accuracy", "H", "Verdict", "Against the one before"], loaded.map((pair, at) => [
    link(breakable(pair.where.m), "pair", pair.where), count(pair.step), percent(pair.result.accuracy), hValue(pair.result.harmony), mark(pair.result.verdict),
    (pair.review || at > 0) && el(
      "span",
      pair.review && [mark(pair.review.outcome, pair.review.outcome === "regressed" ? "" : undefined), pair.review.outcome === "regressed" && titled(pair.review.summary), " "],
      at > 0 && link("Compare", "compare", { from: loaded[at - 1].where.m, to: pair.where.m, b, by: role === "reference" ? role : null }),
    ),
  ])));
}
