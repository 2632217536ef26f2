import pytest

from harmony_assets.store.passes import ScoredItem
from harmony_assets.weak_spots.titles import _title_in


@pytest.mark.parametrize(
    ("response", "cut_off", "title"),
    [
        ("**Title:** Cell biology", False, "Cell biology"),
        ("<think>Plants?</think>\n# Tides.\nBecause they", True, "Tides"),
        ("The topic or skill that they share is **Physical Science**.", False, "Physical Science"),
        ('They are all about "Light."', False, "Light"),
        ("The most likely reason to enforce such laws is to protect the planet.", False, None),
        ("The two topics are:\n1. Plants", False, None),
        ("Cells and", True, None),
        ("", False, None),
    ],
)
def test_a_title_is_read_only_where_the_reply_has_one(response, cut_off, title):
    assert _title_in(ScoredItem({}, response=response, cut_off=cut_off)) == title
