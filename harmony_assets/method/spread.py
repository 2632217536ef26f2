"""How far subdomains lie from the mean, once sampling noise is taken out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, chdtri, chndtr, chndtrix, ndtri

from harmony_assets.method.arrays import Floats
from harmony_assets.method.entropy import between_variance
from harmony_assets.method.sample import Sample

ALPHA = 0.05
LONE_ALPHA = 0.005  # for a weak subdomain that decides the verdict alone, since its false alarms add to ALPHA
POWER = 0.8
ROUNDING = 1e-9  # a shuffle that ties with the data must count as a tie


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
    reached = by_chance >= (observed - ROUNDING * np.abs(observed) - ROUNDING**2)[:, None]
    return np.asarray((1 + reached.sum(axis=1)) / (1 + len(by_chance)))
