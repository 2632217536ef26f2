"""A benchmark as a given server can be asked it. Whatever changes is part of the protocol."""

from dataclasses import replace

from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.options import ProtocolOptions
from harmony_assets.benchmarks.protocols import LM_EVAL_STYLE, Protocol, as_chat, default_protocol
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Sampling
from harmony_assets.models.served.abilities import Abilities
from harmony_assets.models.served.endpoint import Way, is_served
from harmony_assets.pipeline.defined import defined_spec
from harmony_assets.pipeline.served.naming import endpoint_of
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store.sightings import find_sighting

_WAYS: dict[Way, str] = {
    "loglikelihood": "by their log-likelihoods",
    "letters": "by the letters' top log-probabilities",
    "written": "by a written answer",
}


def fitted(session: Session, model: Model, benchmark: Benchmark) -> Benchmark:
    """The benchmark under the nearest protocol that the model's server can follow.

    What the user asked for in so many words is never changed, but refused.
    """
    if not (model.source and is_served(model.source)):
        return benchmark
    sighting = find_sighting(session.store, model.source)
    assert sighting, "a served model is stored after its sighting"
    fitter = _Fitter(model.name, sighting.abilities, benchmark, defined_spec(session, benchmark.spec))
    return fitter.fitted(endpoint_of(session, model.source).choices)


def how_it_differs(asked: Protocol, own: Protocol) -> str:
    """Sentences on what `fitted` changed, and why."""
    sentences = []
    if asked.by_letters or (asked.generation and not own.generation):
        way = _WAYS["letters" if asked.by_letters else "written"]
        sentences.append(
            f"Choices are scored {way}, so the score does not compare with one by log-likelihoods."
        )
    if asked.chat and not own.chat:
        sentences.append("The server takes only chats, so the prompts were put to it as such.")
    if asked.generation and asked.generation.sampling and not (own.generation and own.generation.sampling):
        sentences.append("Its temperature is fixed, so the responses are samples.")
    return " ".join(sentences)


class _Fitter:
    def __init__(self, name: str, abilities: Abilities, benchmark: Benchmark, given: ProtocolOptions) -> None:
        self._name, self._can, self._benchmark, self._given = name, abilities, benchmark, given

    def fitted(self, wanted: Way | None) -> Benchmark:
        benchmark = self._benchmark
        protocol = self._in_its_form(benchmark.protocol)
        if not protocol.generation:
            protocol = self._by_its_way(protocol, wanted)
        protocol = self._at_its_temperature(protocol)
        check_thinking(
            self._name, self._can, protocol.thinking, protocol.template_args, writes=bool(protocol.generation)
        )
        if protocol == benchmark.protocol:
            return benchmark
        if not benchmark.protocol.generation and (protocol.generation or protocol.by_letters):
            offered = ("acc", "p_correct") if protocol.by_letters else ("acc",)
            if (metric := getattr(self._given, "metric", None)) not in (None, *offered):
                raise self._cannot(f"give {metric}, which needs log-likelihoods", "Leave out --metric")
            benchmark = replace(benchmark, accuracy="acc", metric=metric or "acc")
        bare = replace(protocol, samples=1, scorer="", answer_pattern=None, marker="", custom=False)
        return replace(benchmark, protocol=protocol, asking=(bare.name, bare.fingerprint))

    def _in_its_form(self, protocol: Protocol) -> Protocol:
        if protocol.chat and not self._can.chat:
            raise self._cannot("answer a chat", "Leave out --chat, or give the server a chat template")
        if protocol.chat or self._can.raw:
            return protocol
        if protocol.style == LM_EVAL_STYLE:
            raise self._cannot("continue a bare prompt", "Give --chat")
        return as_chat(protocol, self._given)

    def _by_its_way(self, protocol: Protocol, wanted: Way | None) -> Protocol:
        ways = self._can.ways(chat=protocol.chat)
        if wanted and wanted not in ways:
            raise self._cannot(f"score choices {_WAYS[wanted]}", f"Set its choices to {' or '.join(ways)}")
        if protocol.pmi:
            raise self._cannot("score a choice with no prompt, as PMI does", "Give --normalise none")
        if (way := wanted or ways[0]) == "loglikelihood":
            return protocol
        lacks = "score a prompt's tokens" + (" in a chat" if self._can.echo is not None else "")
        if protocol.style == LM_EVAL_STYLE:
            raise self._cannot(f"{lacks}, as this task needs", "Choose a task with written answers")
        if protocol.style == "reference":
            raise self._cannot(f"{lacks}, as bits per byte need", "Leave out --metric")
        style, given = ("lettered" if way == "letters" else "written"), self._given
        if given.normalise not in (None, "none") or (
            style != protocol.style and (given.style or given.template)
        ):
            raise self._cannot(
                f"{lacks}, as these options need", f"Give --style {style}, without --normalise"
            )
        if style != protocol.style:
            usual = default_protocol("lettered" if way == "letters" else "written", self._benchmark.items)
            protocol = replace(
                protocol,
                style=usual.style,
                template=usual.template,
                generation=usual.generation,
                delimiter=" ",
            )
        if way == "letters":
            return replace(protocol, by_letters=True, label="{letter}")
        return as_chat(protocol, given) if protocol.chat else protocol

    def _at_its_temperature(self, protocol: Protocol) -> Protocol:
        if not (generation := protocol.generation):
            return protocol
        if not self._can.fixed_temperature:
            if generation.sampling and not self._can.samples:
                raise self._cannot("sample: it writes the same at any temperature", "Leave out --temperature")
            return protocol
        sampling = generation.sampling or Sampling(1.0)
        if (sampling.temperature, sampling.top_p) != (1, 1):
            raise self._cannot("change how it samples", "Give --temperature 1, and no --top-p")
        return replace(protocol, generation=replace(generation, sampling=sampling))

    def _cannot(self, what: str, way_out: str) -> HarmonyError:
        return HarmonyError(f"The server of {self._name} cannot {what}.\n{way_out}.")


def check_thinking(
    name: str, can: Abilities, thinking: bool | None, arguments: tuple[tuple[str, str], ...], *, writes: bool
) -> None:
    """Refuse a switch or an argument that the server was seen to refuse or to ignore."""
    way_out = "If the server has a field of its own for that, give it in extra_body."
    ignored = can.thinks_when_off or can.fixed_temperature if thinking is False else not can.thinks_when_on
    if writes and thinking is not None and ignored:
        flag = "--thinking" if thinking else "--no-thinking"
        raise HarmonyError(f"The server of {name} does not heed {flag}.\nLeave it out. {way_out}")
    if not can.takes_arguments and any(key != "reasoning_effort" for key, _ in arguments):
        raise HarmonyError(f"The server of {name} takes no --template-arg.\nLeave it out. {way_out}")
