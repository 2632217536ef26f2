from collections import Counter

import pytest
import torch
from transformers import TemperatureLogitsWarper, TopPLogitsWarper

from harmony_assets.models.base import Sampling
from harmony_assets.models.hf.decoding import drawn


@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 1.0), (0.6, 0.95), (2.0, 0.5), (0.7, 1e-6)])
def test_tokens_are_drawn_as_often_as_transformers_would(temperature, top_p):
    logits = 3 * torch.randn(1, 40, generator=torch.Generator().manual_seed(0))
    logits[0, 0] = -torch.inf
    warped = TopPLogitsWarper(top_p)(None, TemperatureLogitsWarper(temperature)(None, logits))
    expected, steps = warped.softmax(dim=1)[0], 2000
    counts = Counter(drawn(logits[0], Sampling(temperature, top_p), at / steps) for at in range(steps))
    assert [counts[token] / steps for token in range(40)] == pytest.approx(expected.tolist(), abs=1.1 / steps)
    assert all(expected[token] > 0 for token in counts)


def test_a_tiny_temperature_is_greedy():
    assert drawn(torch.tensor([1.0, 50.0, 49.9]), Sampling(1e-30), 0.99) == 1
