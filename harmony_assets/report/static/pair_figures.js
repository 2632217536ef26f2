// The diagnostic figures of a pair's view.

const MOST_POINTS = 3000;

const panel = (heading, line, ...body) => el("div", el("h3", heading), note(line), body);

function chanceBand({ result, where }) {
  const rows = [
    { label: "Harmony", value: result.harmony, low: result.harmony_interval?.[0], high: result.harmony_interval?.[1] },
  ];
  const describe = () => [
    [
      result.chance_band && band(result.chance_band, [-1, -1], [1, 1], "chance band"),
      dots({ x: [result.balance], y: [0], name: "if scores were flat", marker: { symbol: "line-ns-open", size: 44, color: INK }, text: [fixed(result.balance)] }),
      dots({ x: [result.harmony], y: [0], name: "H", marker: { size: 13, color: BLUE }, error_x: bars(rows, BLUE), text: [fixed(result.harmony)] }),
    ].filter(Boolean),
    { showlegend: true, xaxis: { title: "Harmony" }, yaxis: { visible: false, range: [-1, 1] }, margin: { l: 16, r: 16, t: 44, b: 8 } },
  ];
  const key = "Unequal sizes and luck lower H even when no subdomain is weak. Only an H to the left of the band is lower than they explain. The line is its 95% interval.";
  return panel(
    "Harmony against chance", key,
    figure(`${pairName(where)}: Harmony against chance`, 170, describe, { key }),
    facts([
      ["H", `${fixed(result.harmony)}, with a 95% interval of ${span(result.harmony_interval, fixed)}`],
      ["Chance band", `${span(result.chance_band, fixed)}: H in nine of ten shuffles of the scores`],
      ["Balance", `${fixed(result.balance)}: H if every subdomain had the same score`],
    ]),
  );
}

function rebalancing({ curve, where }) {
  const heading = "Rebalancing";
  const line = "Accuracy as items are pruned from the most crowded subdomains. If it leaves the band, where 95% of " +
    "random prunings fall, the score depends on the benchmark's mix of subdomains.";
  if (!curve) return null;
  const column = (key, start = 0) => curve.map((row) => start + row[key]);
  const [shares, start] = [column("share"), curve[0].accuracy];
  const describe = () => [
    [
      band(shares, column("random_low", start), column("random_high", start), "pruned at random"),
      dots({
        mode: "lines+markers", name: "rebalanced", x: shares, y: column("accuracy"), line: { color: BLUE },
        text: curve.map((row) => lines(`${percent(row.accuracy)} on ${counted(row.n, "item")}`, `H ${fixed(row.harmony)}`)),
      }),
    ],
    { showlegend: true, xaxis: { title: "share of the items pruned", tickformat: ".0%" }, yaxis: { title: "accuracy", tickformat: ".1~%" } },
  ];
  return panel(
    heading, line,
    figure(`${pairName(where)}: rebalancing`, 260, describe, { key: line }),
    folded("As a table", table(heading, ["Pruned", "Items", "Accuracy", "H", "Significant, corrected over the models"], curve.map((row) => [
      percent(row.share, 0), count(row.n), percent(row.accuracy), fixed(row.harmony), row.significant ? "yes" : "no",
    ]))),
  );
}

function itemMap(pair, division, items, where) {
  const { result } = pair;
  const step = Math.ceil(items.length / MOST_POINTS);
  const drawn = items.filter((_, at) => at % step === 0);
  const partOf = (item) => result.subdomains.find((part) => part.number === division.labels[item.position]);
  const place = (own, axis) => own.map((item) => division.places[axis][item.at]);
  const trace = (own, name, marker) => dots({
    name, x: place(own, 0), y: place(own, 1), marker: { size: drawn.length > 1000 ? 5 : 7, opacity: 0.7, ...marker },
    text: own.map((item) => lines(item.question || `Item ${item.id}`, `${item.right ? "right" : "wrong"}; ${partOf(item).name}`)),
    customdata: own.map((item) => item.id),
  });
  const parts = result.subdomains.map((part) => [part, drawn.filter((item) => partOf(item) === part)]).filter(([, own]) => own.length);
  const middle = (values) => sorted(values, Number)[values.length >> 1];
  const names = (saved) => parts.map(([part, own]) => ({
    x: middle(place(own, 0)), y: middle(place(own, 1)), text: plain(cut(part.keywords[0] ?? part.name, saved ? Infinity : 14)),
    showarrow: false, bgcolor: "rgba(255,255,255,0.8)", font: { size: 11 },
  }));
  const key = "Alike items lie close together. Distances between clusters mean little." +
    (drawn.length < result.n ? ` It has ${count(drawn.length)} of the ${count(result.n)} items.` : "");
  const body = el("div");
  function show(colour) {
    const traces = colour === "correctness"
      ? [trace(drawn.filter((item) => item.right), "right", { color: BLUE }), trace(drawn.filter((item) => !item.right), "wrong", { color: RED, symbol: "x" })]
      : parts.map(([part, own]) => trace(own, plain(part.name), styleOf(part.number)));
    const layout = (saved) => ({
      showlegend: saved || colour === "correctness", annotations: names(saved), xaxis: { visible: false }, yaxis: { visible: false }, ...(saved && { height: 800 }),
    });
    const opened = (i) => go("item", { ...pair.where, i });
    fill(body, figure(`${pairName(pair.where)}: the items by ${colour}`, 440, (_, saved) => [traces, layout(saved)], { key, opened }));
  }
  const colour = where.colour === "correctness" ? "correctness" : "subdomain";
  show(colour);
  const changed = (chosen) => (show(chosen), remember({ colour: chosen }));
  return panel(
    "Map of the items", key,
    el("div.controls", choice("Colour by", [["subdomain", "subdomain"], ["correctness", "correctness"]], colour, changed)),
    body,
  );
}

function affinityMatrix({ result, where }, { matrix }) {
  const scale = matrix.length / result.n;
  let end = -0.5;
  const blocks = result.subdomains.map((part) => ({ part, start: end, end: (end += part.size * scale) }));
  const named = blocks.filter((block) => block.end - block.start > matrix.length / 45);
  const describe = (width, saved) => [
    [{ type: "heatmap", z: matrix, zmin: 0, zmax: 9, colorscale: [[0, "#ffffff"], [0.5, "#56a0cf"], [1, "#03294a"]], showscale: false, hoverinfo: "skip" }],
    {
      ...(saved && { height: 760 }),
      xaxis: { showticklabels: false, ticks: "", showgrid: false, constrain: "domain" },
      yaxis: {
        autorange: "reversed", scaleanchor: "x", constrain: "domain", constraintoward: "top", showgrid: false, ticks: "", tickfont: { size: 11 },
        tickvals: named.map((block) => (block.start + block.end) / 2),
        ticktext: named.map(({ part }) => `${plain(cut(part.name, saved ? Infinity : width < NARROW ? 12 : 20))} `),
      },
      shapes: blocks.map(({ start, end }) => ({ type: "rect", x0: start, x1: end, y0: start, y1: end, line: { color: RED, width: 1 } })),
    },
  ];
  const key = "How alike the items are, ordered by subdomain: darker is more alike. Clear subdomains fill the squares on the " +
    "diagonal, with little outside them." + (scale < 1 ? ` A row stands for about ${counted(Math.round(1 / scale), "item")}.` : "");
  return panel("Affinity matrix", key, figure(`${pairName(where)}: affinity matrix`, innerWidth < NARROW ? 300 : 480, describe, { key }));
}

function reliability({ where }, bins) {
  const column = (key) => bins.map((bin) => bin[key]);
  const axis = (words) => ({ title: words, tickformat: ".0%", range: [0, 1] });
  const describe = () => [
    [
      band(column("confidence"), column("noise_low"), column("noise_high"), "a calibrated model"),
      dots({
        mode: "lines+markers", name: "this model", x: column("confidence"), y: column("accuracy"), line: { color: BLUE },
        text: bins.map((bin) => `${percent(bin.accuracy)} of ${counted(bin.items, "item")}`),
      }),
    ],
    { showlegend: true, xaxis: axis("confidence"), yaxis: axis("accuracy") },
  ];
  return el("div.columns", figure(`${pairName(where)}: accuracy against confidence`, 320, describe), el("div"));
}
