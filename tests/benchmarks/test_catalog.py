import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pytest

from harmony_assets.benchmarks.answers import grade
from harmony_assets.benchmarks.catalog import CATALOG, DATASETS
from harmony_assets.benchmarks.hub import hub_rows
from harmony_assets.benchmarks.items import shuffled
from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import parse_benchmark
from harmony_assets.errors import HarmonyError, TransientError
from tests.benchmarks.hub_rows import ROWS, mirror_with
from tests.shared_data import HUB, needs_data

# Items, and groups.
SIZES = {
    "arc_challenge": (1172, 0),
    "arc_easy": (2376, 0),
    "art": (1532, 0),
    "bbh": (6511, 27),
    "boolq": (3270, 0),
    "commonsense_qa": (1221, 0),
    "copa": (100, 0),
    "gsm8k": (1319, 0),
    "logiqa": (651, 0),
    "mathqa": (2985, 6),
    "medmcqa": (4183, 21),
    "mmlu": (14042, 57),
    "mmlu_pro": (12032, 14),
    "nq_open": (3610, 0),
    "openbookqa": (500, 0),
    "piqa": (1838, 0),
    "pubmedqa": (500, 0),
    "pubmedqa_all": (1000, 0),
    "race": (1045, 0),
    "race_all": (4934, 2),
    "sciq.split-validation": (1000, 0),
    "social_iqa": (1954, 0),
    "strategyqa": (2290, 0),
    "truthfulqa": (817, 0),
    "winogrande": (1267, 0),
}


def load(slug, mirror=HUB):
    return load_benchmark(parse_benchmark(slug, {}), mirror)


@needs_data
@pytest.mark.parametrize("slug", SIZES)
def test_every_item_is_read_with_its_group_and_an_id_of_its_own(slug):
    items = load(slug).items
    assert (len({item.id for item in items}), len({item.group for item in items} - {None})) == SIZES[slug]


@needs_data
def test_the_questions_of_an_article_were_sampled_together():
    assert len({item.sampled_with for item in load("race_all.only-high").items}) == 1045


@needs_data
@pytest.mark.parametrize("slug", ["sciq.split-validation", "truthfulqa"])
def test_the_right_choice_has_no_usual_place(slug):
    places = Counter(item.answer for item in load(slug).items if len(item.choices) == 4)
    assert all(0.17 < places[place] / places.total() < 0.33 for place in range(4))


@needs_data
@pytest.mark.parametrize("name", ["bbh", "gsm8k"])
def test_every_reference_answer_is_marked_right(name):
    benchmark = load(name)
    pattern, numeric = benchmark.protocol.answer_pattern, benchmark.protocol.numeric
    for item in benchmark.items:
        graded = grade(item.solution or item.accepted[0], item.accepted, pattern, numeric=numeric)
        assert graded.marks[benchmark.accuracy].value == 1, item.id


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (" (B) 12/25\n(C) 01/04", "(B)"),
        (" Yes, it does.", "Yes"),
        ("No idea.\nThe answer is ] >", "] >"),
        (" no yes", "no yes"),
    ],
)
def test_a_bbh_answer_is_a_label_a_verdict_or_a_line(response, answer):
    assert grade(response, ["x"], CATALOG["bbh"].protocol.answer_pattern, numeric=False).answer == answer


def test_a_shuffle_does_not_depend_on_which_choice_is_right():
    first, right = shuffled("Q?", ["a", "b", "c", "d"], 0)
    second, other = shuffled("Q?", ["c", "d", "b", "a"], 0)
    assert (first, first[right], second[other]) == (second, "a", "c")


@pytest.mark.parametrize(
    ("name", "shown", "right", "group", "family"),
    [
        ("arc_easy", "Question: What melts ice?\nAnswer:", "heat", None, None),
        ("art", 'between "Al was dry." and "Al was wet."?', "It rained.", None, "*"),
        ("gpqa", "question:Which is a boson?\nChoices:\n(A) ", "photon", "Physics", None),
        ("gpqa_diamond", "\n(D) ", "photon", "Physics", None),
        ("hellaswag", "Home: How to make tea. Boil water. Then", "pour it. Wait.", "Home", "wikihow~7"),
        ("quartz", "Heat speeds melting.\nQuestion: In sun, ice melts\nAnswer:", "faster", None, "p1"),
        ("strategyqa", "Question: Can a cod climb?\nAnswer:", "no", None, "Cod"),
        ("triviaqa", "Question: Which metal is liquid?\nAnswer:", "Mercury", None, "t1"),
    ],
)
def test_a_row_in_the_documented_columns_is_read(tmp_path, name, shown, right, group, family):
    benchmark = load(name, mirror_with(tmp_path, name, [ROWS[name]]))
    (item,) = benchmark.items
    assert shown in benchmark.protocol.render(item).options[0].context
    assert (item.choices[item.answer] if item.choices else item.accepted[0], item.group) == (right, group)
    assert item.family if family == "*" else item.family == family


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("arc_easy", {"answerKey": ""}),
        ("art", {"label": -1}),
        ("boolq", {"label": -1}),
        ("hellaswag", {"label": ""}),
        ("strategyqa", {"answer": None}),
        ("triviaqa", {"answer": {"value": "<unk>", "aliases": []}}),
    ],
)
def test_a_split_with_hidden_answers_is_refused(tmp_path, name, hidden):
    mirror_with(tmp_path, name, [ROWS[name] | hidden], "held")
    with pytest.raises(
        HarmonyError, match=rf"(?s)held\), row 1: it has no answer.*such as {CATALOG[name].split}"
    ):
        load(f"{name}.split-held", tmp_path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "x"}, "no column 'id'"),
        (ROWS["arc_easy"] | {"answerKey": "3"}, '"3" is not one of 1, 2'),
        (ROWS["arc_easy"] | {"question": None}, "should hold text"),
    ],
)
def test_a_row_in_another_form_is_named(tmp_path, row, cause):
    with pytest.raises(HarmonyError, match=rf"ARC-Easy, test\), row 1.*{cause}"):
        load("arc_easy", mirror_with(tmp_path, "arc_easy", [row]))


def test_a_missing_split_names_those_there_are(tmp_path):
    mirror_with(tmp_path, "arc_easy", [ROWS["arc_easy"]], "validation")
    with pytest.raises(HarmonyError, match=r"no file .*test\.parquet.\n.*are validation"):
        load("arc_easy", tmp_path)


def test_every_entry_is_listed_with_its_licence_and_credit(cli):
    listed = {row["name"].removeprefix("catalog:"): row for row in cli("benchmarks", "--json").json}
    assert set(listed) == set(DATASETS)
    assert all(row[column] for row in listed.values() for column in ("title", "source", "licence", "credit"))
    assert listed["sciq"]["licence"] == "CC BY-NC 3.0"


class Hub(BaseHTTPRequestHandler):
    """GPQA is gated, org/busy fails, org/open has one Parquet file, and there is nothing else."""

    COMMIT, FILE = "a" * 40, "data/test-00000-of-00001.parquet"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, headers = self.answer(
            *unquote(urlparse(self.path).path).partition("datasets/")[2].split("/")
        )
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body), "X-Repo-Commit": self.COMMIT}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def answer(self, org="", name="", verb="revision", _="", *path):
        data, path = self.server.data, "/".join(path)
        if name not in ("gpqa", "open"):
            return (503, b"", {}) if name == "busy" else (401, b"", {"X-Error-Code": "RepoNotFound"})
        if verb == "revision":
            gated = name == "gpqa" and "auto"
            return (
                200,
                {
                    "id": f"{org}/{name}",
                    "sha": self.COMMIT,
                    "gated": gated,
                    "siblings": [{"rfilename": self.FILE}],
                },
                {},
            )
        if name == "gpqa":
            return 401, b"", {"X-Error-Code": "GatedRepo"}
        file = {"type": "file", "path": self.FILE, "size": len(data), "oid": self.COMMIT}
        if verb == "tree" and path in ("", "data"):
            return 200, [file] if path else [{"type": "directory", "path": "data", "oid": self.COMMIT}], {}
        if verb == "paths-info":
            return 200, [file], {}
        if (verb, path) == ("resolve", self.FILE):
            return 200, data, {"ETag": f'"{self.COMMIT}"'}
        return 404, b"", {"X-Error-Code": "EntryNotFound"}

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The libraries read HF_ENDPOINT and its kin once, when they are imported."""
    from datasets import config
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.data = next(
            mirror_with(tmp_path, "arc_easy", [ROWS["arc_easy"]]).rglob("*.parquet")
        ).read_bytes()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for module, name, value in [
            (
                constants,
                "HUGGINGFACE_CO_URL_TEMPLATE",
                constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint),
            ),
            (constants, "ENDPOINT", endpoint),
            (constants, "HF_HUB_CACHE", str(tmp_path / "cache")),
            (constants, "HF_ASSETS_CACHE", str(tmp_path / "assets")),
            (constants, "HF_HUB_OFFLINE", False),
            (constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True),
            (constants, "HF_HUB_DISABLE_TELEMETRY", True),
            (config, "HF_ENDPOINT", endpoint),
            (config, "HF_HUB_OFFLINE", False),
            (config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (config, "USE_PARQUET_EXPORT", False),
            (config, "HF_DATASETS_CACHE", tmp_path / "datasets"),
            (config, "DOWNLOADED_DATASETS_PATH", tmp_path / "datasets" / "downloads"),
        ]:
            monkeypatch.setattr(module, name, value)
        yield server
        server.shutdown()


@pytest.mark.usefixtures("hub")
def test_a_gated_data_set_says_how_to_get_access():
    with pytest.raises(HarmonyError, match=r"(?s)gated.*datasets/Idavidrein/gpqa.*hf auth login") as raised:
        load("gpqa", None)
    assert not isinstance(raised.value, TransientError)


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("repository", "config", "split", "message", "transient"),
    [
        ("org/typo", "default", "test", "Check the spelling", False),
        ("org/open", "default", "dev", r"one of \['test'\]", False),
        ("org/open", "other", "test", r"Available: \['default'\]", False),
        ("org/busy", "default", "test", "cannot be reached", True),
    ],
)
def test_only_a_failing_hub_is_worth_a_retry(repository, config, split, message, transient):
    with pytest.raises(HarmonyError, match=message) as raised:
        hub_rows(repository, config, split, None)
    assert isinstance(raised.value, TransientError) == transient


def test_a_download_is_kept_for_when_there_is_no_network(hub):
    assert hub_rows("org/open", "default", "test", None) == [ROWS["arc_easy"]]
    hub.shutdown()
    hub.server_close()
    assert hub_rows("org/open", "default", "test", None) == [ROWS["arc_easy"]]


def test_rows_are_loaded_again_only_when_the_hub_has_a_new_commit(hub, tmp_path, monkeypatch):
    import datasets

    hub_rows("org/open", "default", "test", None)
    changed = ROWS["arc_easy"] | {"question": "Is this another question?"}
    hub.data = next(mirror_with(tmp_path / "new", "arc_easy", [changed]).rglob("*.parquet")).read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(datasets, "load_dataset")
        assert hub_rows("org/open", "default", "test", None) == [ROWS["arc_easy"]]
    monkeypatch.setattr(Hub, "COMMIT", "b" * 40)
    assert hub_rows("org/open", "default", "test", None) == [changed]
