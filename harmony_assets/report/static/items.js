// An area's items, and one item.

const CONFIDENCE = "Confidence is the probability that the model gives a choice, among the item's choices.";

// The spot, group or subdomain that a link names, with its items' positions in the pair. It may be `of` another model.
async function areaOf(pair, where) {
  if (where.spot == null && where.s == null) return null;
  const owner = where.of ? await loadPair(where.of, where.b) : pair;
  const role = where.by in owner.results ? where.by : "main";
  const spot = spotsOf(owner.result).find((one) => String(one.number) === where.spot);
  const part = owner.results[role].subdomains.find((one) => String(one.number) === where.s);
  if (!(spot ?? part)) throw new Absent(`${pairName(owner.where)} has no such ${where.spot == null ? "area" : "spot"}.`);
  const own = spot ? owner.spot_members[spot.number] : membersOf(await loadDivision(owner, role))[part.number];
  const positions = await positionsIn(owner, pair);
  return { ...(spot ?? part), spot, members: own.map((at) => positions[at]).filter((at) => at != null), borrowed: owner !== pair };
}

async function itemsView(where) {
  const pair = await loadPair(where.m, where.b);
  const [area, all] = await Promise.all([areaOf(pair, where), loadItems(pair)]);
  const inside = new Set(area?.members);
  const items = all.filter((item) => !area || inside.has(item.position));
  return [
    crumbs(pairCrumb(pair)),
    title(area?.name ?? `Items of ${titleOf(where.b)}`),
    area && areaLead(pair, area, where),
    area?.keywords.length > 0 && note(`Its most telling words: ${area.keywords.join(", ")}.`),
    sampleNotice(items.length, area ? inside.size : pair.result.n, pair),
    pair.confidence && note(CONFIDENCE, pickNote(pair.result)),
    searchable(sorted(items, (item) => 1000 * item.right - (item.confidence ?? 0)), where, {
      kinds: [
        ["", "all items"], ["wrong", "wrong answers", (item) => !item.right], ["right", "right answers", (item) => item.right],
        ...(items.some(unread) ? [["unread", "cut off, or no answer read", unread]] : []),
      ],
      row: (item, state) => itemRow(item, { ...where, ...state }),
      status: (found) => `${counted(found.length, "item")}, ${count(found.filter((item) => !item.right).length)} wrong.` +
        (pair.confidence ? " The model's surest mistakes come first." : ""),
    }),
  ];
}

function areaLead({ result, scores }, area, where) {
  if (area.spot && !area.borrowed) return spotLead(result, area.spot);
  const sure = area.borrowed ? "" : ` (95% interval ${span(area.interval, whole)})`;
  return el(
    "p.lead", area.weak && !area.borrowed && [mark("weak", result.verdict === "uneven" ? "weak" : "may be weak"), ": "],
    area.members.length ? `${whole(mean(area.members.map((at) => scores[at])))} on ${counted(area.members.length, "item")}${sure}, against ${whole(result.mean)} overall.`
      : `${where.m} was scored on none of its items.`,
    area.borrowed && ` This is a ${area.spot ? "weak spot" : "subdomain"} of ${where.of}.`,
  );
}

const pickNote = ({ accuracy_metric: metric }) =>
  metric !== "acc" && ` ${metric} corrects for a choice's length or prior, so its answer may not be the likeliest one.`;

function sampleNotice(shown, size, { result, where }) {
  return [
    result.private ? el("p.notice", "This benchmark is private, so the report has only its items' scores.")
      : !index.about.text && el("p.notice", "This report was made without the items' text."),
    shown < size && el("div.notice", command(
      `This report shows ${count(shown)} of these ${count(size)} items: a random sample, with failures added until every ` +
        `subdomain has ${index.about.failures}, and the spots' typical failures. Its statistics count every item. A report of this pair alone holds more:`,
      `harmony report -m ${quoted(where.m)} -b ${quoted(where.b)}`,
    )),
  ];
}

// Users' text, in which a search marks its hits.
const text = (words) => el("span.text", words);
const unread = (item) => !item.right && (item.cutOff || noChoice(item, item) || unanswered(item, item));
const unanswered = (item, answer) => !answer.right && answer.pick == null && answer.parsed == null && !answer.rationale &&
  (answer.response != null || (answer.noPick && item.key != null && index.about.text));
const noChoice = (item, answer) => !answer.right && item.key != null && answer.noPick && answer.parsed != null;

// `from` is the list's own link, which the item's breadcrumb leads back to.
function itemRow(item, from) {
  const wrote = item.response && item.response !== item.parsed && (item.pick == null || item.response !== letter(item.pick));
  return el(
    "li",
    el("div", el("small", "Item ", text(item.id)), link(text(itemName(item)), "item", { ...from, i: item.id })),
    el("div", el("small", "The model's answer"), answerLine(item), wrote && el("small", "It wrote: ", text(cutMiddle(item.response, 180)))),
    el(
      "div",
      (keyLine(item) || !item.rationale) && [el("small", "The right answer"), keyLine(item) || "–"],
      item.rationale && [el("small", "The judge's rationale"), text(cutMiddle(item.rationale, 240))],
    ),
  );
}

// The preamble that items share is shortened, and not what tells them apart.
function itemName({ id, question, preamble, passage }) {
  const signs = [...question];
  const words = preamble ? `${signs.slice(0, 30).join("").replace(/\s+\S*$/, "")}… ${signs.slice(preamble).join("")}` : question || passage;
  return cutMiddle(words.replace(/\s+/g, " "), 480) || `Item ${id}`;
}

const sureness = (value) => value != null && el("small", ` confidence ${value === 0 ? "under 1" : value === 100 ? "over 99" : value}%`);
const choiceText = (item, at) => letter(at) + (item.choices[at] == null ? "" : `. ${cut(item.choices[at], 200)}`);

// The answer that was read, or why there is none.
function answerLine(item, answer = item) {
  const read = answer.pick != null ? choiceText(item, answer.pick) : cutMiddle(answer.parsed ?? "", 200);
  const words = answer.tied ? "a tie between choices"
    : noChoice(item, answer) ? ["“", text(read), "”, which is none of the choices"]
    : read ? text(read) : unanswered(item, answer) && "no answer could be read";
  const partly = !Number.isInteger(answer.score) && el("small", ` score ${whole(answer.score)}`);
  return [mark(answer.right ? "right" : "wrong"), words && [": ", words], answer.cutOff && el("small", " cut off before its end"), sureness(answer.confidence), partly];
}

const keyLine = (item) =>
  item.key == null ? item.accepted.length > 0 && text(cut(item.accepted.join("; "), 200)) : [text(choiceText(item, item.key)), sureness(item.keyConfidence)];

async function itemView(where) {
  const pair = await loadPair(where.m, where.b);
  need(where.i);
  const item = (await loadItems(pair)).find((one) => one.id === where.i);
  if (!item) throw new Absent(`This report does not show item ${where.i} of ${titleOf(where.b)}.`);
  const choices = item.choices.map((words, at) => el(
    "li", `${letter(at)}. ${words}`,
    at === item.key && mark("right", "the right answer"),
    at === item.pick && mark(item.right ? "right" : "wrong", "the model's answer"),
  ));
  const quote = (heading, words) => words && [el("h3", heading), el("blockquote", words)];
  const division = await loadDivision(pair, "main");
  const part = pair.groups_role !== "main" && pair.result.subdomains.find((one) => one.number === division.labels?.[item.position]);
  return [
    await itemCrumbs(pair, where),
    title(`Item ${item.id}`),
    sampleNotice(1, 1, pair),
    item.passage && el("blockquote", item.passage),
    item.question && el("blockquote.lead", item.question),
    choices.length > 0 && el("ol.choices", choices),
    facts([
      [item.response == null ? "The model's answer" : "The answer read", answerLine(item)],
      keyLine(item) && ["The right answer", keyLine(item)],
      item.group && ["Group", item.group],
      part && ["Subdomain", link(part.name, "items", { ...pair.where, by: "main", s: part.number })],
    ]),
    item.confidence != null && note(CONFIDENCE, pickNote(pair.result)),
    quote("Its reasoning", item.reasoning),
    item.response != null && quote("Its response", item.response || (item.reasoning ? "None: the reasoning was all that it wrote." : "It is empty.")),
    quote("The judge's rationale", item.rationale),
    await everyAnswer(pair, item),
  ];
}

const pairCrumb = ({ where }) => opensOn !== "pair" && link(pairName(where), "pair", where);

// They lead back to the list that the item was opened from: an area's, or a comparison's.
async function itemCrumbs(pair, { i, ...list }) {
  if (list.from) return crumbs(link(`${list.to} against ${list.from}`, "compare", { ...list, m: null, b: list.on, on: null }));
  return crumbs(pairCrumb(pair), link((await areaOf(pair, list))?.name ?? "Items", "items", list));
}

async function everyAnswer(pair, item) {
  const found = await Promise.all(bestFirst.filter((model) => cellOf(model, pair.where.b)).map(async (model) => {
    const other = await loadPair(model, pair.where.b);
    const position = (await positionsIn(pair, other))[item.position];
    const { positions, id } = await piece(`items-${other.item_set}`);
    return position != null && { model, i: id[positions.indexOf(position)], answer: (await loadAnswers(other))(position) };
  }));
  const answers = found.filter(Boolean);
  return answers.length > 1 && section(
    "Every model's answer",
    `${count(answers.filter(({ answer }) => answer.right).length)} of ${answers.length} get it right.`,
    table("Every model's answer", ["Model", "Answer"], answers.map(({ model, i, answer }) => [
      i == null ? model : link(model, "item", { m: model, b: pair.where.b, i }), el("span", answerLine(item, answer)),
    ])),
  );
}
