// Two checkpoints, item by item: what improved and what regressed.

const LEAST_IN_COMMON = 0.5; // of the baseline's items, as in comparisons/scorecards.py

// The baseline and the candidate, where the link does not name both: of those that can be compared on most
// benchmarks, a run's last two checkpoints or else the two best models.
function usualPair({ from, to }) {
  const latest = [...runs.values()].map((models) => models.slice(-2).map((model) => model.name));
  const others = bestFirst.flatMap((worse, at) => bestFirst.slice(0, at).map((better) => [worse, better]));
  const offered = from ? bestFirst.map((model) => [from, model]) : to ? bestFirst.map((model) => [model, to]) : [...latest, ...others];
  const worth = ([one, other]) => sum(index.benchmarks.map((b) => {
    const [first, second] = [cellOf(one, b), cellOf(other, b)];
    return first && second && !unlike(first, second) ? (first.item_set === second.item_set ? 1 : 0.001) : 0;
  }));
  const pairs = offered.filter(([one, other]) => one !== other);
  return pairs.find((pair) => latest.includes(pair) && worth(pair)) ?? sorted(pairs, (pair) => -worth(pair))[0];
}

async function compareAll(from, to, by) {
  const either = index.benchmarks.filter((name) => cellOf(from, name) || cellOf(to, name));
  const found = await Promise.all(either.map((name) => compared(from, to, name, by, either.length)));
  return [found.filter((one) => !one.problem), found.filter((one) => one.problem)];
}

async function compareView(where) {
  if (modelNames.length < 2) {
    return [title("Compare"), command("This report has one model. To compare it with another that is scored:", "harmony report -m MODEL -m OTHER")];
  }
  const absent = [where.from, where.to].find((model) => model && !modelNames.includes(model));
  if (absent) throw new Absent(`This report has no model called ${absent}.`);
  const [from, to] = where.from && where.to ? [where.from, where.to] : usualPair(where);
  const asked = { from, to, by: where.by, b: where.b };
  if (!(where.from && where.to)) remember({ from, to });
  const [made, problems] = await compareAll(from, to, where.by);
  const interest = (change) => ({ regressed: -2, improved: -1 })[change.verdict] - Math.abs(change.difference) || change.p;
  const telling = sorted(made, (one) => Math.min(...[one.overall, ...one.parts].map(interest)));
  const chosen = made.find((one) => one.benchmark === where.b) ?? telling[0];
  const models = modelNames.map((name) => [name, name]);
  const roles = Object.entries({ ...ROLES, main: "The usual" }).filter(([role]) => made.some((one) => role in one.first.results));
  const picker = (name, key, options) => menu(name, options, asked[key], (value) => ({ ...asked, [key]: value }));
  return [
    title(`${to} against ${from}`),
    el("div.controls", picker("Baseline", "from", models), picker("Candidate", "to", models), roles.length > 1 && picker("Subdomains", "by", roles)),
    changeSummary(made).map((sentence) => el("p.lead", sentence)),
    notCompared(problems).map((sentence) => el("p.notice", sentence)),
    made.length > 1 && section("By benchmark", "Changes are in points. Open a benchmark to see its parts below.", table(
      "By benchmark",
      ["Benchmark", "Before", "After", "Change", "Overall", "Parts regressed", "Parts improved"],
      made.map(({ benchmark, overall, parts }) => [
        link(titleOf(benchmark), "compare", { ...asked, b: benchmark }), percent(overall.before), percent(overall.after), points(overall.difference),
        verdictOf(overall), ...["regressed", "improved"].map((verdict) => parts.filter((part) => isNamed(part, verdict)).length),
      ]),
    )),
    chosen && [
      goal(where.b && made.length > 1 && !where.part, changesByPart(chosen, { ...asked, b: chosen.benchmark })),
      goal(where.part, await flips(chosen, { ...where, from, to })),
    ],
    command("The same at a terminal, where it fails on a regression:", `harmony compare ${quoted(from)} ${quoted(to)}${setOption(where.by, chosen)}`),
  ];
}

const notCompared = (problems) => distinct(problems.map((one) => one.problem)).map((problem) =>
  `Not compared on ${problems.filter((one) => one.problem === problem).map((one) => titleOf(one.benchmark)).join(", ")}: ${problem}.`);

const isNamed = (change, verdict) => change.verdict === verdict && !change.incidental;
const verdictWords = (change) => change.verdict + (change.incidental ? " (overlap)" : "");
const verdictOf = (change) => mark(change.verdict, verdictWords(change));

function setOption(by, chosen) {
  const source = by !== "main" && chosen?.first.results[by]?.subdomain_source;
  return /^(groups|frozen:)/.test(source) ? ` --subdomains ${quoted(source.replace("frozen:", ""))}` : "";
}

// On the items that both have. A part's `members` are places among those.
async function compared(from, to, benchmark, by, comparisons) {
  const absent = [from, to].find((model) => !cellOf(model, benchmark));
  if (absent) return { benchmark, problem: `${absent} has no result` };
  const aspect = unlike(cellOf(from, benchmark), cellOf(to, benchmark));
  if (aspect) return { benchmark, problem: `they were scored with different ${aspect}` };
  const [first, second] = await Promise.all([loadPair(from, benchmark), loadPair(to, benchmark)]);
  const twins = await positionsIn(first, second);
  const ours = [...twins.keys()].filter((at) => twins[at] != null);
  const theirs = ours.map((at) => twins[at]);
  if (!ours.length) return { benchmark, problem: "they have no item in common" };
  // Two checkpoints that a watched run has compared get its subdomains, as at a terminal.
  const watched = second.results.reference && second.review?.against.includes(from);
  const [divider, role] = by !== "main" && by in first.results ? [first, by] : watched ? [second, "reference"] : [first, "main"];
  const [division, divided] = [await loadDivision(divider, role), divider === first ? ours : theirs];
  const listed = [
    ...(first.groups_role ? await partsOf(first, first.groups_role, "group", ours) : []),
    ...(await partsOf(divider, role, "subdomain", divided)),
    ...first.result.weak_spots.map((spot) => {
      const inside = new Set(first.spot_members[spot.number]);
      return { kind: "weak spot", number: spot.number, name: spot.name, members: [...ours.keys()].filter((at) => inside.has(ours[at])), badLuck: spot.score - spot.observed };
    }),
  ].filter((part) => part.members?.length);
  const common = (pair, kept) => ({ scores: kept.map((at) => pair.scores[at]), right: kept.map((at) => pair.right[at]) });
  const families = divided.map((at) => at - division.behind_family[at]);
  const [overall, ...parts] = findChanges(common(first, ours), common(second, theirs), families, listed, comparisons);
  if (ours.length < LEAST_IN_COMMON * twins.length && ![overall, ...parts].some((change) => change.verdict === "regressed")) {
    return { benchmark, problem: `they have only ${count(ours.length)} of the baseline's ${count(twins.length)} items in common` };
  }
  const rank = (part) => (part.verdict === "regressed" ? part.incidental : 2);
  const worstFirst = sorted(sorted(parts, (part) => part.difference), rank);
  for (const change of [overall, ...parts]) change.difference = untied(change.difference);
  return { benchmark, first, second, ours, theirs, source: divider.results[role].source, overall, parts: worstFirst };
}

// The command shows 6.25 points as 6.2, where toFixed would give 6.3.
const untied = (share) => (Number.isInteger(4 * (100 * share)) ? (Math.sign(share) * halfToEven(10 * Math.abs(100 * share))) / 1000 : share);

// A role's parts, on only the `kept` positions.
async function partsOf(pair, role, kind, kept) {
  const { labels } = await loadDivision(pair, role);
  const members = membersOf({ labels: labels && kept.map((at) => labels[at]) });
  return pair.results[role].subdomains.map(({ number, name }) => ({ kind, number, name, members: members[number] }));
}

// A sentence on what regressed, in the words of `Comparison.summary`, and one on what improved.
function changeSummary(made, most = 3) {
  const changes = made.flatMap(({ benchmark, overall, parts }) => [overall, ...parts].map((change) => {
    const part = `"${change.name}" of ${titleOf(benchmark)}`;
    return { ...change, place: { overall: `${titleOf(benchmark)} as a whole`, subdomain: part }[change.kind] ?? `the ${change.kind} ${part}` };
  }));
  const scores = ({ before, after }) => `(${percent(before)} to ${percent(after)})`;
  const [fell, rose] = Object.entries({ regressed: "fell", improved: "rose" }).map(([verdict, verb]) => {
    const own = sorted(changes.filter((change) => isNamed(change, verdict)), (change) => -Math.abs(change.difference) - 2 * (change.kind === "overall"));
    const named = own.slice(0, most).map((change) => {
      const mostly = change.mostlyIn ? `, mostly in the group "${change.mostlyIn.name}" ${scores(change.mostlyIn)}` : "";
      return `${change.place} ${verb} ${fixed(100 * Math.abs(change.difference), 1)} points ${scores(change)}${mostly}`;
    });
    return own.length > 0 && [mark(verdict), `: ${named.join("; ")}${own.length > most ? `; and ${own.length - most} more` : ""}. `];
  });
  if (!made.length) return ["These two have no result that can be compared."];
  return [fell || "No regression is clear. ", rose || "No improvement is clear. "];
}

const partKey = (change) => (change.kind === "overall" ? "all" : `${change.kind} ${change.number}`);

function changesByPart({ benchmark, first, second, source, overall, parts }, asked) {
  const styles = { regressed: { colour: RED, symbol: "triangle-down" }, improved: { colour: BLUE, symbol: "triangle-up" } };
  const name = `${titleOf(benchmark)}: change from ${first.where.m} to ${second.where.m}`;
  const changes = [overall, ...parts];
  const place = (change) => ({ ...asked, part: partKey(change) });
  const clear = parts.filter((part) => part.direction);
  const pictured = parts.length > 20 ? parts.filter((part, at) => part.direction || at < 20 - clear.length) : parts;
  const rows = [overall, ...pictured].map((change) => ({
    label: change.name, suffix: ` (${count(change.size)})`, value: 100 * change.difference, kind: verdictWords(change), where: place(change),
    low: change.interval && 100 * change.interval[0], high: change.interval && 100 * change.interval[1],
    hover: `${change.kind}, ${percent(change.before)} to ${percent(change.after)}: ${verdictWords(change)}`, colour: GREY, ...styles[change.verdict],
    ...(change.incidental && { symbol: `${styles[change.verdict].symbol}-open` }),
  }));
  const key = [
    overall.size < Math.max(first.result.n, second.result.n) &&
      `They have ${count(first.result.n)} and ${count(second.result.n)} items, and are compared on the ${count(overall.size)} in common.`,
    pictured.length < parts.length && `Here is every clear change${clear.length < 20 ? ", with the largest other falls" : ""}.`,
    `Lines are intervals. They allow for how many parts are tested, so that equally good models show any regression at most ${whole(index.about.alpha)} of the time.`,
    changes.some((change) => change.incidental) && "A change marked “overlap” is accounted for by the others.",
  ].filter(Boolean).join(" ");
  const notes = [
    parts.some((part) => part.kind === "subdomain") && `The subdomains are ${source}, the same for both.`,
    "An exact test gives the verdict; the interval is approximate. A lost item was right, and is now wrong. A name opens the items that flipped there.",
    parts.some((part) => part.rebound) && "Weak spots tend to rise by luck alone; their intervals and p-values allow for that.",
  ];
  const others = parts.filter((part) => !pictured.includes(part));
  const listed = (own) => table(name, ["Part", "Kind", "Items", "Before", "After", "Change", "Interval", "p", "Lost", "Gained", "Verdict"], own.map((change) => [
    link(breakable(change.name), "compare", place(change)), change.kind, count(change.size), percent(change.before), percent(change.after), points(change.difference),
    span(change.interval, points), pValue(change.p), count(change.lost), count(change.gained), verdictOf(change),
  ]));
  const xaxis = { title: `change in ${first.result.score_name}, points` };
  return section(
    `Part by part, on ${titleOf(benchmark)}`, key,
    forest(name, rows, { xaxis, rules: [{ value: 0, words: "no change" }], key, opened: (to) => go("compare", to) }),
    note(notes.filter(Boolean).join(" ")),
    listed([overall, ...pictured]),
    others.length > 0 && folded(`${counted(others.length, "more part")}, with no clear change`, listed(others)),
  );
}

// Lost items come first, from the part that fell most.
async function flips({ first, second, ours, theirs, overall, parts }, where) {
  const [before, after] = await Promise.all([loadAnswers(first), loadItems(second)]);
  const only = parts.find((part) => partKey(part) === where.part);
  const [places, common] = [[], new Map((only ?? overall).members.map((at) => [theirs[at], at]))];
  parts.forEach((part, place) => part.members.forEach((at) => (places[at] ??= place)));
  const turned = after.filter((item) => common.has(item.position))
    .map((item) => ({ ...item, before: before(ours[common.get(item.position)]), place: places[common.get(item.position)] }))
    .filter((item) => item.right !== item.before.right);
  const { lost, gained } = only ?? overall;
  const from = (state) => ({ ...where, ...state, on: where.b, ...second.where });
  return (only || lost + gained > 0) && section(
    only ? `Items that flipped in “${only.name}”` : "Items that flipped",
    [
      turned.length < lost + gained && `This report shows ${count(turned.length)} of the ${count(lost + gained)}. `,
      only && link("Show those of every part", "compare", { ...where, part: "all" }),
    ],
    searchable(sorted(turned, (item) => 1e6 * item.right + (item.place ?? parts.length)), where, {
      kinds: [["", "lost and gained"], ["lost", "lost", (item) => !item.right], ["gained", "gained", (item) => item.right]],
      status: (found) => `${count(found.filter((item) => !item.right).length)} lost, and ${count(found.filter((item) => item.right).length)} gained.`,
      row: (item, state) => el(
        "li",
        el("div", el("small", (only ?? parts[item.place])?.name ?? `Item ${item.id}`), link(text(itemName(item)), "item", { ...from(state), i: item.id })),
        el("div", el("small", "Before"), answerLine(item, item.before)),
        el("div", el("small", "After"), answerLine(item)),
      ),
    }),
  );
}
