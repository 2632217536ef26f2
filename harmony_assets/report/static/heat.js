// Heat maps: a row for each model. They never scroll: columns that do not fit go to a further table below.

const SHADES = [[-0.4, "#e8803a"], [-0.2, "#f5b384"], [-0.1, "#fad8bd"], [-0.05, "#fdeee2"], [0.05, "#f5f7f9"], [0.1, "#e3f0f8"], [Infinity, "#c3dff1"]];
const shadeOf = (gap) => SHADES.find(([most]) => gap <= most)[1];
const AREA_KINDS = {
  "groups": ["group", "The groups came with the data."],
  "weak spots": ["weak spot", "A weak spot is a kind of item on which at least one of the models is weak."],
  "subdomains": ["subdomain", "A subdomain is a set of alike items."],
};

// `lead` are the columns that every table repeats, and `columns` the others: {head, cell(model)}. With `more`, which
// gives its words, all tables but the first are folded away.
function banded(name, models, lead, columns, { narrowest, more }) {
  const body = el("div.bands");
  let drawn;
  function draw(width) {
    const [names, fitting] = width < NARROW ? [104, 34] : [250, narrowest];
    const most = Math.max(Math.floor((width - names - 44 * lead.length) / fitting), 1);
    if (!width || most === drawn) return;
    const size = more ? most : Math.ceil(columns.length / Math.ceil(columns.length / most));
    const [first, ...rest] = columns.flatMap((_, at) => (at % size ? [] : [columns.slice(at, at + size)])).map((own) => el(
      "table.heat", { "aria-label": name, style: { maxWidth: `${names + 60 * lead.length + 130 * own.length}px` } },
      el("thead", el("tr", el("td"), lead.map(({ head }) => el("th.lead-in", { scope: "col" }, el("span", head))), own.map(({ head }) => el("th", { scope: "col" }, el("span", head))))),
      el("tbody", models.map((model) => el("tr", el("th", { scope: "row" }, breakable(model)), [...lead, ...own].map(({ cell }) => el("td", cell(model)))))),
    ));
    fill(body, first, more && rest.length ? folded(more(columns.length - size), rest) : rest);
    drawn = most;
  }
  const { clientWidth } = document.querySelector("main");
  draw(clientWidth - (clientWidth <= 640 ? 24 : 40));
  new ResizeObserver(() => requestAnimationFrame(() => draw(body.clientWidth))).observe(body);
  return body;
}

async function heatMap(where) {
  if (!index.mapped.length) return null;
  const named = index.headlines.find((one) => one.question === "weak" && index.mapped.includes(one.where.b))?.where.b;
  const fullest = sorted(index.mapped, (b) => -modelNames.filter((model) => cellOf(model, b)).length)[0];
  const benchmark = index.mapped.includes(where.b) ? where.b : named ?? fullest;
  const { maps } = await loadBenchmark(benchmark);
  const map = maps.find((one) => one.kind === where.by) ?? maps[0];
  const [noun, meaning] = AREA_KINDS[map.kind];
  const name = `${titleOf(benchmark)}: ${map.score_name} by ${noun}`;
  const changed = (key) => (value) => ({ ...whereabouts()[1], at: null, [key]: value });
  const lead = [
    { head: "All items", cell: (m) => el("a.all", { href: address("pair", { m, b: benchmark }) }, whole(map.overall[map.models.indexOf(m)])) },
    { head: "H", cell: (m) => hValue(cellOf(m, benchmark).harmony) },
  ];
  const roles = new Map(map.kind === "groups" ? await groupPlaces(map) : []);
  const columns = map.areas.map((area) => ({
    head: [breakable(area.name), el("small", ` ${count(area.size)}`)],
    cell(m) {
      const at = map.models.indexOf(m);
      const [score, weak] = [area.scores[at], area.weak[at]];
      if (score == null) return "–";
      const of = area.owner === m ? null : area.owner;
      const place = map.kind === "groups" ? roles.get(m)(area) : map.kind === "subdomains" ? { of, by: "main", s: area.number } : { of, spot: area.number };
      const said = `${m}: ${whole(score)} on ${area.name}${weak ? ", confirmed weak" : ""}`;
      return el(
        weak ? "a.weak" : "a", { href: address("items", { m, b: benchmark, ...place }), title: said, "aria-label": said, style: { background: shadeOf(score - map.overall[at]) } },
        weak && el("i", "▼"), whole(score),
      );
    },
  }));
  const unalike = map.unlike.length > 0 && `Not scored as the others were, so not comparable: ${map.unlike.join(", ")}.`;
  const colours = `Orange is below that model's own average, and blue above it. ▼ is confirmed to be weak; other gaps may be luck. ${index.harmony_means}`;
  return el(
    "section.picture",
    el("div.heading", el("h2", name), el(
      "div.controls",
      index.mapped.length > 1 && menu("Benchmark", index.mapped.map((b) => [b, titleOf(b)]), benchmark, changed("b")),
      maps.length > 1 && menu("Areas", maps.map(({ kind }) => [kind, kind]), map.kind, changed("by")),
    )),
    note(colours),
    unalike && el("p.notice", unalike),
    el(
      "figure",
      banded(name, map.models, lead, columns, { narrowest: 78, more: (hidden) => `${counted(hidden, `more ${noun}`)}` }),
      saving(name + (map.areas.length > SLIDE ? `, the ${SLIDE} weakest of ${map.areas.length}` : ""), [colours, unalike].filter(Boolean).join(" "), () => heatFigure(map)),
    ),
    note(`${meaning} Under each name is its number of items, and the weakest come first. A cell opens its items.`),
  );
}

// By model, where a group's items are: models with other items may number the groups differently.
const groupPlaces = (map) => Promise.all(map.models.map(async (model) => {
  const pair = await loadPair(model, map.benchmark);
  const parts = pair.results[pair.groups_role]?.subdomains ?? [];
  const place = (area) => ({ by: pair.groups_role, s: pair.result.private ? area.number : parts.find((part) => part.name === area.name).number });
  return [model, place];
}));

const SLIDE = 12; // areas

function heatFigure(map) {
  const areas = map.areas.slice(0, SLIDE);
  const heads = ["All items", "H", ...areas.map((area) => `${area.name.replaceAll("_", " ")} (${count(area.size)})`)].map((head) => wrapped(head, 13));
  const names = map.models.map((model) => wrapped(model, 48));
  const cell = (at, area) => (area.scores[at] == null ? "–" : (area.weak[at] ? "▼" : "") + whole(area.scores[at]));
  const shade = (at, area) => (area.scores[at] == null ? 4 : SHADES.findIndex(([most]) => area.scores[at] - map.overall[at] <= most));
  const axis = (labels, more) => ({ tickvals: labels.map((_, at) => at), ticktext: labels.map((parts) => parts.join("<br>")), showgrid: false, ticks: "", ...more });
  return [
    [{
      type: "heatmap", z: map.models.map((_, at) => [4, 4, ...areas.map((area) => shade(at, area))]), xgap: 2, ygap: 2, zmin: -0.5, zmax: 6.5,
      text: map.models.map((model, at) => [whole(map.overall[at]), hValue(cellOf(model, map.benchmark).harmony), ...areas.map((area) => cell(at, area))]),
      texttemplate: "%{text}", textfont: { size: 14, color: INK },
      colorscale: SHADES.flatMap(([, colour], at) => [[at / 7, colour], [(at + 1) / 7, colour]]),
      colorbar: {
        orientation: "h", y: 0, yanchor: "top", x: 1, xanchor: "right", len: 420, lenmode: "pixels", thickness: 10, outlinewidth: 0,
        tickvals: [0.5, 1.5, 2.5, 3.5, 4.5, 5.5], ticktext: SHADES.slice(0, -1).map(([most]) => points(most).slice(0, -2)),
        title: { text: "points from the model's own average", side: "bottom" },
      },
    }],
    {
      width: areas.length > 8 ? 1600 : SAVED, height: 110 + 17 * Math.max(...heads.map((head) => head.length)) + names.length * (18 + 16 * Math.max(...names.map((name) => name.length))),
      margin: { l: 8, r: 16, t: 10 + 17 * Math.max(...heads.map((head) => head.length)), b: 90 },
      xaxis: axis(heads, { side: "top", tickangle: 0, automargin: false }), yaxis: axis(names, { autorange: "reversed" }),
    },
  ];
}
