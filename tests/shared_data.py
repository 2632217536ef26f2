"""Real benchmark files that lie beside the checkout, for the tests that can use them."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HUB = DATA / "hub"

needs_data = pytest.mark.skipif(not HUB.is_dir(), reason="no real benchmark files in ../shared/data")
