"""A result in plain words, as the terminal, the report, the notebook and Dagster all say it."""

from harmony_assets.presentation.tables import span
from harmony_assets.records import Cause, Interval, Result

HARMONY_MEANS = "Harmony (H) runs from 0 to 1: the higher, the better the average stands for every area."

_CAUSES: dict[Cause | None, str] = {
    "cut-off replies": "its replies are cut off",
    "unparsed answers": "no answer can be read from its replies",
    "cut-off prompts": "the prompts are too long for it",
    "doubtful keys": "the answer key may be wrong",
}
_Z = 1.959964  # for 95%


def accuracy_interval(result: Result) -> Interval | None:
    """The accuracy's 95% interval: Wilson's, on as many right-or-wrong items as would give its error."""
    from harmony_assets.method.stats import wilson_interval  # `harmony --help` does without NumPy

    share, error = result.accuracy, result.stderr
    if error is None:
        return None
    trials = share * (1 - share) / error**2 if error and 0 < share < 1 else result.n
    low, high = wilson_interval(share, trials, _Z)
    return float(low), float(high)


def accuracy_words(result: Result) -> str:
    """What follows the accuracy: on how many items, how sure it is, and what guessing would give."""
    interval = accuracy_interval(result)
    sure = f" (95% interval {span(interval, '.1%')})" if interval else ""
    chance = f" Guessing gives {result.chance:.0%}." if result.chance else ""
    return f"of {result.n:,} item{'' if result.n == 1 else 's'}{sure}.{chance}"


def even_harmony(result: Result) -> float | None:
    """The H of a model that is equally good everywhere: the middle of the chance band."""
    return None if result.chance_band is None else sum(result.chance_band) / 2


def harmony_words(result: Result) -> str:
    """What follows H: the value to hold it against, or why it says little."""
    if caveat := result.flags.get("one_large_subdomain"):
        return caveat
    if (even := even_harmony(result)) is None:
        return "The nearer to 1, the better the average stands for every area."
    return f"A model equally good everywhere would get about {even:.2f}."


def cause_words(cause: Cause | None) -> str | None:
    return _CAUSES.get(cause, cause)


def summary(result: Result) -> str:
    """The accuracy and H, as two or three sentences."""
    harmony = "" if result.harmony is None else f" Harmony is {result.harmony:.2f}. {harmony_words(result)}"
    return f"Accuracy is {result.accuracy:.1%} {accuracy_words(result)}{harmony}"
