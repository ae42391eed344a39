"""The protocol's methods, for one editor and all of its sessions."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection, StreamEvent
from msgspec.structs import replace
from pydantic import BaseModel, ValidationError

from treadle import __version__
from treadle.acp.chat import Chat
from treadle.acp.editor import EditorClient
from treadle.acp.wire import AUTH_REQUIRED, INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, NOT_FOUND, Json, Wire
from treadle.config import Config, McpServer
from treadle.engine.connection import NoModels
from treadle.engine.server import NoServer
from treadle.errors import TreadleError
from treadle.wiring import delete_saved_session, list_sessions

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": False},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}, "additionalDirectories": {}},
}
_SETUP = {
    "id": "setup",
    "type": "terminal",
    "name": "Set up a model",
    "description": "Get a server and a model. Each download asks first.",
    "args": ["--setup"],
}
"""To the protocol this is a way to sign in: the editor runs treadle in a terminal, with these arguments added."""

_Opening = schema.NewSessionRequest | schema.LoadSessionRequest | schema.ResumeSessionRequest

logger = logging.getLogger(__name__)


async def serve(settings: Callable[[], Config]) -> None:
    """Answer the editor until it goes away. Then every turn stops, jobs end and the sessions are closed."""
    wire = Wire()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, wire.hang_up)
    service = Service(wire, settings)
    try:
        await service.connection.main_loop()
        for chat in service.chats.values():
            chat.cancel()
        await wire.drain()
    finally:
        await service.connection.close()
        await asyncio.gather(*(chat.close() for chat in service.chats.values()))


class Service:
    def __init__(self, wire: Wire, settings: Callable[[], Config]) -> None:
        self.connection = Connection(self._handle, wire, listening=False, observers=[self._observe])
        self.chats: dict[str, Chat] = {}
        self._settings = settings
        self._shares_buffers = False
        self._can_run_setup = False
        self._methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._load),
            "session/resume": (schema.ResumeSessionRequest, self._load),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/delete": (schema.DeleteSessionRequest, self._delete),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
            "session/set_mode": (schema.SetSessionModeRequest, self._set_mode),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
        }

    async def _handle(self, method: str, params: object, is_notification: bool) -> Json | None:
        """Editors show an error's message and little else, so that is where the cause and the fix go."""
        try:
            if method not in self._methods:
                raise RequestError(METHOD_NOT_FOUND, f"treadle has no {method}. It has: {', '.join(self._methods)}.")
            shape, answer = self._methods[method]
            return await answer(_validated(method, shape, params))
        except RequestError as error:
            failure = error
        except TreadleError as error:
            needs_setup = self._can_run_setup and isinstance(error, NoServer | NoModels)
            failure = RequestError(AUTH_REQUIRED if needs_setup else INTERNAL_ERROR, str(error))
        except Exception as error:
            logger.exception("%s failed", method)
            failure = RequestError(INTERNAL_ERROR, f"treadle hit a bug: {error!r}. Run with --debug to report it.")
        if is_notification:
            return None
        raise failure

    def _observe(self, event: StreamEvent) -> None:
        """Get a new session ready once the answer that names it has gone out. An editor drops earlier updates."""
        if event.direction != "outgoing":
            return
        result = event.message.get("result") or {}
        chat = self.chats.get(result.get("sessionId", ""))
        if chat:
            chat.get_ready()

    async def _initialize(self, request: schema.InitializeRequest) -> Json:
        able = request.client_capabilities
        self._shares_buffers = bool(able and getattr(able.fs, "read_text_file", False))
        self._can_run_setup = bool(able and getattr(able.auth, "terminal", False))
        about = {"name": "treadle", "title": "treadle", "version": __version__}
        answer = {"protocolVersion": PROTOCOL_VERSION, "agentCapabilities": _CAPABILITIES}
        return answer | {"agentInfo": about, "authMethods": [_SETUP] if self._can_run_setup else []}

    async def _new(self, request: schema.NewSessionRequest) -> Json:
        chat = await self._open(request)
        return {"sessionId": chat.editor.session, **chat.choices.state()}

    async def _load(self, request: schema.LoadSessionRequest | schema.ResumeSessionRequest) -> Json:
        name = request.session_id
        if not name:
            raise RequestError(INVALID_PARAMS, "The session's id is empty. session/list gives the ids.")
        chat = self.chats.get(name)
        if chat and chat.editors_folders != _added_folders(request):
            # The list is the whole of what may be edited, and only a new agent can do without a folder.
            chat.require_idle()
            await self.chats.pop(name).close()
            chat = None
        chat = chat or await self._open(request, name)
        if isinstance(request, schema.LoadSessionRequest):
            await chat.replay()
        chat.get_ready()
        return chat.choices.state()

    async def _list(self, request: schema.ListSessionsRequest) -> Json:
        listing = await asyncio.to_thread(list_sessions, self._settings())
        folder = request.cwd and os.path.realpath(request.cwd)
        # An editor compares the folder as text, so it gets its own spelling back.
        sessions = [
            {"sessionId": name, "cwd": request.cwd or meta.workspace, "title": meta.title, "updatedAt": meta.updated}
            for name, meta in listing.sessions.items()
            if not folder or meta.workspace == folder
        ]
        return {"sessions": sessions}

    async def _close(self, request: schema.CloseSessionRequest) -> Json:
        chat = self._chat(request.session_id)
        del self.chats[request.session_id]
        await chat.close()
        return {}

    async def _delete(self, request: schema.DeleteSessionRequest) -> Json:
        """Only a session's whole id counts. One that is gone already, or was never saved, is no error."""
        name = request.session_id
        chat = self.chats.pop(name, None)
        if chat:
            await chat.close()
        config = self._settings()
        listing = await asyncio.to_thread(list_sessions, config)
        if name in listing.sessions:
            await asyncio.to_thread(delete_saved_session, config, name)
        return {}

    async def _prompt(self, request: schema.PromptRequest) -> Json:
        return {"stopReason": await self._chat(request.session_id).prompt(request.prompt)}

    async def _cancel(self, request: schema.CancelNotification) -> Json:
        self._chat(request.session_id).cancel()
        return {}

    async def _set_mode(self, request: schema.SetSessionModeRequest) -> Json:
        await self._chat(request.session_id).choose("mode", request.mode_id)
        return {}

    async def _set_option(self, request: schema.SetSessionConfigOptionSelectRequest) -> Json:
        chat = self._chat(request.session_id)
        await chat.choose(request.config_id, request.value)
        return {"configOptions": chat.choices.options()}

    def _chat(self, name: str) -> Chat:
        if name not in self.chats:
            raise RequestError(NOT_FOUND, f"Session {name!r} is not open here. Start a new one, or load it first.")
        return self.chats[name]

    async def _open(self, request: _Opening, saved: str = "") -> Chat:
        root = _folder(request.cwd)
        added = _added_folders(request)
        config = self._settings().for_project(root)
        passed, remarks = _mcp_servers(request.mcp_servers or ())
        # The user's own entry may choose among the server's tools, so it goes before the editor's.
        chat = Chat(replace(config, mcp=passed | config.mcp), root, EditorClient(self.connection, self._shares_buffers))
        chat.remarks += remarks
        try:
            await chat.open(saved, added)
        except BaseException:
            await chat.close()
            raise
        self.chats[chat.editor.session] = chat
        return chat


def _folder(path: str) -> Path:
    if not (os.path.isabs(path) and os.path.isdir(path)):  # noqa: PTH112, PTH117 - these never raise
        raise RequestError(INVALID_PARAMS, f"{path!r} is not the full path of a folder. Open your project's folder.")
    return Path(path).resolve()


def _added_folders(request: _Opening) -> list[Path]:
    return [_folder(path) for path in request.additional_directories or ()]


def _validated(method: str, shape: type[BaseModel], params: object) -> BaseModel:
    try:
        return shape.model_validate({} if params is None else params)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:3]:
            field = ".".join(map(str, fault["loc"])) or "params"
            faults.append(f"{field}: {fault['msg']}")
        fix = f"Send it as version {PROTOCOL_VERSION} of the protocol says."
        raise RequestError(INVALID_PARAMS, f"{method} is malformed. {'; '.join(faults)}. {fix}") from None


def _mcp_servers(servers: Sequence[object]) -> tuple[dict[str, McpServer], list[str]]:
    """The editor's MCP servers that treadle can use, and a remark on each of the others."""
    usable = {}
    remarks = []
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {each.name: each.value for each in server.env}
            usable[server.name] = McpServer(server.command, tuple(server.args), env)
        elif isinstance(server, schema.HttpMcpServer):
            usable[server.name] = McpServer(url=server.url, headers={each.name: each.value for each in server.headers})
        else:
            remarks.append(f"MCP server {getattr(server, 'name', '')} is left out. Connect it over stdio or HTTP.")
    return usable, remarks
