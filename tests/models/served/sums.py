"""A toy that knows its sums, and the requests that a server got for them."""

import re

from tests.models.served.toy import Toy


def number_in(asked):
    return int(found[1]) if (found := re.search(r"Sum (\d+)", str(asked))) else None


def adding(seed=0, **options):
    return Toy(seed, writes=lambda prompt: f" It is {number_in(prompt)}.\nQuestion: more?", **options)


def sums_asked(server):
    return sorted(number for _, body, _ in server.requests if (number := number_in(body)) is not None)
