// Figures, drawn by Plotly. The colours are Okabe and Ito's, which colour-blind readers can tell apart.

const [BLUE, RED, GREY, INK, BAND] = ["#0072b2", "#d55e00", "#7d8996", "#1b2129", "rgba(125,137,150,0.22)"];
const COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED, "#333333"];
const SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross", "x", "triangle-down", "star"];
const styleOf = (at) => ({ color: COLOURS[at % 7], symbol: SYMBOLS[(at + Math.floor(at / 56)) % 8] });
const NARROW = 560;

// Plotly reads some HTML in its labels.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const lines = (...texts) => texts.filter(Boolean).map((text) => plain(cut(text, 70))).join("<br>");

// The copy beside each checkpoint in MLflow comes without Plotly.
const hasPlotly = document.getElementById("plotly") != null;
let library;
const plotly = () =>
  (library ??= inflate("plotly").then((code) => {
    document.head.append(el("script", code));
    return window.Plotly;
  }));

// `describe` gives the traces and the layout for a width. `opened` is given a clicked point's `customdata`.
function figure(name, height, describe, opened) {
  if (!hasPlotly) return note("This small copy leaves the figure out. To see it: ", el("code", index.about.command));
  const plot = el("div.plot", { role: "img", "aria-label": name, "aria-busy": "true", style: { height: `${height}px` } });
  let drawnAt;
  async function draw() {
    const Plotly = await plotly();
    if (drawnAt && !plot.isConnected) return watcher.disconnect(), Plotly.purge(plot);
    const width = plot.clientWidth;
    if (!width || width === drawnAt) return;
    const [first, [traces, layout]] = [!drawnAt, describe((drawnAt = width))];
    await Plotly.react(plot, traces, themed(layout, width, height), { displayModeBar: false });
    if (first && opened) plot.on("plotly_click", ({ points: [one] }) => one.customdata != null && opened(one.customdata));
    plot.setAttribute("aria-busy", "false");
  }
  const watcher = new ResizeObserver(draw);
  watcher.observe(plot);
  async function save(format) {
    await draw();
    download(`${cut(name, 100)}.${format}`, await Plotly.toImage(plot, { format, width: drawnAt, height, scale: format === "png" ? 3 : 1 }));
  }
  const button = (format) =>
    el("button", { "aria-label": `Save as ${format.toUpperCase()}: ${name}`, onclick: () => save(format) }, format.toUpperCase());
  return el("figure", plot, el("figcaption", "Save as", button("svg"), button("png")));
}

function themed(layout, width, height) {
  const axis = (own = {}) => ({
    gridcolor: "#eceff2", zeroline: false, automargin: true, fixedrange: true,
    ...own,
    title: own.title && { text: plain(own.title), standoff: 8 },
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

// Rows of {label, value, low, high, colour, symbol, hover, where}, top down, and upright `rules` of {value, words, dash}.
// A row's `beside` is a second share, which the legend calls `besideName`.
function forest(name, rows, { xaxis, rules = [], opened, shorten = cut, besideName }) {
  const placed = rows.map((row, y) => ({ colour: BLUE, ...row, y })).filter((row) => row.value != null);
  if (!hasPlotly) return plainForest(name, placed, xaxis, rules);
  const compared = placed.filter((row) => row.beside != null);
  const legend = compared.length ? 24 : 0;
  const besides = dots({
    name: besideName, x: compared.map((row) => row.beside), y: compared.map((row) => row.y), marker: { color: INK, size: 9, symbol: "circle-open" },
    text: compared.map((row) => lines(row.label, `${besideName}: ${percent(row.beside, 0)}`)),
  });
  const describe = (width) => [
    distinct(placed.map((row) => row.colour)).map((colour) => {
      const own = placed.filter((row) => row.colour === colour);
      return dots({
        x: own.map((row) => row.value), y: own.map((row) => row.y), error_x: bars(own, colour), showlegend: false,
        marker: { color: colour, size: 10, symbol: own.map((row) => row.symbol ?? "circle") },
        text: own.map((row) => lines(row.label, row.hover)), customdata: own.map((row) => row.where),
      });
    }).concat(legend ? [besides] : []),
    {
      xaxis,
      ...(legend && { showlegend: true, legend: { xref: "container", yref: "container", x: 1, y: 0, xanchor: "right", yanchor: "bottom", orientation: "h", itemclick: false, itemdoubleclick: false } }),
      yaxis: {
        range: [rows.length - 0.4, -0.6], tickvals: rows.map((_, y) => y), tickfont: { size: width < NARROW ? 11 : 12.5 },
        ticktext: rows.map((row) => `${plain(shorten(row.label, width < NARROW ? 19 : Math.min(62, width / 19)) + (row.suffix ?? ""))} `),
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
  return figure(name, 60 + legend + 16 * rules.length + 24 * rows.length, describe, opened);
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
    el("div.bars", { role: "img", "aria-label": name }, rows.map((row) => [el("span", cut(row.label, 50) + (row.suffix ?? "")), bar(row), el("span", percent(row.value, 0))])),
    el("figcaption", [title, ...rules.map(({ words, dash }) => `${dash === "dot" ? "dotted" : "solid"} line: ${words}`)].join("; ")),
  );
}

// Series of {name, x, y, hover, where}. Each has its own colour and symbol.
function curves(name, series, layout, opened) {
  const traces = (width) => series.map((one, at) => dots({
    mode: "lines+markers", name: plain(cut(one.name, width < NARROW ? 16 : 28)), x: one.x, y: one.y,
    marker: { ...styleOf(at), size: 7 }, line: { color: styleOf(at).color, width: 1.5 },
    text: one.y.map((_, point) => lines(one.name, ...one.hover[point])), customdata: one.where,
  }));
  const height = 330 + (series.length > 1 ? 20 * Math.ceil(series.length / 3) : 0);
  return figure(name, height, (width) => [traces(width), { showlegend: series.length > 1, ...layout }], opened);
}
