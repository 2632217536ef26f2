"""What a command says while the user waits."""

import pytest

from harmony_assets.cli import progress
from harmony_assets.pipeline.session import Progress


@pytest.fixture
def log_of(monkeypatch):
    """The lines of a log, for reports at the given seconds. The display looks five times a second."""

    def run(reports, end):
        lines, display = [], progress.Display(None)
        monkeypatch.setattr(progress, "say", lines.append)
        for tick in range(5 * end):
            monkeypatch.setattr(progress, "monotonic", lambda tick=tick: tick / 5)
            if report := reports.get(tick / 5):
                display.report(report)
            display.show()
        return lines

    return run


def test_only_the_stages_that_take_time_are_named(log_of):
    reports = {
        0: Progress("getting ready", pair="a on b"),
        1: Progress("loading the model"),
        40: Progress("finding subdomains", 0, 11),
        41: Progress("looking for weak spots", pair=""),
        42: Progress("logging to MLflow"),
    }
    assert log_of(reports, 50) == ["a on b: loading the model", "logging to MLflow"]


def test_a_long_stage_says_now_and_then_how_long_is_left(log_of):
    reports = {second: Progress("scoring", 100 + 10 * second, 1000) for second in range(1, 40)}
    assert log_of({0: Progress("getting ready", pair="a on b"), **reports}, 40) == [
        "a on b: scoring 120/1,000, 0:01:28 left",
        "a on b: scoring 270/1,000, 0:01:13 left",
        "a on b: scoring 420/1,000, 0:00:58 left",
    ]


def test_the_same_stage_of_the_next_pair_is_named_again(log_of):
    reports = {0: Progress("validating", pair="a on b"), 5: Progress("validating", pair="c on b")}
    assert log_of(reports, 10) == ["a on b: validating", "c on b: validating"]
