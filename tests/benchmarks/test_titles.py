from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.benchmarks.titles import benchmark_titles


def titles(*specs, private=()):
    return list(benchmark_titles({spec.stem + spec.suffix: spec for spec in specs}, private).values())


def test_a_title_spells_out_what_a_slug_abbreviates_or_hashes():
    assert titles(
        BenchmarkSpec("mmlu", subjects=("college_physics", "virology"), shots=5, chat=True),
        BenchmarkSpec("catalog:math", max_new_tokens=64),
        BenchmarkSpec("/data/My Quiz.csv", limit=1),
    ) == ["MMLU: college physics, virology (5-shot, chat)", "MATH (own settings)", "my-quiz (1 item)"]


def test_benchmarks_that_would_share_a_title_and_private_ones_keep_their_slugs():
    alike = BenchmarkSpec("gsm8k", max_new_tokens=64), BenchmarkSpec("gsm8k", max_new_tokens=65)
    assert titles(*alike) == ["gsm8k" + spec.suffix for spec in alike]
    secret = BenchmarkSpec("/data/quiz.csv", subjects=("merger", "lawsuit"))
    assert titles(secret, private=[slug := "quiz" + secret.suffix]) == [slug]
