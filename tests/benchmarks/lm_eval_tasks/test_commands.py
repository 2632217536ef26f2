"""A task through the commands."""

import pytest

from tests.benchmarks.lm_eval_tasks.written import CHOOSING, WRITING, rows, task_file

LETTER = [{"function": "regex", "regex_pattern": "[aeo]"}, {"function": "take_first"}]


def test_choices_are_scored_and_the_audits_that_reword_say_why_they_do_not(cli, sql, tiny, tmp_path):
    file = task_file(tmp_path, CHOOSING, data=rows(40))
    assert cli("score", "-m", tiny, "-b", f"lm-eval:{file}").code == 0
    (result,) = sql("SELECT benchmark, protocol, accuracy_metric FROM scores")
    assert list(result.values()) == ["lm-eval-mine", "lm-eval-task", "acc"]
    ran = cli("audit", "-m", tiny, "-b", "lm-eval-mine", "--choice-order")
    assert "an lm-eval task words them itself" in ran.out + ran.err


def test_an_edited_filter_marks_the_stored_responses_again(cli, sql, tiny, tmp_path, loads):
    def unparsed(**changes):
        file = task_file(tmp_path, WRITING, data=rows(30), **changes)
        ran = cli("score", "-m", tiny, "-b", f"lm-eval:{file}")
        assert ran.code == 0, ran.err
        return sql("SELECT count(*) AS n FROM item_results WHERE parsed IS NULL")[0]["n"]

    assert unparsed() < unparsed(filter_list=[{"name": "letter", "filter": LETTER}]) < 30
    assert len(loads) == 1
    unparsed(doc_to_text="{{question}}")
    assert len(loads) == 2


@pytest.mark.slow
def test_a_scorer_marks_samples_of_a_task_that_has_no_usable_metric(cli, sql, tiny, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "length.py").write_text("def even(response, item):\n    return len(response) % 2 == 0\n")
    (home / "harmony.toml").write_text('[scorers.even]\nfunction = "length.py:even"\n')
    file = task_file(tmp_path, WRITING, data=rows(30), metric_list=[{"metric": "bleu"}])
    options = "--scorer", "even", "--temperature", 1, "--samples", 2
    ran = cli("score", "-m", tiny, "-b", f"lm-eval:{file}", *options)
    assert ran.code == 0, ran.err
    (result,) = sql("SELECT protocol, accuracy FROM scores")
    assert result["protocol"] == "lm-eval-task.2samples.even"
    assert 0 < result["accuracy"] < 1


def test_the_preview_ticks_every_right_choice_and_refuses_an_idle_option(cli, tmp_path, caplog):
    name = f"lm-eval:{task_file(tmp_path, CHOOSING, doc_to_target='labels')}"
    ran = cli("preview", name, "--prompts", 1)
    assert (ran.out.count("✓"), ran.err) == (2, "")
    assert "--answer-column has no effect" in cli("preview", name, "--answer-column", "x").err
    name = f"lm-eval:{task_file(tmp_path, CHOOSING, num_fewshot=1)}"
    assert cli("preview", name, "--shot-seed", 3).out != cli("preview", name).out
    assert "no effect" not in caplog.text
