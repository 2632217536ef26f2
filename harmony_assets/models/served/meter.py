"""What one command has asked of servers, and the budget that stops it."""

import threading
from dataclasses import dataclass, field

from harmony_assets.errors import HarmonyError
from harmony_assets.models.served.endpoint import Endpoint


@dataclass
class Meter:
    budget: float | None = None
    requests: int = 0
    read: int = 0
    written: int = 0
    cost: float | None = None  # None until an endpoint with prices has answered
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def add(self, endpoint: Endpoint, read: int, written: int) -> None:
        with self._lock:
            self.requests, self.read, self.written = (
                self.requests + 1,
                self.read + read,
                self.written + written,
            )
            if (cost := endpoint.cost(read, written)) is not None:
                self.cost = (self.cost or 0.0) + cost

    def check(self, endpoint: Endpoint) -> None:
        """Refuse a further request once the budget is spent."""
        if self.budget is None:
            return
        if endpoint.cost(0, 0) is None:
            raise HarmonyError(
                f"There is a budget, but {endpoint} has no prices.\n"
                "Give its input_price and output_price, for a million tokens. They may be 0."
            )
        if (self.cost or 0.0) >= self.budget:
            raise HarmonyError(
                f"The budget of {self.budget:g} is spent.\n"
                "Every answer is kept: the same command carries on from here, with a budget of its own."
            )
