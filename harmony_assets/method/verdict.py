"""The verdict on one division of the items: even, uneven or inconclusive, with a sentence that says why.

It rests on the spread (how far subdomains lie from the mean, once sampling noise is taken out), on any one
clearly weak subdomain, and on caveats: signs that flat scores say nothing about a model, because it guesses,
hardly scores, or always gives the same answer.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, chdtri, chndtr, chndtrix, ndtri

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.entropy import between_variance
from harmony_assets.method.sample import Sample
from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.method.stats import standard_error

ALPHA = 0.05
LONE_ALPHA = 0.005  # for a weak subdomain that decides the verdict alone, since its false alarms add to ALPHA
POWER = 0.8
ROUNDING = 1e-9  # a shuffle that ties with the data must count as a tie

NEARLY_ALL = 0.9
BEYOND_THE_KEY = 0.05
Verdict = Literal["even", "uneven", "inconclusive"]


@dataclass(frozen=True)
class Spread:
    """The variance between subdomains, beside what noise alone would give."""

    value: float
    p_value: float
    observed: float  # Σ wᵢ(Ψᵢ − μ)², no less than the scores can resolve
    unit: float  # noise per degree of freedom, so Q = observed / unit; v / n without families
    freedom: int
    family_noise: Floats | None = None  # Σ wᵢ(Ψᵢ − μ)² in each shuffle, if there are families

    def matters(self, material: float) -> bool:
        """Whether the spread is both significant and at least `material`."""
        return self.p_value <= ALPHA and self.value >= material

    def rules_out(self, material: float) -> bool:
        """Whether a true spread of `material` would seldom look as small as the data do."""
        if not chndtr(self.observed / self.unit, self.freedom, material**2 / self.unit) < ALPHA:
            return False
        if self.family_noise is None:
            return True
        # A few big families make noise that is mostly small and now and then large, unlike χ². So also add
        # each shuffle's noise to the spread at a random angle, whose cosine follows a beta distribution.
        lengths = np.sqrt(np.maximum(self.family_noise, ROUNDING**2))
        cosines = (self.observed - material**2 - lengths**2) / (2 * material * lengths)
        shape = max((self.freedom - 1) / 2, ROUNDING)
        return bool(betainc(shape, shape, np.clip((1 + cosines) / 2, 0, 1)).mean() < ALPHA)


def measure_spread(sample: Sample, shuffled: Floats) -> Spread:
    """The spread and its permutation p-value. `shuffled` has shape (shuffles, k)."""
    freedom = sample.k - 1
    # Subdomains of five items can tie exactly, which must not prove them equal: allow half an item each.
    resolution = float((0.25 / sample.sizes).sum() / sample.n)
    if sample.variance == 0:
        # As if one more independent item had scored at the other end of the scale.
        return Spread(0.0, 1.0, resolution, 1 / float(sample.effective_sizes.sum()) ** 2, freedom)
    observed = float(between_variance(sample.sizes, sample.performance))
    by_chance = between_variance(sample.sizes, shuffled)
    noise = float(by_chance.mean()) if sample.has_families else freedom * sample.variance / sample.n
    return Spread(
        value=max(0.0, observed - noise) ** 0.5,
        p_value=float(_tail_share(by_chance, np.array([observed]))[0]),
        observed=max(observed, resolution),
        unit=max(noise / freedom, 1e-9),  # the floor keeps the noncentral χ² computable
        freedom=freedom,
        family_noise=by_chance if sample.has_families else None,
    )


def find_weak(sample: Sample, shuffled: Floats, spread: Spread, material: float) -> NDArray[np.bool_]:
    """Which subdomains are significantly and materially below the mean.

    Each is compared with the worst subdomain of every shuffle, which corrects for their number.
    """
    if sample.variance == 0:
        return np.zeros(sample.k, dtype=bool)
    weights = sample.sizes / sample.n
    shortfalls = sample.mean - sample.performance
    by_chance = (shuffled @ weights)[:, None] - shuffled
    variances = sample.variance / sample.effective_sizes
    errors = np.sqrt((1 - 2 * weights) * variances + weights**2 @ variances)
    p_values = _tail_share((by_chance / errors).max(axis=1), shortfalls / errors)
    if spread.matters(material):
        return np.asarray((p_values <= ALPHA) & (shortfalls >= material))
    return np.asarray((p_values <= LONE_ALPHA) & (shortfalls - ndtri(1 - ALPHA) * errors >= material))


def items_needed(spread: Spread, n: int, material: float) -> int | None:
    """About how many items in all would give `even` or `uneven` four times in five.

    The chance is averaged over the true spreads that fit the data: at the estimate alone, the answer
    would be infinite whenever that lies near `material`.
    """
    q, freedom = spread.observed / spread.unit, spread.freedom
    reach = 4 * (spread.unit * freedom**0.5) ** 0.5
    spreads = np.linspace(max(0.0, spread.value - reach), min(0.5, spread.value + reach), 40)
    shifts = spreads**2 / spread.unit
    fit = chndtr(q + 0.5, freedom, shifts) - chndtr(max(0.0, q - 0.5), freedom, shifts)
    if not fit.sum() > 0:
        return None
    for growth in 1.25 ** np.arange(1, 50):
        shift = growth * material**2 / spread.unit
        uneven_above = max(chdtri(freedom, ALPHA), freedom + shift)
        even_below = min(chndtrix(ALPHA, freedom, shift), uneven_above)
        open_ = chndtr(uneven_above, freedom, growth * shifts) - chndtr(even_below, freedom, growth * shifts)
        if open_ @ fit <= (1 - POWER) * fit.sum():
            return max(n + 1, int(float(f"{growth * n:.2g}")))
    return None


def _tail_share(by_chance: Floats, observed: Floats) -> Floats:
    """The permutation p-value of each observed statistic."""
    reached = by_chance >= (observed - ROUNDING * np.abs(observed) - ROUNDING**2)[:, None]
    return np.asarray((1 + reached.sum(axis=1)) / (1 + len(by_chance)))


def find_caveats(
    accuracy_scores: Floats,
    chance: Floats | None,
    predictions: Sequence[Hashable] | None,
    answers: Sequence[Hashable] | None,
    families: Ints | None = None,
    material: float = StatisticsSettings.material_spread,
) -> dict[str, str]:
    """One sentence under each of "at_chance", "near_floor" and "same_answer" that applies.

    Every array has an entry per item. A check whose input is None is skipped.
    """
    at_chance = None if chance is None else _at_chance(accuracy_scores, chance, families)
    caveats = {
        "at_chance": at_chance,
        "near_floor": None if at_chance else _near_floor(accuracy_scores, chance, material),
        "same_answer": None if predictions is None else _same_answer(predictions, answers),
    }
    return {key: sentence for key, sentence in caveats.items() if sentence}


def _at_chance(scores: Floats, chance: Floats, families: Ints | None) -> str | None:
    scores, chance = np.asarray(scores, dtype=np.float64), np.asarray(chance, dtype=np.float64)
    error = standard_error(scores - chance, families)
    if error is not None and np.isin(scores, (0, 1)).all():
        # Two lucky guesses have a standard error of 0, so take at least a guesser's.
        error = max(error, float(np.sqrt((chance * (1 - chance)).sum())) / len(scores))
    if error is not None and (scores - chance).mean() > ndtri(1 - ALPHA) * error + 1e-12:
        return None
    return f"The score of {scores.mean():.1%} is not clearly better than guessing ({chance.mean():.1%})."


def _near_floor(scores: Floats, chance: Floats | None, material: float) -> str | None:
    """The caveat for a mean so near the floor that no subdomain could lie materially below it."""
    mean, floor = float(np.mean(scores)), 0.0 if chance is None else float(np.mean(chance))
    if mean - floor >= material - 1e-12:
        return None
    named = "0" if chance is None else f"guessing ({floor:.1%})"
    return (
        f"The score of {mean:.1%} is within {100 * material:.3g} points of {named}, "
        "which leaves no room for an area to be weaker."
    )


def _same_answer(predictions: Sequence[Hashable], answers: Sequence[Hashable] | None) -> str | None:
    """The caveat for a model that nearly always gives one answer, unless the key does too."""
    given = Counter(prediction for prediction in predictions if prediction is not None)
    if given.total() < 2:
        return None
    favourite, count = given.most_common(1)[0]
    share = count / len(predictions)
    if share < NEARLY_ALL:
        return None
    sentence = f"The model gives the same answer to {share:.0%} of the items"
    if answers is None:
        return f"{sentence}."
    in_key = Counter(answers)[favourite] / len(answers)
    if in_key >= NEARLY_ALL or share - in_key < BEYOND_THE_KEY:
        return None
    return f"{sentence}, though it is the right one for {in_key:.0%}."


@dataclass(frozen=True)
class Decision:
    """A verdict with the evidence behind it."""

    verdict: Verdict
    spread: Spread
    weak: NDArray[np.bool_]  # per subdomain


def decide(sample: Sample, shuffled: Floats, material: float, caveats: Sequence[str] = ()) -> Decision:
    """Decide the verdict. `uneven` and `even` each need evidence; without it, it is `inconclusive`."""
    spread = measure_spread(sample, shuffled)
    weak = find_weak(sample, shuffled, spread, material)
    if spread.matters(material) or weak.any():
        return Decision("uneven", spread, weak)
    if spread.rules_out(material) and not caveats and sample.mean > 0:
        return Decision("even", spread, weak)
    return Decision("inconclusive", spread, weak)


def explain(
    decision: Decision, sample: Sample, material: float, caveats: Sequence[str]
) -> tuple[str, int | None]:
    """The reason for a verdict, and how many items would settle it if too few items is the reason."""
    if decision.verdict == "uneven":
        return _why_uneven(decision, sample, material), None
    if decision.verdict == "even" and sample.variance == 0:
        return f"Every item scored {sample.mean:.3g}, so no area differs.", None
    if decision.verdict == "even":
        return (
            f"No area is clearly weak, and they typically lie under {_points(material)} from the average.",
            None,
        )
    if sample.mean == 0:
        return "Every item scored 0, so no area could have shown as weaker.", None
    if caveats:
        return f"No gap shows, but that says little here: {_clause(caveats[0])}.", None
    needed = items_needed(decision.spread, sample.n, material)
    way_out = f"; about {needed:,} items in all would probably settle it" if needed else ""
    return f"Too few items to tell whether some areas are weaker{way_out}.", needed


def _why_uneven(decision: Decision, sample: Sample, material: float) -> str:
    mean = f"the average of {sample.mean:.1%}"
    if decision.spread.matters(material):
        return f"Areas typically lie {_points(decision.spread.value)} from {mean}, too far to be luck."
    scores = sample.performance[decision.weak]
    if len(scores) == 1:
        return f"One area, at {scores[0]:.1%}, is clearly below {mean}."
    return f"{len(scores)} areas, the worst at {scores.min():.1%}, are clearly below {mean}."


def _points(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + " points"


def _clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].rstrip(".")
