"""One session in the editor: an agent, and the prompt that it is working on."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from pathlib import Path

from acp import RequestError

from treadle.acp.choices import Choices
from treadle.acp.editor import EditorClient
from treadle.acp.permissions import Permissions
from treadle.acp.prompts import PromptReader
from treadle.acp.relay import Relay
from treadle.acp.user import EditorUser, available_commands
from treadle.acp.wire import INVALID_REQUEST, Json
from treadle.commands import run_slash
from treadle.config import Config
from treadle.errors import TreadleError
from treadle.events import CallFinished, ChangeProposal, Decision, Enclosures, Event, Finished, Proposal, Usage
from treadle.slash import Slash, parse_slash
from treadle.wiring import build_agent

_STOP_REASONS = {"step_limit": "max_turn_requests", "stopped": "cancelled"}

logger = logging.getLogger(__name__)


class Chat:
    def __init__(self, config: Config, root: Path, editor: EditorClient) -> None:
        self.agent = build_agent(config, root, self._approve, reviewer=self._review)
        self.editor = editor
        self.relay = Relay(editor, self.agent)
        self.choices = Choices(self.agent, editor)
        self.editors_folders: list[Path] = []
        self.remarks: list[str] = []
        """What the user is to hear with the next answer. Editors expect no message between prompts."""
        self._permissions = Permissions(self.relay)
        self._offered: list[Json] = []
        self._unsaved: list[str] = []
        self._work: asyncio.Task[str] | None = None
        self._readying: set[asyncio.Task[None]] = set()
        self._in_turn = False
        self._cancelled = False

    async def open(self, saved: str, folders: list[Path]) -> None:
        """Connect, in a new session or the `saved` one. The model may edit in `folders` too."""
        agent = self.agent
        self.editors_folders = folders
        for folder in folders:
            agent.add_folder(folder)
        if saved:
            await agent.open_session(await asyncio.to_thread(agent.sessions.open, saved))
        now = agent.overview()
        self.editor.session = saved or now.session
        if now.begun_in != str(agent.root):
            self.remarks.append(f"This session was begun in {now.begun_in}. Its tools now work in {agent.root}.")
        await agent.set_approve(now.approve)
        await agent.connect()
        await self.choices.list_models()

    async def replay(self) -> None:
        self.require_idle()
        self.relay.begin()
        await self.relay.show_conversation()
        self._offered = []

    def get_ready(self) -> None:
        """Offer the commands, and have the model load and read the conversation while the user types."""
        task = asyncio.create_task(self._ready())
        self._readying.add(task)
        task.add_done_callback(self._readying.discard)

    async def prompt(self, blocks: Sequence[object]) -> str:
        """Answer a prompt, and return the protocol's stop reason."""
        if self._work and self._cancelled:
            await asyncio.wait((self._work,))
        self.require_idle()
        self._cancelled = False
        work = asyncio.create_task(self._answer(blocks))
        self._work = work
        try:
            await asyncio.wait((work,))
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait((work,))
            raise
        if work.cancelled():
            return "cancelled"
        return work.result()

    def cancel(self) -> None:
        if self._in_turn:
            # Unlike a cancelled task, a turn that is stopped goes on to report what it kept.
            self.agent.stop()
        elif self._work and not self._cancelled:
            self._work.cancel()
        self._cancelled = True

    async def choose(self, option: str, value: str) -> None:
        if option != "mode":
            self.require_idle()
        was_planning = self.agent.planning
        await self.choices.choose(option, value)
        await self.choices.tell()
        if option != "mode" or was_planning != self.agent.planning:
            self.get_ready()

    def require_idle(self) -> None:
        if self._busy:
            raise RequestError(INVALID_REQUEST, "This session is working on a prompt. Wait for it, or cancel it.")

    async def close(self) -> None:
        self.cancel()
        for task in self._readying:
            task.cancel()
        await asyncio.gather(*self._readying, return_exceptions=True)
        if self._work:
            await asyncio.gather(self._work, return_exceptions=True)
        await self.agent.close()

    @property
    def _busy(self) -> bool:
        return bool(self._work and not self._work.done())

    async def _approve(self, proposal: Proposal) -> Decision:
        return await self._permissions.approve(proposal)

    async def _review(self, proposal: ChangeProposal) -> Decision:
        return await self._permissions.review(proposal)

    async def _ready(self) -> None:
        await self._offer_commands()
        try:
            if not self._busy:
                notices = await self.agent.prepare()
                self.remarks += (notice.text for notice in notices)
            if not self._busy:
                now = self.agent.overview()
                await self.relay.event(Usage(now.context_tokens, now.window, 0))
                await self.agent.warm()
        except TreadleError as error:
            # The next prompt meets the same trouble, and reports it.
            logger.warning("not ready: %s", error)

    async def _offer_commands(self) -> None:
        commands = await available_commands(self.agent)
        if commands != self._offered:
            self._offered = commands
            await self.editor.update("available_commands_update", availableCommands=commands)

    async def _answer(self, blocks: Sequence[object]) -> str:
        text, enclosures = await PromptReader(self.agent.workspace, self.editor).read(blocks, self._unsaved)
        self._unsaved = list(enclosures.unsaved)
        self.relay.begin()
        await self._offer_commands()
        await self._pass_on_remarks()
        if text.startswith("!") and text[1:].strip():
            return await self._follow(self.agent.shell(text[1:].strip()))
        slash = parse_slash(text)
        if slash:
            return await self._run_command(slash, enclosures)
        return await self._follow(self.agent.run(text, enclosures))

    async def _run_command(self, slash: Slash, enclosures: Enclosures) -> str:
        user = EditorUser(self._permissions, enclosures)
        try:
            await run_slash(self.agent, slash, user)
        except TreadleError as error:
            await self.relay.say(str(error))
        await self.choices.tell()
        if self._cancelled:
            return "cancelled"
        if user.turn:
            return await self._follow(user.turn)
        return "end_turn"

    async def _follow(self, turn: AsyncGenerator[Event]) -> str:
        self._in_turn = True
        try:
            async with aclosing(turn):
                async for event in turn:
                    await self.relay.event(event)
                    if isinstance(event, CallFinished | Finished):
                        # "Allow all edits" changes the mode.
                        await self.choices.tell()
        finally:
            self._in_turn = False
        assert isinstance(event, Finished)
        await self._pass_on_remarks()
        if self._cancelled:
            return "cancelled"
        if event.reason == "error":
            raise TreadleError(event.message)
        if event.message:
            await self.relay.remark(event.message)
        return _STOP_REASONS.get(event.reason, "end_turn")

    async def _pass_on_remarks(self) -> None:
        while self.remarks:
            await self.relay.remark(self.remarks.pop(0))
