// The models in order, under each rule.

const RULES = {
  mean: "The mean of a model's accuracies.",
  normalised: "The mean of a model's accuracies, each rescaled so that guessing is 0 and a perfect score 100.",
  weighted: "The mean of a model's accuracies, under the configured weights.",
  mean_rank: "The mean of a model's ranks on the benchmarks. Lower is better.",
  win_rate: "The share of the other models that it beats, averaged over the benchmarks.",
  bradley_terry: "A rating around 1000, from each benchmark as a game between every two models.",
};

function leaderboard(where) {
  const board = new Map(rowsOf("leaderboard").map((row) => [row.model, row]));
  if (board.size < 2) return null;
  const [{ rule: usual }] = board.values();
  const used = rowsOf("leaderboard_benchmarks").filter((row) => row.used).map((row) => titleOf(row.benchmark));
  const twinOf = (model) => board.get(model).near_copy_of ?? [...board.values()].find((row) => row.near_copy_of === model)?.model;
  const body = el("div.columns");
  function show(rule) {
    const rows = sorted(rowsOf("leaderboard_rules").filter((row) => row.rule === rule), (row) => row.rank ?? 1e9);
    const share = ["mean", "weighted", "win_rate"].includes(rule);
    const score = (value) => (share ? percent(value) : fixed(value, rule === "bradley_terry" ? 0 : 1));
    const plotted = rows.map((row) => ({ ...row, value: row.score, label: row.model, hover: `${score(row.score)} (${span([row.low, row.high], score)})` }));
    const xaxis = { title: index.rules[rule], tickformat: share ? ".1~%" : "", autorange: rule === "mean_rank" ? "reversed" : true };
    const name = `Leaderboard on ${used.length > 3 ? counted(used.length, "benchmark") : used.join(", ")}, by ${index.rules[rule]}`;
    fill(
      body,
      el("div", note(RULES[rule]), tableOf("Leaderboard", rows, {
        "Model": (row) => el("span", breakable(row.model), twinOf(row.model) && el("small.twin", `Nearly the same answers as ${twinOf(row.model)}`)),
        "Rank": (row) => count(row.rank),
        "Tier": (row) => count(board.get(row.model).tier),
        "Score": (row) => score(row.score),
        "95% interval": (row) => span([row.low, row.high], score),
      })),
      forest(name, plotted, { xaxis, key: `${RULES[rule]} Lines are 95% intervals. Ranked on ${used.join(", ")}.` }),
    );
  }
  const rule = where.rule in RULES ? where.rule : usual;
  show(rule);
  const unranked = modelNames.length - sum([...board.values()].map((row) => row.replicates.length || 1));
  return section(
    "Leaderboard",
    [
      `Ranked on ${used.join(", ")}. Models in one tier are too close to tell apart, by the `,
      `${index.rules[["mean", "weighted"].includes(usual) ? usual : "normalised"]}. `,
      unranked > 0 && `Left out, for missing or unlike results: ${counted(unranked, "model")}. `, link("Notes", "studies"),
    ],
    el("div.controls", choice("Rule", Object.entries(index.rules), rule, (chosen) => (show(chosen), remember({ rule: chosen })))),
    body,
  );
}
