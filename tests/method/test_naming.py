import numpy as np
import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.method.naming import name_subdomains
from harmony_assets.method.words import stem


def names(*subdomains):
    texts = [text for subdomain in subdomains for text in subdomain]
    labels = np.repeat(np.arange(len(subdomains)), [len(subdomain) for subdomain in subdomains])
    return [naming.name for naming in name_subdomains(texts, labels)]


def test_a_name_holds_topic_words_and_no_boilerplate_or_shared_words():
    biology = [
        "Science: which of the following best describes cells with DNA?",
        "Science: which of the following is most likely in a cell? DNA, a nucleus",
        "Science: which of the following cells is best?",
    ]
    space = ["Science: does Mars orbit?", "Science: planets orbit", "Science: the orbit of Mars"]
    assert names(biology, space) == ["cells, DNA, nucleus", "orbit, Mars, planets"]


@pytest.mark.parametrize(
    "pair",
    [
        "cell cells", "gas gases", "virus viruses", "body bodies", "mass masses", "leaf leaves", "box boxes",
        "gene genes", "phase phases", "ray rays", "eye eyes", "fly flies", "use uses", "bus buses",
    ],
)  # fmt: skip
def test_a_singular_and_its_plural_are_one_word(pair):
    singular, plural = pair.split()
    assert stem(singular) == stem(plural)


def test_words_of_one_root_appear_once():
    assert names(["electric electrical electricity wire", "electric"], ["rock"]) == ["electric, wire", "rock"]


def test_copies_of_one_item_do_not_take_over_the_name():
    assert names(["aardvark"] * 20 + ["red rock", "big rock"], ["cloud"])[0].startswith("rock")


def test_subdomains_without_words_get_distinct_fallbacks():
    assert names(["1 + 2"], ["3 × 4"], [r"\frac{1}{2}"], ["?"]) == [
        "numbers and symbols",
        "numbers and symbols (2)",
        "numbers and symbols (3)",
        "no distinctive words",
    ]


def test_subdomains_with_the_same_words_get_different_names():
    same = ["apple berry cherry damson"]
    assert names(same, same, same, ["rock"])[:3] == [
        "apple, berry, cherry",
        "apple, berry, cherry, damson",
        "apple, berry, cherry (2)",
    ]


@pytest.mark.parametrize(
    ("word", "texts"),
    [
        ("клетка", ["Клетка делится", "живая клетка"]),
        ("कोशिका", ["कोशिका क्या है", "पादप कोशिका"]),
        ("细胞", ["细胞如何分裂", "植物细胞的结构"]),
        ("エネルギー", ["エネルギーとは", "光のエネルギーを使う"]),
        ("세포", ["세포 분열", "식물 세포"]),
    ],
)
def test_other_scripts_are_named_by_their_own_words(word, texts):
    assert names(texts, ["rock", "stone"])[0].split(", ")[0] == word


def test_there_are_at_most_ten_keywords():
    text = "ant bee cat dog eel fox gnu hen ibis jay kiwi lynx"
    assert name_subdomains([text, "rock"], np.array([0, 1]))[0].keywords == tuple(text.split()[:10])


def test_a_missing_label_is_an_error():
    with pytest.raises(HarmonyError, match="2 texts and 1 labels"):
        name_subdomains(["a", "b"], np.array([0]))
