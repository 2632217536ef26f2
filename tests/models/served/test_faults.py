"""Servers that throttle, hang, garble, die and change, and a Harmony that is killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from harmony_assets import HarmonyError
from tests.models.served.sums import adding, number_in, sums_asked
from tests.models.served.toy import Toy

EACH_ONCE = list(range(40))


def failing(answer, numbers, times=1):
    """A fault that meets each of these sums with `answer`, so many times."""
    seen = Counter()

    def fault(_, body):
        seen[number := number_in(body)] += 1
        return answer if number in numbers and seen[number] <= times else None

    return fault


def test_no_more_requests_are_under_way_than_the_limit(serve, ask, sums):
    server = serve("vllm", adding(), delay=0.05)
    assert ask(server, sums, concurrency=5).accuracy == 1
    assert (server.most_at_once, sums_asked(server)) == (5, EACH_ONCE)


@pytest.mark.parametrize("status", [429, 503])
def test_throttling_is_waited_out_for_as_long_as_the_server_asks(serve, ask, sums, status):
    times = []
    fault = failing(
        (status, {"error": {"message": "Slow down."}}, {"retry-after": "0.2"}), range(20), times=4
    )
    server = serve("vllm", adding())
    server.fault = lambda path, body: (
        (number_in(body) == 0 and times.append(time.monotonic())) or fault(path, body)
    )
    asked = ask(server, sums)
    assert (asked.accuracy, asked.failures, len(times)) == (1, {}, 5)
    assert times[-1] - times[0] >= 0.8
    assert sums_asked(server) == sorted([*EACH_ONCE, *list(range(20)) * 4])


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (5, "no answer within 1 seconds"),
        ((200, b"<html>Hello</html>", {}), "malformed"),
        ((200, {"choices": []}, {}), "malformed"),
        ((200, {"choices": [{"index": 0}]}, {}), "malformed"),
        ((500, b"Oops", {}), "HTTP 500: Oops"),
    ],
)
def test_a_request_is_tried_again_and_then_counted_apart(serve, ask, sums, answer, reason):
    once, always = failing(answer, {3}), failing(answer, {7}, times=9)
    server = serve("vllm", adding(), fault=lambda *request: once(*request) or always(*request))
    asked = ask(server, sums, timeout_seconds=1)
    assert (asked.accuracy, len(asked.outputs), list(asked.failures)) == (1, 39, ["7"])
    assert reason in asked.failures["7"]
    assert sums_asked(server) == sorted([*EACH_ONCE, 3, 7, 7])


@pytest.mark.parametrize(
    ("status", "numbers"), [(500, range(20, 40)), (404, range(20, 40)), (400, range(40))]
)
def test_failures_that_are_the_servers_stop_the_run_and_mark_nothing(serve, ask, sums, status, numbers):
    server = serve("vllm", adding(), fault=failing((status, b"Broken", {}), numbers, times=9))
    with pytest.raises(HarmonyError, match=f"so the run is stopped. The last: HTTP {status}"):
        ask(server, sums, concurrency=4)
    server.fault = None
    asked = ask(server, sums)
    assert (asked.accuracy, len(asked.outputs)) == (1, 40)
    assert all(sums_asked(server).count(number) == 1 for number in set(EACH_ONCE) - set(numbers))


def dying_at(server, number, back_after):
    def fault(_, body):
        if number_in(body) == number:
            server.fault = None
            server.stop()
            if back_after:
                threading.Timer(back_after, server.start).start()

    server.fault = fault


def test_a_server_that_dies_and_returns_is_waited_for(serve, ask, sums):
    dying_at(server := serve("vllm", adding(), delay=0.02), 20, back_after=0.7)
    asked = ask(server, sums, concurrency=4)
    assert (asked.accuracy, len(asked.outputs)) == (1, 40)
    assert 40 < len(sums_asked(server)) <= 40 + 4


def test_a_server_that_stays_dead_stops_the_run_with_its_answers_kept(serve, ask, sums):
    dying_at(server := serve("vllm", adding(), delay=0.02), 20, back_after=None)
    with pytest.raises(HarmonyError, match="does not answer"):
        ask(server, sums, concurrency=4, patience_seconds=0.3)
    server.start()
    assert len(ask(server, sums).outputs) == 40
    assert len(sums_asked(server)) <= 40 + 4
    server.stop()
    assert ask(server, sums).accuracy == 1  # a finished pair needs no server


def test_after_kill_9_only_the_requests_in_flight_are_sent_again(serve, cli, sums, tmp_path):
    server = serve("vllm", adding(), delay=0.02)
    command = ["score", "-m", "openai:toy", "--base-url", server.url, "-b", sums, "--concurrency", "4"]
    process = subprocess.Popen([sys.executable, "-m", "harmony_assets", *command], stderr=subprocess.DEVNULL)

    def fault(_, body):
        if number_in(body) == 30:
            server.fault = None
            os.kill(process.pid, signal.SIGKILL)
        return 60 if number_in(body) == 0 else None  # so that no answer can be committed in order

    server.fault = fault
    assert process.wait(300) == -signal.SIGKILL
    (result,) = cli(*command, "--json").json
    assert (result["n"], result["accuracy"]) == (40, 1)
    assert 40 < len(sums_asked(server)) <= 40 + 4
    assert list((tmp_path / "home" / "store" / "journals").iterdir()) == []


def test_a_budget_stops_the_run_and_the_next_pays_only_for_the_rest(serve, ask, sums):
    server, prices = serve("vllm", adding()), {"input_price": 1e6, "output_price": 2e6}
    with pytest.raises(HarmonyError, match="has no prices"):
        ask(server, sums, budget=5)
    ask(server, sums, {"limit": 1}, **prices)
    server.requests.clear()
    with pytest.raises(HarmonyError, match="The budget of 200 is spent"):
        ask(server, sums, budget=200, concurrency=2, **prices)
    assert 0 < len(sums_asked(server)) < 15
    record = ask(server, sums, **prices).plan.scores.record
    assert sums_asked(server) == EACH_ONCE
    assert record.cost == record.tokens + record.written_tokens == 40 * (9 + 2 * 5)


@pytest.mark.parametrize("kind", ["vllm", "ollama", "openai"])
def test_new_weights_under_one_name_are_scored_anew(serve, ask, sums, kind, caplog):
    server = serve(kind, adding())
    first = ask(server, sums)
    assert ask(server, sums).plan.scores.id == first.plan.scores.id
    assert sums_asked(server) == EACH_ONCE
    server.model = Toy(1, writes=lambda _: "No idea.")
    assert ask(server, sums).accuracy == 0
    assert "seems to have changed" in caplog.text


def test_a_revision_keeps_its_results_and_takes_no_others_answers(serve, ask, sums):
    server = serve("vllm", adding())
    ask(server, sums, revision="monday")
    server.model = Toy(1, writes=lambda _: "No idea.")
    assert ask(server, sums, revision="monday").accuracy == 1
    with pytest.raises(HarmonyError, match="no longer to have the revision monday"):
        ask(server, sums, {"limit": 5}, revision="monday")
    assert ask(server, sums, {"limit": 5}, revision="monday", drift=1).accuracy == 0
    assert ask(server, sums, revision="tuesday").plan.pair.model == "openai:toy@tuesday"


def test_another_snapshot_in_the_middle_of_a_run_stops_it(serve, ask, sums):
    server = serve("openai", adding())
    server.fault = lambda _, body: setattr(server, "snapshot", "later") if number_in(body) == 20 else None
    with pytest.raises(HarmonyError, match="now answers as toy-later"):
        ask(server, sums)
