"""An editor: the SDK's client on a real `treadle acp`, with every message checked against the protocol's schema."""

import json
import os
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import acp
from acp import schema
from jsonschema import Draft202012Validator
from pydantic.json_schema import models_json_schema

from tests.support.driver import TREADLE

ANSWERS = {
    "initialize": "InitializeResponse",
    "session/new": "NewSessionResponse",
    "session/load": "LoadSessionResponse",
    "session/resume": "ResumeSessionResponse",
    "session/list": "ListSessionsResponse",
    "session/close": "CloseSessionResponse",
    "session/delete": "DeleteSessionResponse",
    "session/prompt": "PromptResponse",
    "session/set_mode": "SetSessionModeResponse",
    "session/set_config_option": "SetSessionConfigOptionResponse",
}
CALLS = {
    "session/update": "SessionNotification",
    "session/request_permission": "RequestPermissionRequest",
    "fs/read_text_file": "ReadTextFileRequest",
    "$/cancel_request": "CancelRequestNotification",
}


@cache
def definitions():
    """The published schema, if TEST_ACP_SCHEMA names its file, as a live test does.

    Otherwise it comes from the SDK's models, which are generated from it, and a field that they lack is a fault too.
    """
    if file := os.environ.get("TEST_ACP_SCHEMA"):
        return json.loads(Path(file).read_text())["$defs"]
    models = [(getattr(schema, name), "validation") for name in (*ANSWERS.values(), *CALLS.values(), "Error")]
    found = models_json_schema(models)[1]["$defs"]
    return {
        name: each | ({"additionalProperties": False} if "properties" in each else {}) for name, each in found.items()
    }


def check(message, asked=""):
    """`asked` is the method of the request that `message` answers."""
    assert message["jsonrpc"] == "2.0"
    if "method" in message:
        name, part = CALLS[message["method"]], message["params"]
    else:
        name, part = ("Error", message["error"]) if "error" in message else (ANSWERS[asked], message["result"])
    Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions()}).validate(part)


def text(words):
    return {"type": "text", "text": words}


def embedded(uri, content):
    return {"type": "resource", "resource": {"uri": uri, "text": content}}


def link(path):
    return {"type": "resource_link", "uri": path.as_uri(), "name": path.name}


def words_in(call):
    return "\n".join(part["content"]["text"] for part in call["content"] if part["type"] == "content")


def diffs_in(call):
    parts = (part for part in call["content"] if part["type"] == "diff")
    return {Path(part["path"]).name: (part.get("oldText"), part["newText"]) for part in parts}


class FakeEditor:
    """Its user gives the queued `answers`: an option's id, or an async function that stands for the whole answer."""

    def __init__(self):
        self.process = self.agent = None
        self.answers, self.buffers, self.heard, self.sessions = [], {}, [], []
        self._asked = {}

    def observe(self, event):
        if event.direction == "incoming":
            self.heard.append(event.message)
        elif "method" in event.message:
            self._asked[event.message.get("id")] = event.message["method"]

    def forget(self):
        """Check what was heard, and start afresh."""
        heard, self.heard = self.heard, []
        for message in heard:
            check(message, self._asked.get(message.get("id")))

    async def session_update(self, **_):
        pass

    async def request_permission(self, **_):
        answer = self.answers.pop(0) if self.answers else "reject"
        answer = await answer() if callable(answer) else answer
        return {"outcome": {"outcome": "selected", "optionId": answer} if answer else {"outcome": "cancelled"}}

    async def read_text_file(self, path, **_):
        if Path(path).name not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return {"content": self.buffers[Path(path).name]}

    async def new(self, folder, mode="", **options):
        self.opened = await self.agent.new_session(cwd=str(folder), **{"mcp_servers": [], **options})
        self.sessions.append(session := self.opened.session_id)
        if mode:
            await self.agent.set_session_mode(session_id=session, mode_id=mode)
        return session

    async def load(self, folder, session):
        self.forget()
        await self.agent.load_session(cwd=str(folder), session_id=session, mcp_servers=[])
        self.sessions.append(session)

    async def ask(self, *blocks, session=""):
        """One prompt, to the latest session unless another is named. Gives the stop reason."""
        if not session:
            self.forget()
        prompt = [text(block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=session or self.sessions[-1], prompt=prompt)).stop_reason

    async def cancel(self):
        await self.agent.cancel(session_id=self.sessions[-1])

    def params(self, method):
        return [message["params"] for message in self.heard if message.get("method") == method]

    @property
    def questions(self):
        return self.params("session/request_permission")

    def updates(self, kind, session=""):
        own = (each["update"] for each in self.params("session/update") if session in ("", each["sessionId"]))
        return [update for update in own if update["sessionUpdate"] == kind]

    def said(self, kind="agent_message_chunk", session=""):
        return "".join(update["content"].get("text", "[picture]") for update in self.updates(kind, session))

    @property
    def cards(self):
        """Each tool call as it stands after all of its updates."""
        cards = {}
        for update in self.updates("tool_call"):
            assert cards.setdefault(update["toolCallId"], update) is update
        for update in self.updates("tool_call_update"):
            cards[update["toolCallId"]] = cards[update["toolCallId"]] | update
        return list(cards.values())


@asynccontextmanager
async def running_editor(env, *flags, **abilities):
    editor = FakeEditor()
    options = {"transport_kwargs": {"stderr": None, "shutdown_timeout": 30}, "observers": [editor.observe]}
    async with acp.spawn_agent_process(editor, TREADLE, "acp", *flags, env=env, **options) as (agent, process):
        editor.agent, editor.process = agent, process
        able = schema.ClientCapabilities(fs=schema.FileSystemCapabilities(read_text_file=True), **abilities)
        editor.about = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=able)
        yield editor
    editor.forget()


async def close_sessions(editor):
    while editor.sessions:
        with suppress(acp.RequestError):
            await editor.agent.close_session(session_id=editor.sessions.pop())
    editor.answers, editor.buffers = [], {}
    editor.forget()
