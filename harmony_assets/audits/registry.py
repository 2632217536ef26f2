"""The list of audits. Their assets, their flags and the names that `audit.run` takes all come from it."""

import pkgutil

from harmony_assets.analysis.base import Analysis
from harmony_assets.analysis.subject import Subject
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.sections import AuditSettings

# In the order in which they are run and shown. Each is a folder of this package, whose `__init__.py` has an
# `Analysis` under the folder's name in capitals.
_FOLDERS = (
    "calibration",
    "prompt_format",
    "choice_order",
    "robustness",
    "group_gaps",
    "bias",
    "instruction_types",
    "label_errors",
    "contamination",
    "cost",
)
AUDITS: dict[str, Analysis[Subject]] = {
    name: pkgutil.resolve_name(f"{__package__}.{name}:{name.upper()}") for name in _FOLDERS
}
# Those that run only on request, each with its flag of `harmony audit`.
FLAGS = {name: f"--{name.replace('_', '-')}" for name, audit in AUDITS.items() if audit.flag}
_OF_ONE_BENCHMARK = {"bias": "bbq", "instruction_types": "ifeval"}


def concerns(audit: Analysis[Subject], subject: Subject) -> bool:
    """Whether the audit is worth a mention for this pair. One for a single benchmark is not, on any other."""
    name = _OF_ONE_BENCHMARK.get(audit.name)
    return name is None or name in subject.pair.benchmark or not audit.skip_reason(subject)


def check_audit_names(settings: AuditSettings) -> None:
    """Refuse a name in `audit.run` that has no flag. The settings lie below the audits, and cannot tell."""
    for name in settings.run:
        if name not in FLAGS:
            raise HarmonyError(f"audit.run cannot be {name!r}.\nChoose among {', '.join(FLAGS)}.")


def enabled_audits(settings: AuditSettings) -> list[Analysis[Subject]]:
    """The audits that every pair gets under these settings."""
    check_audit_names(settings)
    return [audit for audit in AUDITS.values() if audit.is_enabled(settings)]
