import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.presentation.excerpts import excerpts, preamble_lengths

PREAMBLE = "Read both of the following scenarios, and say in which the main character does wrong. "


def test_only_what_all_share_is_cut_though_two_share_more():
    deeds = ["I hid the key. I ran.", "I hid the key. I sat.", "I sang.", "We ate.", "You left."]
    assert excerpts([PREAMBLE + deed for deed in deeds]) == [
        f"Read both of the following… {deed}" for deed in deeds
    ]


@pytest.mark.parametrize(
    "texts", [[PREAMBLE], [PREAMBLE, PREAMBLE], ["What is 1 + 1?", "What is 1 + 2?"], []]
)
def test_a_text_without_a_long_shared_opening_stays_whole(texts):
    assert excerpts(texts) == [text.strip() for text in texts]


def test_a_text_that_is_too_long_keeps_its_end():
    (short,) = excerpts(["word " * 200 + "Which is it?"], 100)
    assert (len(short), short.endswith("Which is it?")) == (100, True)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", PREAMBLE, "字" * 70]), st.text("ab .字", max_size=6)), max_size=12
    )
)
def test_a_preamble_is_always_shared_with_another_text(parts):
    texts = list(dict.fromkeys(map("".join, parts)))
    for text, length in zip(texts, preamble_lengths(texts), strict=True):
        assert not length or sum(other.startswith(text[:length]) for other in texts) > 1
