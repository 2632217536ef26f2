// The first view: which model to pick, where it is weak, and what changed.

const QUESTIONS = { pick: "Which model?", weak: "Where is it weak?", changed: "What changed?" };

// A report on one pair opens on that pair, and one that is mostly a training run opens on the run.
const mainRun = [...runs].find(([, models]) => models.length > modelNames.length / 2)?.[0];
const opensOn = index.pairs.length === 1 ? "pair" : mainRun == null ? "models" : "run";

function overview(where) {
  const [{ model: m, benchmark: b }] = index.pairs;
  return { pair: pairView, run: runView, models: modelsView }[opensOn](opensOn === "pair" ? { ...where, m, b } : where, true);
}

// A view's heading. The `first` view has the author's title and note.
function opening(heading, first) {
  const { title: own, note: remark } = first ? index.about : {};
  return [title(own || heading), own && el("p.subtitle", heading), remark && el("p.remark", remark)];
}

const said = (one) => [titled(one.sentence), one.view && [" ", link(one.view === "items" ? "See the items" : "See why", one.view, one.where)]];

// Each question's sentences, by its words. One that has none is left out.
const answers = (byQuestion) => el("dl.answers", Object.entries(byQuestion).map(([question, sentences]) =>
  sentences.some(Boolean) && [el("dt", question), el("dd", sentences.filter(Boolean).map((sentence) => el("p", sentence)))]));

async function modelsView(where, first) {
  const name = (all, noun) => (all.length === 1 ? all[0] : counted(all.length, noun));
  const asked = Object.entries(QUESTIONS).map(([question, words]) => [words, index.headlines.filter((one) => one.question === question).map(said)]);
  return [
    opening(`${name(modelNames, "model")} on ${name(index.titles, "benchmark")}`, first),
    answers(Object.fromEntries(asked)),
    (await heatMap(where)) ?? accuracies(),
    goal(where.at === "leaderboard", leaderboard(where)),
    section(
      "Every result",
      [Object.entries(VERDICTS).map(([verdict, meaning]) => [mark(verdict), `: ${meaning}. `]), !index.mapped.length && index.harmony_means],
      modelNames.length > 1 && index.benchmarks.length > 1 ? grid() : results(),
    ),
  ];
}

const placeOf = (cell) => ({ m: cell.model, b: cell.benchmark });
const resultName = (cell) => (modelNames.length === 1 ? titleOf(cell.benchmark) : index.benchmarks.length === 1 ? cell.model : pairName(placeOf(cell)));
const weakestOf = (cell) => cell.weakest_spot && `${cell.weakest_spot.name} (about ${whole(cell.weakest_spot.score)})`;

// The picture where no two models share a benchmark: each result, and its weakest spot.
function accuracies() {
  const rows = index.pairs.map((cell) => ({
    label: resultName(cell), value: cell.accuracy, low: cell.interval?.[0], high: cell.interval?.[1], kind: "all items",
    beside: cell.mean === cell.accuracy ? cell.weakest_spot?.score : null, hover: percent(cell.accuracy), where: placeOf(cell),
  }));
  const name = modelNames.length === 1 ? `Accuracy of ${modelNames[0]}` : "Accuracy";
  const key = "Lines are 95% intervals.";
  const xaxis = { title: "accuracy", tickformat: ".0%", range: [0, 1] };
  return el("section.picture", el("h2", name), note(key), forest(name, rows, { xaxis, key, besideName: "its weakest spot", opened: (to) => go("pair", to) }));
}

function results() {
  return tableOf("Every result", sorted(index.pairs, (cell) => bestFirst.indexOf(cell.model)), {
    [modelNames.length === 1 ? "Benchmark" : "Model"]: (cell) => el("a.result", { href: address("pair", placeOf(cell)) }, resultName(cell)),
    "Accuracy": (cell) => percent(cell.accuracy),
    "H": (cell) => hValue(cell.harmony),
    "Verdict": (cell) => el("span", mark(cell.verdict, cell.verdict_words), " ", cell.regressed && mark("regressed")),
    "Weakest spot": weakestOf,
  });
}

function grid() {
  const columns = index.benchmarks.map((b) => ({
    head: breakable(titleOf(b)),
    cell(m) {
      const cell = cellOf(m, b);
      if (!cell) return "–";
      const words = [`${pairName({ m, b })}: ${cell.verdict_words}`, cell.regressed && "regressed", cell.weakest_spot && `weakest spot: ${weakestOf(cell)}`];
      return el(
        `a.result.${cell.verdict}`, { href: address("pair", { m, b }), title: words.filter(Boolean).join("; ") },
        el("i", SIGNS[cell.verdict], cell.regressed && SIGNS.regressed), whole(cell.accuracy), " ", el("small", `H ${hValue(cell.harmony)}`),
      );
    },
  }));
  return [
    note("Each cell has accuracy and H, and opens that result. ", index.pairs.some((cell) => cell.regressed) && [mark("regressed"), " in a watched run."]),
    banded("Every result", bestFirst, [], columns, { narrowest: 84 }),
  ];
}
