// Where the report came from, and its cards.

function provenanceView() {
  const { about } = index;
  const models = [...index.models].sort((one, other) => byName(one.name, other.name));
  const benchmarks = index.benchmarks.map((name) => {
    const own = index.pairs.filter((cell) => cell.benchmark === name);
    const all = (value) => el("span", distinct(own.map(value)).join(", "));
    const dates = own.map((cell) => cell.scored_at.slice(0, 10)).sort();
    return [titleOf(name), el("code", name), all((cell) => count(cell.n)), all((cell) => cell.item_set), all((cell) => cell.protocol), el("span", distinct([dates[0], dates.at(-1)]).join(" to "))];
  });
  return [
    title("Provenance"),
    facts([
      ["Made", `${about.made_at}, by Harmony ${about.version}`],
      ["Results", count(index.pairs.length)],
      ["Items shown", `${count(about.shown)} of ${count(about.items)}${about.text ? "" : ", without their text"}. The statistics count every item.`],
    ]),
    command("To make this report again:", about.command),
    note("Each result's settings, and the command that scores it again, are at the end of its own view."),
    section("Checkpoints", "A checkpoint's id is a hash that changes with its weights.", table(
      "Checkpoints", ["Model", "Checkpoint", "Weights", "Parameters", "Step"],
      models.map((model) => [model.name, el("code", model.checkpoint), el("span", model.source ?? "not known: imported"), count(model.parameters), count(model.step)]),
    )),
    section("Benchmarks", "A data version is a hash of the items and their answers.", table(
      "Benchmarks", ["Benchmark", "Name in commands", "Items", "Data version", "Protocol", "Scored"], benchmarks,
    )),
  ];
}

async function cardsView(where) {
  const cards = Object.entries(await piece("cards")).flatMap(([kind, own]) =>
    own.map(([name, text]) => ({ key: `${kind}:${name}`, words: `${kind === "model" ? "Model" : "Benchmark"}: ${kind === "model" ? name : titleOf(name)}`, name, text })));
  const card = cards.find((one) => one.key === where.card) ?? cards[0];
  const save = () => download(`${card.name}.md`, `data:text/markdown;charset=utf-8,${encodeURIComponent(card.text)}`);
  return [
    title("Cards"),
    note("Results in Markdown, to paste into a model's card or a benchmark's."),
    el(
      "div.controls",
      menu("Card", cards.map((one) => [one.key, one.words]), card.key, (key) => ({ card: key })),
      el("button", { onclick: save }, "Save as Markdown"),
    ),
    el("pre", card.text),
  ];
}
