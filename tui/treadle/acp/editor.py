"""The editor, as one session speaks to it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import ValidationError

from treadle.acp.wire import Json
from treadle.printable import printable

_FAILURES = (RequestError, ValidationError, ConnectionError)
# Code in backticks, which is group 1, or else one character that Markdown would read as markup.
_MARKUP = re.compile(r"(`[^`\n]+`)|[\\*<\[`]|(?<![^\W_])_|_(?![^\W_])")


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def literal(text: str) -> str:
    """Escape `text` for editors, which show it as Markdown and would turn `__init__.py` bold. Code stays code."""
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", printable(text))


@dataclass
class EditorClient:
    connection: Connection
    shares_buffers: bool
    """Whether it can be asked for a file's text, unsaved changes included."""
    session: str = ""

    async def update(self, kind: str, /, **fields: object) -> None:
        update = {"sessionUpdate": kind, **fields}
        # A turn is still wound up after the editor has gone.
        with suppress(ConnectionError):
            await self.connection.send_notification("session/update", {"sessionId": self.session, "update": update})

    async def choose(self, call: Json, options: list[Json]) -> str:
        """The id of the option that the user chose. Empty if the request was cancelled or failed."""
        question = {"sessionId": self.session, "toolCall": call, "options": options}
        with suppress(*_FAILURES):
            answer = await self.connection.send_request("session/request_permission", question)
            outcome = schema.RequestPermissionResponse.model_validate(answer).outcome
            if isinstance(outcome, schema.AllowedOutcome):
                return outcome.option_id
        return ""

    async def buffer(self, path: Path) -> str | None:
        """The file's text as the editor has it now; None if it does not say."""
        if self.shares_buffers:
            with suppress(*_FAILURES):
                question = {"sessionId": self.session, "path": str(path)}
                answer = await self.connection.send_request("fs/read_text_file", question)
                return schema.ReadTextFileResponse.model_validate(answer).content
        return None
