// Elements. A string only ever becomes a text node or an attribute's value, so no data is read as HTML.

function el(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (attributes?.constructor !== Object) [attributes, children] = [{}, [attributes, ...children]];
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(key, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

// Its parameters are in one order, so that a view has one address.
function address(view, where = {}) {
  const query = new URLSearchParams(Object.entries(where).filter(([, value]) => value != null && value !== ""));
  query.sort();
  return `#/${view}${query.toString() && `?${query}`}`;
}

// A sandboxed frame that was handed the page, as MLflow's preview is, may not change its own address.
const addressless = ["blob:", "about:"].includes(location.protocol);
let visited = "";

function whereabouts() {
  const [, view = "overview", query] = (addressless ? visited : location.hash).match(/^#\/(\w+)\??(.*)$/) ?? [];
  return [view, Object.fromEntries(new URLSearchParams(query))];
}

// The views that the reader has left, by address, as they left them.
const left = new Map();
let showing;

// A view is drawn anew, unless the reader goes `back` to it.
function visit(href, back = false) {
  if (!back) left.delete(href);
  if (addressless) visited = href;
  if (addressless || href === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = href;
}

// Changes some of the view's parameters in its link, without drawing it again.
function remember(changes) {
  const [view, where] = whereabouts();
  showing = address(view, { ...where, ...changes });
  if (addressless) visited = showing;
  else history.replaceState(null, "", showing);
}

const go = (view, where) => visit(address(view, where));
const link = (words, view, where) => el("a", { href: address(view, where) }, words);
const note = (...words) => el("p.note", ...words);
const title = (...words) => el("h1", { tabindex: -1 }, ...words);
const crumbs = (...links) => el("p.crumbs", [link("Overview", "overview"), ...links].filter(Boolean).map((one) => [one, " › "]));
const section = (heading, line, ...body) => el("section", el("h2", heading), line && note(line), body);
const folded = (summary, ...body) => el("details", el("summary", summary), body);
const bullets = (sentences) => el("ul", sentences.map((sentence) => el("li", sentence)));
const command = (words, line) => [el("p", words), el("pre", el("code", line))];
const facts = (rows) => el("dl", rows.filter(Boolean).map(([name, value]) => [el("dt", name), el("dd", {}, value)]));
// The part of a view that its link leads to, if `wanted`.
const goal = (wanted, ...body) => el(wanted ? "div.goal" : "div", { tabindex: -1 }, body);
// A name may break after its punctuation.
const breakable = (name) => name.split(/(?<=[_/])/).map((part, at) => [at > 0 && el("wbr"), part]);

// A column whose cells all start like numbers is set to the right. On a phone, a wide table's rows are stacked.
function table(name, headers, rows) {
  const numeric = (cell) => cell == null || (!(cell instanceof Node) && /^([-+−<]?[\d.]|–$)/.test(cell));
  const kinds = headers.map((_, at) => (at && rows.every((row) => numeric(row[at])) ? "figures" : "words"));
  const cell = (value, at) => (at ? el(`td.${kinds[at]}`, { "data-label": headers[at] }, value) : el("th", { scope: "row" }, value));
  const head = el("tr", headers.map((header, at) => el(`th.${kinds[at]}`, { scope: "col" }, header)));
  const body = el(headers.length > 2 ? "table.stacked" : "table", el("thead", head), el("tbody", rows.map((row) => el("tr", row.map(cell)))));
  return el("div.scroll", { tabindex: 0, role: "region", "aria-label": name }, body);
}

// The same from an object of columns, each a function of a row. A column with nothing to show is left out.
function tableOf(name, rows, columns) {
  const kept = Object.entries(columns).filter(([, cell]) => rows.some((row) => ![null, undefined, false, "–"].includes(cell(row))));
  return table(name, kept.map(([header]) => header), rows.map((row) => kept.map(([, cell]) => cell(row) ?? null)));
}

function choice(name, options, chosen, changed) {
  const listed = options.map(([value, words]) => el("option", { value, selected: value === chosen }, words));
  const onchange = (event) => changed(event.target.value);
  return el("label", name, el("select", { "aria-label": name, onchange }, listed));
}

// The same, for a choice that leads to another view. This one keeps its own, for the way back.
const menu = (name, options, chosen, placeOf) => {
  const control = choice(name, options, chosen, (value) => {
    control.lastChild.selectedIndex = Math.max(options.findIndex(([one]) => one === chosen), 0);
    go(whereabouts()[0], placeOf(value));
  });
  return control;
};

function download(name, href) {
  el("a", { href, download: name.replace(/[^\p{L}\p{N}._-]+/gu, "-").replace(/^[.-]+/, "") }).click();
}
