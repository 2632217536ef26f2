import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from tests.shared_data import HUB, needs_data


def mirror_with(folder, rows):
    path = folder / "allenai" / "ai2_arc" / "ARC-Easy" / "test.parquet"
    path.parent.mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return folder


@needs_data
@pytest.mark.parametrize(
    ("name", "n"),
    [("arc_easy", 2376), ("arc_challenge", 1172), ("boolq", 3270), ("pubmedqa", 500), ("mmlu", 14042)],
)
def test_every_item_is_read_with_an_id_of_its_own(name, n):
    assert len({item.id for item in load_benchmark(BenchmarkSpec(name), HUB).items}) == n


def test_arc_digit_labels_count_from_one(tmp_path):
    row = {
        "id": "x",
        "question": "Q?",
        "choices": {"text": ["a", "b"], "label": ["1", "2"]},
        "answerKey": "1",
    }
    (item,) = load_benchmark(BenchmarkSpec("arc_easy"), mirror_with(tmp_path, [row])).items
    assert item.choices[item.answer] == "a"


def test_a_mirror_with_other_columns_or_no_file_is_named(tmp_path):
    with pytest.raises(HarmonyError, match=r"ARC-Easy, test\), row 1"):
        load_benchmark(BenchmarkSpec("arc_easy"), mirror_with(tmp_path, [{"text": "x"}]))
    with pytest.raises(HarmonyError, match=r"no file .*boolq.validation\.parquet"):
        load_benchmark(BenchmarkSpec("boolq"), tmp_path)
