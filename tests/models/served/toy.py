"""A cheap, deterministic language model for the stand-in servers. Its tokens are byte strings."""

import math
import random
import re
from zlib import crc32

BOS, EOS, THINK, END_THINK = b"<s>", b"</s>", b"<think>", b"</think>"
IMPOSSIBLE = b"\0"  # the one token whose probability is zero
REASONING = "<think>\nOkay, let me see.\n\nQuestion: is it A or B? I can tell now.\n</think>\n\n"
PIECE = re.compile(rb"</?s>|</?think>|<\|\w+\|>| ?[A-Za-z]+| ?\d+| ?[!-~\xc0-\xff]|.", re.DOTALL)
OPTION = re.compile(r"^([A-Z])\. ", re.MULTILINE)

# The vocabulary is these words, and buckets that other tokens are hashed into. Both sizes are prime.
WORDS = re.findall(
    rb" \w+",
    b" the of and to in is that it was for on are as with they at be this from have or by one had not but"
    b" what all were when we there can an your which their said if do will",
)
PLACES = {word: place for place, word in enumerate(WORDS)}
BUCKETS = 1021


class Refusal(str):
    """Returned by `writes`: OpenAI sends it as the message's `refusal`, and other servers as plain text."""


class Filtered(str):
    """Returned by `writes`: OpenAI ends it with `content_filter`, and other servers as usual."""


def tokenize(text):
    """Words and punctuation with their leading space, line breaks, and single bytes of other characters."""
    return PIECE.findall(text.encode())


def letters(prompt):
    """The letters of the prompt's last list of options."""
    return "".join(re.findall("A[B-Z]+", "".join(OPTION.findall(prompt)))[-1:])


class Next:
    """One token's distribution. The `favourites` take their own probabilities, and the rest is shared."""

    def __init__(self, state, favourites):
        self.state = state * 0x9E3779B97F4A7C15 >> 24
        self.favourites = favourites
        self.rest = 1 - sum(favourites.values())
        self.ratio = 0.7 + self.state % 1009 / 6000

    def _rank(self, place, size):
        return (place * (1 + (self.state >> 10) % (size - 1)) + (self.state >> 22)) % size

    def logprob(self, token):
        if token == IMPOSSIBLE:
            return -math.inf
        if token in PLACES:
            first = 0.9 * (1 - self.ratio) / (1 - self.ratio ** len(WORDS))
            share = first * self.ratio ** self._rank(PLACES[token], len(WORDS))
        else:
            share = 0.2 * (1 + self._rank(crc32(token), BUCKETS)) / (BUCKETS * (BUCKETS + 1))
        return math.log(self.favourites.get(token, 0) + self.rest * share)

    def top(self, k):
        """The likeliest `k` of the words and favourites, as (token, log-probability)."""
        if not k:
            return []
        words = sorted(WORDS, key=lambda word: self._rank(PLACES[word], len(WORDS)))[:k]
        scored = [(token, self.logprob(token)) for token in [*self.favourites, *words]]
        return sorted(scored, key=lambda pair: -pair[1])[:k]

    def pick(self, rng):
        tokens, logprobs = zip(*self.top(20 if rng else 1), strict=True)
        return rng.choices(tokens, map(math.exp, logprobs))[0] if rng else tokens[0]


class Toy:
    def __init__(self, seed=0, writes=None, thinks=False):
        self.seed, self.writes, self.thinks = seed, writes, thinks

    def letter(self, prompt_text):
        """The likeliest letter after a lettered prompt, raw or as a chat's last user turn."""
        chances = self._letters(prompt_text, "")
        return max(chances, key=chances.get).decode()

    def _letters(self, prompt, space):
        rng = random.Random(f"{self.seed} {prompt.strip()}")
        weights = {(space + letter).encode(): math.exp(3 * rng.random()) for letter in letters(prompt)}
        return {token: 0.9 * weight / sum(weights.values()) for token, weight in weights.items()}

    def opening(self, prompt, chat, thinking=False):
        """The favourites for the first token of a reply."""
        if thinking:
            return {THINK: 0.99}
        if (prompt.rstrip() if chat else prompt).endswith("Answer:"):
            return self._letters(prompt, "" if chat else " ")
        return {}

    def next(self, before, favourites=None):
        """The distribution after the bytes `before`."""
        if favourites is None:
            asked = before.endswith(b"Answer:")
            favourites = self.opening(before.decode(errors="replace"), chat=False) if asked else {}
        return Next(crc32(before, crc32(str(self.seed).encode())), favourites)

    def steps(self, tokens, before=b"", opening=None):
        """Each token with the distribution that it is drawn from."""
        for token in tokens:
            yield token, self.next(before, opening)
            before, opening = before + token, None

    def loglikelihood(self, context, continuation):
        """The sum over the joined text's tokens that end inside the continuation."""
        total, end, start = 0.0, 0, len(context.encode())
        for token, distribution in self.steps(tokenize(context + continuation)):
            end += len(token)
            total += distribution.logprob(token) if end > start else 0
        return total

    def reply(self, prompt, before, chat, rng=None):
        """The reply to a raw prompt or last user turn, whose whole context is `before`. `rng` samples it."""
        if self.writes:
            return self.writes(prompt)
        closing = "answer is (x)" in prompt.lower()
        if not closing and (opening := self.opening(prompt, chat)):
            return self.next(before, opening).pick(rng).decode()
        text = b""
        for _ in range(6):
            text += self.next(before + text, {}).pick(rng)
        if not closing:
            return f"{text.decode()}."
        chances = self._letters(prompt, "") or {b"A": 0.9}
        letter = rng.choices([*chances], chances.values())[0] if rng else max(chances, key=chances.get)
        return f"{text.decode()}. The answer is ({letter.decode()})"
