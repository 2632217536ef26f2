"""Benchmarks' titles: what a reader is shown in place of a slug."""

from collections import Counter
from collections.abc import Collection, Mapping

from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.text import counted, some

_IN_WORDS = ("subjects", "split", "shots", "limit", "subdomains_from", "subdomains")


def benchmark_titles(specs: Mapping[str, BenchmarkSpec], private: Collection[str] = ()) -> dict[str, str]:
    """A title for each slug. No two are the same, and that of a `private` one says no more than its slug.

    >>> spec = BenchmarkSpec("mmlu_pro", subjects=("law", "health"), limit=1500)
    >>> benchmark_titles({"mmlu_pro.only-4fee06.n1500": spec})
    {'mmlu_pro.only-4fee06.n1500': 'MMLU-Pro: law, health (1,500 items)'}
    """
    titles = {slug: slug if slug in private else _title(slug, spec) for slug, spec in specs.items()}
    uses = Counter(titles.values())
    return {slug: title if uses[title] == 1 else slug for slug, title in titles.items()}


def _title(slug: str, spec: BenchmarkSpec) -> str:
    name = CATALOG[spec.dataset].title if spec.dataset in CATALOG else slug.split(".")[0]
    if spec.subjects:
        name += f": {some(subject.replace('_', ' ') for subject in spec.subjects)}"
    others = spec.without(_IN_WORDS).suffix.split(".")
    details = [
        spec.split and f"{spec.split} split",
        spec.shots is not None and f"{spec.shots}-shot",
        *("own settings" if part.startswith("custom-") else part for part in others),
        spec.limit and counted(spec.limit, "item"),
        spec.subdomains_from and f"subdomains of {spec.subdomains_from}",
        spec.subdomains and f"subdomains from {spec.subdomains}",
    ]
    listed = ", ".join(str(detail) for detail in details if detail)
    return f"{name} ({listed})" if listed else name
