"""Names and items that hold markup stay text in Dagster, in MLflow and in the terminal."""

import shlex

import dagster as dg
from markdown_it import MarkdownIt

from harmony_assets.defs.instance import open_instance
from harmony_assets.defs.runner import score_pairs
from harmony_assets.defs.unattended import _with_command
from harmony_assets.pipeline.session import Session
from harmony_assets.store.watched import load_review
from harmony_assets.tracking.client import connect
from tests.planted import BEFORE, SHIFTED, exam, plant, watch
from tests.quizzes import quiz_rows

MARK = "zz9"  # in all of the user's text, so that it can be found wherever it went
GROUP = f"[{MARK}](http://a.b) ![i](http://a.b/i) | `c` </script><b>$^$ [/red]"
QUESTION = f"# {MARK}\n\n- <img src=x> [bold]\u202e\x1b[2J"
MODELS = [f"<i>**{MARK}**</script>`{number}`$^$" for number in (1, 2)]


def markup_in(text):
    """All that a Markdown parser takes for more than plain words."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    tokens = [inner for block in blocks for inner in block.children or [block]]
    return [one for one in tokens if one.type not in ("text", "paragraph_open", "paragraph_close")]


def shown_in_dagster(session):
    """Descriptions and values of the kind that its UI renders as Markdown, and the other values."""
    rendered, plain = [], []
    with open_instance(session.workspace) as instance:
        events = [entry.dagster_event for run in instance.get_run_ids() for entry in instance.all_logs(run)]
    for event in filter(None, events):
        data = event.event_specific_data
        data = getattr(data, "materialization", data)
        rendered.append(getattr(data, "description", None) or "")
        for value in (getattr(data, "metadata", None) or {}).values():
            if isinstance(value, dg.MarkdownMetadataValue):
                rendered.append(value.md_str)
            elif isinstance(value, dg.TableMetadataValue):
                plain += [cell for record in value.records for cell in record.data.values()]
            else:
                assert not isinstance(value, dg.UrlMetadataValue) or MARK not in value.url
                plain.append(value.value)
    return rendered, [value for value in plain if isinstance(value, str)]


def test_markup_in_names_and_items_stays_text(tmp_path, cli):
    rows = [
        row | {"question": QUESTION + row["question"], "group": row["group"].replace("lower", GROUP)}
        for row in quiz_rows(300)
    ]
    session, file = Session(), exam(tmp_path, f"<b>[{MARK}](x)", rows)
    pairs = [plant(session, name, file, own) for name, own in zip(MODELS, (BEFORE, SHIFTED), strict=True)]
    for rank, pair in enumerate(pairs):
        watch(session, pair.model, rank)
    score_pairs(session, pairs).raise_failures()
    assert [pair.model for pair in pairs] == MODELS
    assert pairs[0].benchmark.rpartition("-")[0] == f"b-{MARK}-x"  # a hash stands for what was dropped

    review = load_review(session.store, MODELS[1], pairs[1].benchmark)
    _, *offered = shlex.split(_with_command(review).partition("See the items with: ")[2])
    assert cli(*offered, "--json").json["summary"] == review.summary

    printed = cli("compare", *MODELS).out + cli("leaderboard").out + cli("show", "-m", MODELS[1]).out
    printed += cli("show", "-m", MODELS[1], "--item", "q0").out
    assert all(text in printed for text in (GROUP, *MODELS, "<img src=x> [bold]\ufffd\ufffd[2J"))
    assert not {"\x1b", "\u202e"} & set(printed)

    rendered, plain = shown_in_dagster(session)
    found = [token for text in rendered for token in markup_in(text)]
    assert {(one.type, one.attrs.get("src", "")[:15]) for one in found} == {("image", "data:image/png;")}
    assert {GROUP, *MODELS} <= set(plain)
    assert any(GROUP in text and text != GROUP for text in plain)  # in the sentence on the regression

    client = connect(session.workspace)
    experiments = client.search_experiments()
    runs = client.search_runs([one.experiment_id for one in experiments])
    tags = [*(one.tags for one in experiments), *(run.data.tags for run in runs)]
    assert not any(markup_in(own.get("mlflow.note.content", "")) for own in tags)  # what its UI renders
    assert any(own.get(f"weakest/{pairs[1].benchmark}") == GROUP for own in tags)
