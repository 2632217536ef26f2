// Lists of items that can be searched. A search wants all its words; a phrase in quotes counts as one.

const PAGE = 50;
// What a keyboard types, and a typesetter or a phone puts in its place.
const ALIKE = ["'‘’ʼ", '"“”', "\\-‐‑–—−"];

function patternsOf(query) {
  const terms = [...query.normalize("NFC").matchAll(/["“”„]([^"“”]*)["“”]?|\S+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  const exactly = (sign) => {
    const alike = sign !== "\\" && ALIKE.find((signs) => signs.includes(sign));
    return alike ? `[${alike}]` : `\\u{${sign.codePointAt(0).toString(16)}}`;
  };
  const spelt = (word) => distinct([word, word.normalize("NFD")]).map((form) => [...form].map(exactly).join("")).join("|");
  return terms.filter(Boolean).map((term) => new RegExp(term.split(/\s+/).map((word) => `(?:${spelt(word)})`).join("\\s+"), "iu"));
}

// Marks the hits in a row. One that the row does not show is added to it, with the `text` around it.
function highlighted(row, patterns, text) {
  if (!patterns.length) return row;
  const texts = () => [...row.querySelectorAll(".text")];
  for (const pattern of patterns) {
    if (texts().some((node) => pattern.test(node.textContent))) continue;
    const { index: at, 0: hit } = text.match(pattern);
    const around = text.slice(Math.max(at - 60, 0), at + hit.length + 60).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
    row.firstChild.append(el("small.found", "…", el("span.text", around), "…"));
  }
  const any = new RegExp(`(${patterns.map((pattern) => pattern.source).join("|")})`, "iu");
  for (const node of texts()) fill(node, node.textContent.split(any).map((part, at) => (at % 2 ? el("mark", part) : part)));
  return row;
}

// `kinds` are the choices of Show: [value, words, test]. `row` is given an item and the state of the controls, which
// the view's link keeps.
function searchable(items, where, { kinds, row, status: statusOf }) {
  const state = { q: where.q, show: where.show };
  const texts = new Map(items.map((item) => [item, [
    item.id, item.group, item.passage, item.question, ...item.choices, ...item.accepted, item.reasoning, item.response, item.rationale,
  ].filter(Boolean).join(" · ")]));
  const [status, body] = [el("p.note", { role: "status" }), el("div")];
  function show(changes) {
    if (changes) remember(Object.assign(state, changes));
    const [patterns, [, , wanted = () => true] = []] = [patternsOf(state.q ?? ""), kinds.find(([value]) => value === state.show)];
    const found = items.filter((item) => wanted(item) && patterns.every((pattern) => pattern.test(texts.get(item))));
    fill(status, statusOf(found));
    fill(body, paged(found, (item) => highlighted(row(item, state), patterns, texts.get(item))));
  }
  show();
  const search = el("input", { type: "search", value: state.q, placeholder: 'words, or "a phrase"', oninput: (event) => show({ q: event.target.value }) });
  return [el("div.controls", el("label", "Search", search), choice("Show", kinds, state.show, (kind) => show({ show: kind }))), status, body];
}

function paged(items, row) {
  const list = el("ol.items", items.slice(0, PAGE).map(row));
  function more(event) {
    const added = items.slice(list.children.length, list.children.length + PAGE).map(row);
    list.append(...added);
    added[0].querySelector("a").focus();
    event.target.hidden = list.children.length === items.length;
  }
  return [list, items.length > PAGE && el("button", { onclick: more }, "Show more")];
}
