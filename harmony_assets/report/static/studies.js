// What each study found, in its own sentences.

// A study of several models says nothing of one.
const studies = index.studies.filter((study) => study.sentences && (modelNames.length > 1 ? !study.empty || study.name === "leaderboard" : ["rebalancing", "validation"].includes(study.name)));

function studiesView() {
  const figures = { trends: trendsBySize, landscape: plane };
  return [
    title("Studies"),
    studies.map(({ name, title: heading, sentences }) => {
      const [conclusion, ...notes] = sentences.map(titled);
      return section(heading, null, el("p", conclusion), figures[name]?.(), notes.length > 0 && el("div.note", bullets(notes)));
    }),
    notRun(index.studies.filter((study) => !study.sentences)),
  ];
}

function trendsBySize() {
  const rows = rowsOf("trend_points").filter((row) => row.against === "parameters" && row.benchmark == null);
  const key = "Each family's means over the benchmarks that all its models have.";
  const curve = (column, words, format, yaxis) => curves(
    `${words} against size`,
    distinct(rows.map((row) => row.series)).map((name) => {
      const own = rows.filter((row) => row.series === name);
      return { name, x: own.map((row) => row.x), y: own.map((row) => row[column]), hover: own.map((row) => [row.model, format(row[column])]) };
    }),
    { xaxis: { title: "parameters", type: "log", dtick: 1, exponentformat: "B" }, yaxis: { title: words, ...yaxis } },
    { key },
  );
  return rows.length > 0 && [
    note(key),
    el("div.columns", curve("harmony", "Harmony", hValue), curve("accuracy", "accuracy", percent, { tickformat: ".1~%" })),
  ];
}

function plane() {
  const heading = "Mean and variance of Harmony";
  const rows = rowsOf("landscape").filter((row) => row.family == null);
  const placed = rows.filter((row) => row.variance != null);
  if (placed.length < 2) return null;
  const ends = placed.map((row) => ({ value: row.mean, low: row.mean_low, high: row.mean_high }));
  const describe = (width, saved) => [
    [dots({
      x: placed.map((row) => row.mean), y: placed.map((row) => row.variance),
      marker: { color: BLUE, size: 9 }, error_x: bars(ends, "rgba(0,114,178,0.35)"),
      text: placed.map((row) => lines(titleOf(row.benchmark), `mean ${fixed(row.mean)}, variance ${fixed(row.variance, 5)}`)),
    })],
    planeLayout(placed, width, saved),
  ];
  const key = "Each benchmark's H over the models, with the mean's 95% interval. At the lower right are benchmarks whose average can be trusted whichever model is scored.";
  return [
    note(key, " Few items lower H by luck alone: the table has the band for that."),
    figure(`${heading}, over ${counted(modelNames.length, "model")}`, 400, describe, { key }),
    folded("As a table", table(heading, ["Benchmark", "Models", "Mean", "95% interval", "Chance band", "Variance"], rows.map((row) => [
      titleOf(row.benchmark), row.models, fixed(row.mean), span([row.mean_low, row.mean_high], fixed),
      span([row.chance_band_low, row.chance_band_high], fixed), fixed(row.variance, 5),
    ]))),
  ];
}

// Each name goes to the nearest place, in pixels, that no point or earlier name has taken.
function planeLayout(rows, width, saved) {
  const [low, high] = [Math.min(...rows.map((row) => row.mean_low ?? row.mean)), Math.max(...rows.map((row) => row.mean_high ?? row.mean))];
  const [margin, top] = [0.08 * (high - low) || 0.01, 1.2 * Math.max(...rows.map((row) => row.variance)) || 0.001];
  const [across, up] = [width - 96, 330];
  const spots = rows.map((row) => [((row.mean - low + margin) / (high - low + 2 * margin)) * across, ((row.variance / top + 0.05) / 1.05) * up]);
  const taken = spots.map(([x, y]) => [x, y, 6]);
  const annotations = rows.map((row, at) => {
    const [[x, y], text] = [spots[at], cut(titleOf(row.benchmark), saved ? Infinity : 22)];
    const half = 3.2 * text.length + 3;
    const tries = [14, 28, 42, 56, 70, 84].flatMap((far) => [[0, far], [-half - far, far / 2], [half + far, far / 2], [0, -far], [-half - far, far]]);
    const free = ([dx, dy]) => x + dx > half && x + dx < across - half && y + dy > 6 && y + dy < up &&
      taken.every(([tx, ty, its]) => Math.abs(x + dx - tx) > half + its || Math.abs(y + dy - ty) > 13);
    const [dx, dy] = tries.find(free) ?? tries[0];
    taken.push([x + dx, y + dy, half]);
    return { x: row.mean, y: row.variance, text: plain(text), ax: dx, ay: -dy, arrowhead: 0, arrowwidth: 0.6, arrowcolor: GREY, borderpad: 0, font: { size: 11 } };
  });
  return {
    annotations, margin: { l: 80, r: 16, t: 20, b: 50 },
    xaxis: { title: "mean of H", range: [low - margin, high + margin] },
    yaxis: { title: "variance of H", range: [-0.05 * top, top], exponentformat: "none" },
  };
}
