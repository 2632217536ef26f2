// A pair's weak spots, and where it lags and leads the other models.

const spotsOf = (result) => [...result.weak_spots, ...result.lags, ...result.leads];
const spotPlace = (pair, spot) => ({ ...pair.where, spot: spot.number });
const spotInterval = (spot) => span([spot.low, spot.high], whole);
const typicalFailures = (spot, items) => spot.typical_failures.map((id) => items.find((item) => item.id === id)).filter(Boolean);
const spotRow = (pair) => (spot) => ({
  label: spot.name, suffix: ` (${count(spot.size)})`, value: spot.score, low: spot.low, high: spot.high, beside: spot.others_score,
  hover: [`about ${whole(spot.score)}`, spot.cause].filter(Boolean).join("; "), where: spotPlace(pair, spot), kind: "weak spot", colour: RED, symbol: "diamond",
});

// A spot that was `pictured` as a group has had its score and its interval.
function weakSpots(pair, items, pictured) {
  const spots = pair.result.weak_spots;
  const failures = spots.map((spot) => [spot, typicalFailures(spot, items)]).filter(([, failed]) => failed.length);
  return spots.length > 0 && section(
    "The weak spots in detail",
    spots.some((spot) => !(spot.number in pictured)) && "The score to expect on new items is a little above the one on these: a spot is picked partly for its bad luck.",
    spotTable(`Weak spots of ${pairName(pair.where)}`, pair, spots, pictured),
    failures.length > 0 && [el("h3", "Typical failures"), failures.map(([spot, failed], at) => el(
      "details", { open: at === 0 }, el("summary", spot.name), el("ol.items", failed.map((item) => itemRow(item, spotPlace(pair, spot)))),
    ))],
  );
}

function lagsAndLeads(pair) {
  const { lags, leads, other_models: others } = pair.result;
  return [["lags", "behind", lags], ["leads", "ahead of", leads]].map(([verb, how, spots]) => {
    const heading = `Where it ${verb} ${counted(others, "other model")}`;
    return spots.length > 0 && section(heading, `Kinds of item on which it is ${how} them, by more than it is elsewhere.`, spotTable(heading, pair, spots));
  });
}

const spotTable = (name, pair, spots, pictured = {}) => tableOf(name, spots, {
  "Name": (spot) => link(breakable(spot.name), "items", spotPlace(pair, spot)),
  "Items": (spot) => count(spot.size),
  "On these": (spot) => whole(spot.observed),
  "On new items": (spot) => (spot.number in pictured ? "–" : whole(spot.score)),
  "95% interval": (spot) => (spot.number in pictured ? "–" : spotInterval(spot)),
  "Other models": (spot) => whole(spot.others_score),
  "Likely cause": (spot) => spot.cause,
});

// What the view of a spot's items opens with.
function spotLead(result, spot) {
  const kind = result.weak_spots.includes(spot) ? mark("weak", "weak spot") : `${result.lags.includes(spot) ? "Lags" : "Leads"} the other models`;
  return el(
    "p.lead", kind,
    `: ${whole(spot.observed)} on ${counted(spot.size, "item")}, against ${whole(result.mean)} overall. `,
    `On new items of its kind, expect ${whole(spot.score)} (95% interval ${spotInterval(spot)}).`,
    spot.others_score != null && ` The other models get ${whole(spot.others_score)}.`,
    spot.cause && ` Likely cause: ${spot.cause}.`,
  );
}
