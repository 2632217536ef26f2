// Figures, drawn by Plotly. The colours are Okabe and Ito's, which colour-blind readers can tell apart.

const [BLUE, RED, GREY, INK, BAND] = ["#0072b2", "#d55e00", "#7d8996", "#1b2129", "rgba(125,137,150,0.22)"];
const COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED, "#333333"];
const SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross", "x", "triangle-down", "star"];
const styleOf = (at) => ({ color: COLOURS[at % 7], symbol: SYMBOLS[(at + Math.floor(at / 56)) % 8] });
const [NARROW, SAVED] = [560, 1280];
const BELOW = { xref: "container", yref: "container", x: 1, y: 0, xanchor: "right", yanchor: "bottom", orientation: "h", itemclick: false, itemdoubleclick: false };

// Plotly reads some HTML in its labels, and TeX between dollars.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("$", "&#36;");
const lines = (...texts) => texts.filter(Boolean).map((text) => plain(cut(text, 70))).join("<br>");

// The copy beside each checkpoint in MLflow comes without Plotly.
const hasPlotly = document.getElementById("plotly") != null;
let library;
const plotly = () =>
  (library ??= inflate("plotly").then((code) => {
    document.head.append(el("script", code));
    return window.Plotly;
  }));

const wrapped = (text, most) => (text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? [""]).map(plain);
const smallCopy = () => note("This small copy leaves the figure out. To see it: ", el("code", index.about.command));

// `describe` gives the traces and the layout for a width, and is told when they are for a file, where nothing is
// shortened. `key` says how to read the figure there. `opened` is given a clicked point's `customdata`.
function figure(name, height, describe, { key, opened } = {}) {
  if (!hasPlotly) return smallCopy();
  const plot = el("div.plot", { role: "img", "aria-label": name, "aria-busy": "true", style: { height: `${height}px` } });
  let drawnAt;
  async function draw() {
    const Plotly = await plotly();
    const width = plot.clientWidth;
    if (!width || width === drawnAt) return;
    const [first, [traces, layout]] = [!drawnAt, describe((drawnAt = width), false)];
    await Plotly.react(plot, traces, themed(layout, width, height), { displayModeBar: false });
    if (first && opened) plot.on("plotly_click", ({ points: [one] }) => one.customdata != null && opened(one.customdata));
    plot.setAttribute("aria-busy", "false");
  }
  new ResizeObserver(draw).observe(plot);
  return el("figure", plot, saving(name, key, () => describe(SAVED, true), Math.max(height, 320)));
}

// The buttons that save a figure, under its title and its key, so that it can stand alone on a slide.
function saving(name, key, describe, height) {
  async function save(format) {
    const [data, own] = describe();
    const width = own.width ?? SAVED;
    const [heading, lines] = [wrapped(name, Math.floor(width / 11)), key ? wrapped(key, Math.floor(width / 7)) : []];
    const room = 24 + 24 * heading.length + 18 * lines.length;
    const layout = themed({ ...own, legend: BELOW }, width, 0);
    layout.height = room + (own.height ?? height) + (own.showlegend ? 30 : 0);
    layout.margin = { ...layout.margin, t: layout.margin.t + room };
    const above = (texts, size, down) => ({
      text: texts.join("<br>"), font: { size }, align: "left", showarrow: false,
      xref: "paper", x: 1, xanchor: "right", yref: "paper", y: 1, yanchor: "top", yshift: layout.margin.t - down, xshift: layout.margin.r - 8, width: width - 24,
    });
    layout.annotations = [...(own.annotations ?? []), above(heading, 18, 10), ...(key ? [above(lines, 12.5, 14 + 24 * heading.length)] : [])];
    const size = { width, height: layout.height, scale: format === "png" ? 2 : 1 };
    download(`${cut(name, 100)}.${format}`, await (await plotly()).toImage({ data, layout }, { format, ...size }));
  }
  const button = (format) =>
    el("button", { "aria-label": `Save as ${format.toUpperCase()}: ${name}`, onclick: () => save(format) }, format.toUpperCase());
  return hasPlotly && el("figcaption", "Save as", button("svg"), button("png"));
}

function themed(layout, width, height) {
  const axis = (own = {}) => ({
    gridcolor: "#eceff2", zeroline: false, automargin: true, fixedrange: true,
    ...own,
    title: own.title && { text: plain(own.title), standoff: 8, font: { size: width < NARROW ? 11 : 13 } },
  });
  return {
    width, height, showlegend: false, hovermode: "closest", dragmode: false,
    font: { family: "system-ui, Helvetica, Arial, sans-serif", size: 12.5, color: INK },
    margin: { l: 8, r: 16, t: 24, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    hoverlabel: { align: "left" },
    ...layout,
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
}

const dots = (more) => ({ type: "scatter", mode: "markers", hoverinfo: "text", cliponaxis: false, ...more });

function bars(rows, colour) {
  const reach = (end) => rows.map((row) => (row[end] == null ? 0 : Math.abs(row[end] - row.value)));
  return { type: "data", symmetric: false, array: reach("high"), arrayminus: reach("low"), color: colour, width: 0, thickness: 1.5 };
}

// A band between two curves.
const band = (x, low, high, name) => ({
  type: "scatter", mode: "lines", fill: "toself", fillcolor: BAND, line: { width: 0 }, hoverinfo: "skip", name,
  x: [...x, ...[...x].reverse()], y: [...low, ...[...high].reverse()],
});

// Rows of {label, value, low, high, kind, colour, symbol, hover, where}, top down, and upright `rules` of {value, words,
// dash}. The legend has each `kind`. A row's `beside` is a second share, which the legend calls `besideName`.
function forest(name, rows, { xaxis, rules = [], opened, besideName, key }) {
  const placed = rows.map((row, y) => ({ colour: BLUE, ...row, y })).filter((row) => row.value != null);
  if (!hasPlotly) return plainForest(name, placed, xaxis, rules);
  const compared = placed.filter((row) => row.beside != null);
  const kinds = distinct(placed.map((row) => row.kind));
  const legend = compared.length || kinds.some(Boolean) ? (innerWidth < NARROW ? 48 : 24) : 0;
  const besides = dots({
    name: besideName, x: compared.map((row) => row.beside), y: compared.map((row) => row.y), marker: { color: INK, size: 9, symbol: "circle-open" },
    text: compared.map((row) => lines(row.label, `${besideName}: ${whole(row.beside)}`)),
  });
  const label = (row, width, saved) => saved ? wrapped(row.label + (row.suffix ?? ""), 70).join(" <br>")
    : plain(cutMiddle(row.label, width < NARROW ? 19 : Math.min(62, Math.floor(width / 19))) + (row.suffix ?? ""));
  const describe = (width, saved) => [
    kinds.map((kind) => {
      const own = placed.filter((row) => row.kind === kind);
      return dots({
        x: own.map((row) => row.value), y: own.map((row) => row.y), error_x: bars(own, own[0].colour), name: kind, showlegend: Boolean(kind),
        marker: { color: own[0].colour, size: 10, symbol: own[0].symbol ?? "circle" },
        text: own.map((row) => lines(row.label, row.hover)), customdata: own.map((row) => row.where),
      });
    }).concat(compared.length ? [besides] : []),
    {
      xaxis,
      ...(saved && { height: 110 + rows.length * (12 + 16 * Math.max(...rows.map((row) => label(row, width, true).split("<br>").length))) }),
      ...(legend && { showlegend: true, legend: BELOW }),
      yaxis: {
        range: [rows.length - 0.4, -0.6], tickvals: rows.map((_, y) => y), tickfont: { size: width < NARROW ? 11 : 12.5 },
        ticktext: rows.map((row) => `${label(row, width, saved)} `),
      },
      margin: { l: 8, r: 24, t: 8 + 16 * rules.length, b: 8 },
      shapes: rules.map(({ value, dash }) => ({
        type: "line", x0: value, x1: value, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: INK, width: 1, dash },
      })),
      annotations: rules.map(({ value, words }, at) => ({
        x: value, yref: "paper", y: 1, yanchor: "bottom", yshift: 15 * at, text: plain(words), showarrow: false,
        ...(xaxis.range && value > 0.2 * xaxis.range[0] + 0.8 * xaxis.range[1] && { xanchor: "right", xshift: 20 }),
      })),
    },
  ];
  return figure(name, 60 + legend + 16 * rules.length + 24 * rows.length, describe, { key, opened });
}

// The same for shares, as bars of plain elements.
function plainForest(name, rows, { title, range: [low, high] = [0, 1] }, rules) {
  const place = (value) => percent((value - low) / (high - low));
  const bar = (row) => el(
    "span",
    rules.map(({ value, dash }) => el("u", { style: { left: place(value), borderLeftStyle: dash === "dot" ? "dotted" : "solid" } })),
    el("i", { style: { left: place(row.low), width: place(low + row.high - row.low), background: row.colour } }),
    el("b", { style: { left: place(row.value), background: row.colour } }),
  );
  return el(
    "figure",
    el("div.bars", { role: "img", "aria-label": name }, rows.map((row) => [el("span", cut(row.label, 50) + (row.suffix ?? "")), bar(row), el("span", whole(row.value))])),
    el("figcaption", [title, ...rules.map(({ words, dash }) => `${dash === "dot" ? "dotted" : "solid"} line: ${words}`)].join("; ")),
  );
}

// Series of {name, x, y, hover, where, style}. Each has its own colour and symbol, unless its style is "faint": those
// are grey and share an entry in the legend. The style "bold" is for the whole.
function curves(name, series, layout, { faintName, ...more } = {}) {
  const [named, faint] = [series.filter((one) => one.style !== "faint"), series.filter((one) => one.style === "faint")];
  const coloured = named.filter((one) => !one.style);
  const traces = (width, saved) => [...faint, ...named].map((one) => {
    const marker = { faint: { color: "#c5ccd4", size: 3 }, bold: { color: INK, size: 8 } }[one.style] ?? { ...styleOf(coloured.indexOf(one)), size: 7 };
    const words = one.style === "faint" ? faintName : one.name;
    return dots({
      mode: "lines+markers", name: plain(saved ? words : cut(words, width < NARROW ? 20 : 34)), x: one.x, y: one.y,
      showlegend: one.style !== "faint" || one === faint[0], marker, line: { color: marker.color, width: { faint: 1, bold: 3 }[one.style] ?? 1.8 },
      text: one.y.map((_, point) => lines(one.name, ...one.hover[point])), customdata: one.where,
    });
  });
  const height = 290 + (series.length > 1 ? 20 * Math.ceil(named.length / (innerWidth < NARROW ? 2 : 3)) : 0);
  const describe = (width, saved) => [traces(width, saved), { showlegend: saved || series.length > 1, ...(saved && { height: height + 200 }), ...layout }];
  return figure(name, height, describe, more);
}
