"""Sending a benchmark's items to a server: with consent, and with a journal of what it answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import ModelIdentity
from harmony_assets.models.served.endpoint import parse_source
from harmony_assets.models.served.identity import ServedModel
from harmony_assets.pipeline.session import Session


def check_consent(model: ModelIdentity, *, private: bool) -> None:
    """Refuse to let a private benchmark's text leave this machine, unless the user has allowed it."""
    if private and isinstance(model, ServedModel):
        endpoint, (name, where, _) = model.endpoint, parse_source(model.source)
        if not (endpoint.is_on_this_machine or endpoint.allow_private):
            how = (
                "Give --allow-private"
                if "://" in where
                else f"Set allow_private = true in [models.{where or name}]"
            )
            raise HarmonyError(
                f"The benchmark is private, and {endpoint.base_url} is not on this machine.\n"
                f"{how} to send its items there."
            )


@contextmanager
def sending(
    session: Session, model: ModelIdentity, pass_id: str | None, *, private: bool
) -> Iterator[ModelIdentity]:
    """The model to give a job. Its journal lasts until the block ends well, with the pass committed."""
    if not isinstance(model, ServedModel):
        yield model
        return
    from harmony_assets.models.served.running import ServerSaid

    check_consent(model, private=private)
    journal = session.store.journals / pass_id if pass_id else None
    session.store.journals.mkdir(exist_ok=True)
    try:
        yield replace(model, journal=journal)
    except ServerSaid as error:
        raise error.unquoted if private else error from None
    if journal:
        journal.unlink(missing_ok=True)
