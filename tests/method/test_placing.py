import csv
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from harmony_assets.method.placing import WordSpace, by_group, tokens
from tests.placing.exams import TOPICS, sentence


def texts(n, seed):
    draw = random.Random(seed)
    return [sentence(TOPICS[at % 5], draw) for at in range(n)]


@pytest.fixture(scope="module")
def space():
    return WordSpace(texts(300, 0), np.arange(300))


def test_nearness_is_the_cosine_of_tf_idf_in_which_unknown_words_count(space):
    known, new = texts(300, 0), texts(20, 1)
    words = sorted({word for text in known + new for word in tokens(text)} - ENGLISH_STOP_WORDS - {"?"})
    plain = TfidfVectorizer(analyzer=tokens, sublinear_tf=True, vocabulary=words).fit(known)
    expected = (plain.transform(new) @ plain.transform(known).T).toarray().max(axis=1)
    np.testing.assert_allclose(space.resemblance(space.read(new)).nearest, expected, atol=1e-6)


def test_a_text_is_placed_alike_whatever_is_read_beside_it(space):
    new, boundaries = [*texts(9, 2), " ".join(texts(90, 3))], space.around([np.arange(1, 300, 5)])
    alone = [boundaries.depths(space.read([text]))[0, 0] for text in new]
    np.testing.assert_allclose(boundaries.depths(space.read(new))[:, 0], alone)


@pytest.mark.parametrize("seed", range(3))
def test_a_boundary_takes_in_the_share_of_fresh_items_that_its_set_holds(space, seed):
    """Half of one topic, at random: the words cannot tell which half."""
    members = np.random.default_rng(seed).choice(np.arange(1, 300, 5), 30, replace=False)
    inside = space.around([members]).depths(space.read(texts(2000, 4)))[:, 0] >= 0
    assert inside.mean() == pytest.approx(0.1, abs=0.05)
    assert np.mean(np.flatnonzero(inside) % 5 == 1) > 0.95


def test_one_telling_word_is_not_deeper_inside_than_a_whole_question(space):
    word, question = space.around([np.arange(1, 300, 5)]).depths(space.read(["deed", texts(2, 5)[1]]))[:, 0]
    assert word < question


def test_copies_among_the_items_do_not_make_fresh_items_look_unfamiliar():
    doubled = WordSpace(texts(100, 0) * 2, np.tile(np.arange(100), 2))
    assert doubled.resemblance(doubled.read(texts(200, 6))).unfamiliar.mean() < 0.05


def test_a_group_places_an_item_only_if_it_lies_in_one_subdomain():
    assert by_group(["a", "a", "b", "b", "c", None, None], np.array([1, 1, 0, 1, 0, 0, 0])) == {"a": 1}


def test_accents_and_spaces_count_the_same_however_they_are_encoded():
    space = WordSpace(["caf\u00e9 cr\u00e8me", "red fox"], np.arange(2))
    assert space.resemblance(space.read(["cafe\u0301\u00a0cre\u0300me"])).nearest == pytest.approx(1)


def test_a_bare_question_with_a_new_name_is_familiar_but_one_shared_word_is_not_enough():
    with (Path(__file__).parents[2] / "examples" / "basics.csv").open(encoding="utf-8") as file:
        items = ["\n".join(row[name] for name in ("question", *"ABCD")) for row in csv.DictReader(file)]
    space = WordSpace(items, np.arange(len(items)))
    new = space.read(
        ["What is the capital of Mongolia?", "What is 310 plus 17?", "Whisk the hot custard", "So?"]
    )
    assert space.resemblance(new).unfamiliar.tolist() == [False, False, True, True]
