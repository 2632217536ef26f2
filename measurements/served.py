"""Served models: their marks beside the local back end's, and the client's throughput beside lm-eval's.

python -m measurements.served marks MIRROR llama|transformers [--items 100]
python -m measurements.served throughput [--items 1280]

`marks` starts the real server with SmolLM2-135M-Instruct. `throughput` starts a stand-in in another process.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from harmony_assets.models.served.running import Requester
from harmony_assets.pipeline.inference import run_passes
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes
from tests.models.served import real
from tests.models.served.stand_ins import serving
from tests.quizzes import write_jsonl

AT_ONCE, DELAY = 32, 0.5
WRITING = {"max_new_tokens": 32}
# By server: each benchmark with its options. The local back end is given the style that the server's way has.
COMPARED = {
    "llama": {"arc_easy": {"style": "lettered"}, "nq_open": WRITING},
    "transformers": {"arc_easy": {"style": "written", "chat": True, **WRITING}, "nq_open": WRITING},
}


def answers(session: Session, model: str, benchmark: str, **options: object) -> tuple[str, dict[str, tuple]]:
    """The protocol, and each item's score, choice and response."""
    (pair,) = register(session, [model], [benchmark], **options)
    run_passes(session, plan_pair(session, pair))
    plan = plan_pair(session, pair)
    marks = passes.marks(session.store, plan.scores.id)["acc" if plan.items[0].choices else plan.accuracy]
    rows = zip(plan.items, marks, passes.outputs(session.store, plan.scores.id), strict=True)
    return plan.scores.record.protocol, {
        item.id: (mark.value, mark.prediction, (output.response or "").strip()) for item, mark, output in rows
    }


def compare(home: Path, url: str, name: str, benchmark: str, **options: object) -> tuple[int, int, int]:
    """How many items there are, and on how many the marks, and the choices and responses too, are equal."""
    session = Session(home, {"server.base_url": url, "server.concurrency": 2})
    protocol, served = answers(session, f"openai:{name}", benchmark, **options)
    _, local = answers(session, real.MODEL, benchmark, **options)
    differing = [item for item in local if served.get(item) != local[item]]
    marks = sum(served.get(item, (None,))[0] == local[item][0] for item in local)
    right = sum(answer[0] for answer in local.values())
    print(f"{benchmark} ({protocol}): {marks} of {len(local)} marks equal, {right:g} right locally")
    for item in differing:
        print(f"  {item}: served {served.get(item)}, local {local[item]}")
    return len(local), marks, len(local) - len(differing)


def _stand_in(pipe) -> None:
    with serving("vllm", delay=DELAY) as server:
        pipe.send(server.url)
        pipe.recv()


def throughput(home: Path, items: int) -> None:
    from lm_eval.api.instance import Instance
    from lm_eval.models.openai_completions import LocalCompletionsAPI

    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=_stand_in, args=(theirs,), daemon=True).start()
    url, rows = ours.recv(), [{"question": f"What is {at} and 1?", "answer": at + 1} for at in range(items)]
    session = Session(home, {"server.base_url": url, "server.concurrency": AT_ONCE})
    (pair,) = register(session, ["openai:toy"], [str(write_jsonl(home / "sums.jsonl", rows))])
    plan = plan_pair(session, pair)
    peer = LocalCompletionsAPI(
        base_url=f"{url}/completions",
        model="toy",
        tokenizer_backend=None,
        tokenized_requests=False,
        num_concurrent=AT_ONCE,
    )
    asked = [plan.asked.protocol.render(item) for item in plan.items]
    model = replace(find_checkpoint(session, plan.own.model.source), journal=home / "journal")
    prompts = [prompt.options[0].context for prompt in asked]
    ending = {"until": ["\n"], "max_gen_toks": 64}
    requests = [Instance("generate_until", {}, (prompt, ending), at) for at, prompt in enumerate(prompts)]
    for name, run in (
        ("Harmony's client", lambda: list(Requester(model).run(asked, distributions=False))),
        ("Harmony, with storing and marking", lambda: run_passes(session, plan)),
        ("lm-eval's client", lambda: peer.generate_until(requests, disable_tqdm=True)),
    ):
        began = time.perf_counter()
        run()
        rate = items / (time.perf_counter() - began)
        print(f"{name}: {rate:.1f} requests a second, {rate * DELAY / AT_ONCE:.1%} of the ideal")
    ours.send(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["marks", "throughput"])
    parser.add_argument("mirror", nargs="?")
    parser.add_argument("server", nargs="?", choices=list(COMPARED))
    parser.add_argument("--items", type=int)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.what == "throughput":
            throughput(Path(folder), given.items or 1280)
            return
        os.environ["HARMONY_DATA"] = given.mirror
        with (
            real.llama_server(folder) if given.server == "llama" else real.transformers_serve() as (url, name)
        ):
            for benchmark, options in COMPARED[given.server].items():
                compare(Path(folder, "home"), url, name, benchmark, limit=given.items or 100, **options)


if __name__ == "__main__":
    main()
