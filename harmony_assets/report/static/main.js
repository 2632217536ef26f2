// Each view has its own link: #/view?name=value.

const VIEWS = new Map(Object.entries({
  overview, models: modelsView, pair: pairView, items: itemsView, item: itemView, compare: compareView, run: runView,
  studies: studiesView, provenance: provenanceView, cards: cardsView,
}));
const MENU = [
  ["overview", "Overview"],
  opensOn === "run" && ["models", "Models"],
  modelNames.length > 1 && ["compare", "Compare"],
  opensOn !== "run" && runs.size > 0 && ["run", "Training runs"],
  studies.length > 0 && ["studies", "Studies"],
  ["provenance", "Provenance"],
  ["cards", "Cards"],
].filter(Boolean);
const KEPT_VIEWS = 12;

const main = document.querySelector("main");
let [turns, lastView, leaving] = [0, null, null];
history.scrollRestoration = "manual";

async function drawn(view, where) {
  try {
    if (!VIEWS.has(view)) throw new Absent("This report has no such view.");
    return await VIEWS.get(view)(where);
  } catch (error) {
    if (error instanceof Absent) return [crumbs(), title("Not in this report"), el("p", error.message, " If the link was sent to you, it may have been cut short.")];
    console.error(error);
    return [crumbs(), title("This view could not be shown"), el("p", error.message)];
  }
}

async function route() {
  const [[view, where], turn] = [whereabouts(), ++turns];
  const [from, to] = [showing, address(view, where)];
  if (from && !leaving) leaving = { from, body: [...main.childNodes], scrolled: scrollY, focused: document.activeElement };
  const kept = left.get((showing = to));
  main.setAttribute("aria-busy", "true");
  const body = kept?.body ?? (await drawn(view, where));
  if (turn !== turns) return;
  left.delete(to);
  if (leaving && leaving.from !== to) left.set(leaving.from, leaving);
  if (left.size > KEPT_VIEWS) left.delete([...left.keys()][0]);
  const control = view === lastView && document.activeElement.matches("select") && document.activeElement.getAttribute("aria-label");
  fill(main, body);
  const current = view === opensOn && view !== "pair" ? "overview" : view;
  fill(document.querySelector("header nav"), el("strong", "Harmony"),
    MENU.map(([name, words]) => el("a", { href: address(name), "aria-current": name === current && "page" }, words)));
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · Harmony`;
  // A menu that changed its own view keeps the focus, and the reader their place.
  const same = [...main.querySelectorAll("select")].find((one) => one.getAttribute("aria-label") === control);
  const target = main.querySelector(".goal");
  if (kept || !same) scrollTo(0, kept?.scrolled ?? target?.offsetTop ?? 0);
  if (lastView) (kept?.focused ?? same ?? target ?? heading).focus({ preventScroll: true });
  [lastView, leaving] = [view, null];
  main.setAttribute("aria-busy", "false");
}

addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (!anchor?.getAttribute("href")?.startsWith("#/") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(anchor.getAttribute("href"), anchor.matches(".crumbs a"));
});
addEventListener("hashchange", route);

const { about } = index;
fill(
  document.querySelector("footer"),
  `Made by Harmony ${about.version} on ${about.made_at.slice(0, 10)}. `,
  about.shown < about.items && `It shows ${count(about.shown)} of the ${count(about.items)} items in full, and its statistics count them all. `,
  "Harmony is the measure of Uzunoglu, Li and Khashabi, “The Flaw of Averages” (arXiv 2509.25671).",
);
route();
