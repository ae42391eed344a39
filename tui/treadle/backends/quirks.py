"""How servers differ. The facts and their sources are in `quirks.toml`."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Meaning = Literal["overflow", "short_ids", "no_pictures", "no_tools", "bad_call"]


@dataclass(frozen=True, slots=True)
class ServerMake:
    """One make of OpenAI-compatible server. Where it cannot be asked for something, the fields for that are None."""

    name: str
    owned_by: str
    source: str
    think_on: dict[str, Any] | None = None
    think_off: dict[str, Any] | None = None
    continuing: dict[str, Any] | None = None
    copying: dict[str, Any] | None = None
    keeping_thought: dict[str, Any] | None = None
    closes_thought: bool = False
    """The server goes on after an assistant message that ends a request, with that message's thought closed."""
    served_name: str = ""
    """The name that stands for the model which the server was started with. It loads any other that it is asked for."""
    needs_limit: bool = False
    """Without `max_tokens`, the server cuts a reply after a few hundred tokens."""
    blind: bool = False
    thinking_field: str = ""
    """The key under which the server's templates read earlier thinking, if thinking comes under another."""
    takes_any_name: bool = False
    """With one model loaded, the server answers to any model's name."""
    can_draft: bool = False
    """The server can be started so that it guesses the next tokens from the prompt."""


@functools.cache
def table() -> dict[str, list[dict[str, Any]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def server_make(owned_by: object) -> ServerMake:
    """The make that marks its models with this `owned_by`. The table's last row stands for all unknown makes."""
    makes = {row["owned_by"]: ServerMake(**row) for row in table()["server"]}
    return makes.get(str(owned_by), makes[""])


def means(meaning: Meaning, error: str) -> bool:
    """Whether the text of a server's error is one of the known wordings for `meaning`."""
    folded = error.lower()
    wordings = []
    for row in table()["wording"]:
        if row["means"] == meaning:
            wordings += row["texts"]
    return any(wording in folded for wording in wordings)
