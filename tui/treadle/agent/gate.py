"""Who may say yes: the settings, what the user allowed earlier, or the user.

Every effect that the model wants is a proposal, and `Gate.ask` gives the decision on it. Where the level of approval
lets the proposal pass, nobody is asked. Otherwise the front end is: its `Reviewer` about a change set, and its
`Approver` about anything else.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from treadle.changes.edit import FileEdit
from treadle.config import Config, add_to_setting
from treadle.config.settings import ASKING_ABOUT_EDITS
from treadle.errors import TreadleError
from treadle.event_stream import EventStream
from treadle.events import (
    ActionProposal,
    Approver,
    ChangeProposal,
    CommandProposal,
    Decision,
    FileProposal,
    Notice,
    Proposal,
    Reviewer,
)
from treadle.shell.allowlist import arguments_of, is_allowed
from treadle.shell.sandbox import require_sandbox
from treadle.tools.door import Closed, Door
from treadle.workspace.secrets import names_a_secret


class Gate:
    def __init__(self, config: Config, root: Path, approver: Approver, reviewer: Reviewer | None = None) -> None:
        self.config = config
        self.level: str = config.approve
        """What passes unasked, as `--approve` names it."""
        self._root = root
        self._approver = approver
        self._reviewer = reviewer
        self._allowed = list(config.allow_commands)
        self._allowed_in_conversation: list[str] = []
        self._allowed_tools: set[str] = set()
        self._sandbox_works = False
        self._one_question_at_a_time = asyncio.Lock()

    @classmethod
    def wide_open(cls, config: Config, root: Path) -> "Gate":
        """A gate that lets everything through, for what the user does by hand."""

        async def agree(_: Proposal) -> Decision:
            return Decision(True)

        gate = cls(config, root, agree)
        gate.level = "all"
        return gate

    def start_conversation(self) -> None:
        """Drop what was granted for the last conversation only."""
        self.level = self.config.approve
        self._allowed_in_conversation.clear()
        self._allowed_tools.clear()

    async def set_level(self, level: str) -> None:
        """Refuses "sandboxed" where no sandbox works."""
        if level == "sandboxed" and not self._sandbox_works:
            await require_sandbox(self.config, self._root)
            self._sandbox_works = True
        self.level = level

    def passes(self, proposal: Proposal | ChangeProposal) -> bool:
        """Whether `proposal` goes through unasked."""
        if self.level == "all":
            return True
        match proposal:
            case ChangeProposal(files):
                return not proposal.always_asks and all(self.passes(file) for file in files)
            case FileProposal():
                return self.level not in ASKING_ABOUT_EDITS and not proposal.sensitive
            case CommandProposal() if not proposal.reason:
                return self.level == "sandboxed" or self._is_allowed(proposal.command)
            case ActionProposal():
                return proposal.tool in self._allowed_tools
        return False

    def lands_unasked(self, edits: Iterable[FileEdit]) -> bool:
        """Whether the level of approval lets these edits through without a review."""
        return all(self.passes(FileProposal(edit)) for edit in edits)

    def tries_as_read(self, proposal: Proposal) -> bool:
        """Whether a command that would ask may first be tried in the read-only sandbox."""
        return self.level != "none" and not self.passes(proposal)

    def asks_reviewer(self, proposal: FileProposal | ChangeProposal) -> bool:
        return self._reviewer is not None and not self.passes(proposal)

    def is_sensitive(self, path: Path) -> bool:
        """Whether writing here could run code or grant a permission: git's hooks and settings, and treadle's own."""
        folders = self.config.folders
        target = _casefolded(path)
        if ".git" in target.parts:
            return True
        own_places = (folders.config, folders.data, folders.config_file)
        return any(target.is_relative_to(_casefolded(place.resolve())) for place in own_places)

    async def ask(self, proposal: Proposal | ChangeProposal, stream: EventStream) -> Decision:
        """The front end is asked only once it has shown what led to the question."""
        async with self._one_question_at_a_time:
            while not self.passes(proposal):
                await stream.until_shown()
                decision = await self._ask_front_end(proposal)
                try:
                    await self._grant(proposal, decision, stream)
                except TreadleError as error:
                    stream.emit(Notice(str(error), "warning"))
                    if decision.sandboxed:
                        # The answer was given for a sandbox that does not work, so it must not stand.
                        continue
                return decision
        return Decision(True, sandboxed=self._passes_only_in_sandbox(proposal))

    async def ask_about_changes(
        self, proposal: ChangeProposal, stream: EventStream, answered: dict[FileEdit, Decision]
    ) -> Decision:
        """Where no reviewer sees the set, each file passes or is put to the approver, and the warnings are notices.

        `answered` keeps the answer for each file, so that a set that is shown again asks only about what differs.
        """
        if self.asks_reviewer(proposal):
            return await self.ask(proposal, stream)
        if proposal.note:
            stream.emit(Notice(proposal.note, "warning"))
        for file in proposal.files:
            if file.edit not in answered:
                answered[file.edit] = await self._ask_about_file(file, stream)
        return Decision(True, files=tuple(answered[file.edit] for file in proposal.files))

    async def ask_to_read(self, closed: Closed, door: Door, stream: EventStream) -> Decision:
        """Ask whether the model may see a secret, or a file outside the workspace. A yes opens the door to it."""
        decision = await self.ask(ActionProposal(f"Let the model read {closed.name}", str(closed)), stream)
        if decision.approved:
            door.permit(closed.name)
        return decision

    async def _ask_front_end(self, proposal: Proposal | ChangeProposal) -> Decision:
        if isinstance(proposal, ChangeProposal):
            assert self._reviewer
            return await self._reviewer(proposal)
        return await self._approver(proposal)

    async def _ask_about_file(self, file: FileProposal, stream: EventStream) -> Decision:
        edit = file.edit
        warnings = list(file.warnings)
        for reason in edit.doubted.values():
            warnings.append(f"A hunk was left out. {reason}")
        if self.passes(file):
            for warning in warnings:
                stream.emit(Notice(f"{edit.path}: {warning}", "warning"))
        # An approver that knows only edits would take these for an unchanged or an emptied file.
        if edit.moved_from:
            warnings.insert(0, f"Moves {edit.moved_from} here")
        if edit.deleted:
            warnings.insert(0, f"Deletes {edit.path}")
        return await self.ask(replace(file, warnings=tuple(warnings)), stream)

    async def _grant(self, proposal: Proposal | ChangeProposal, decision: Decision, stream: EventStream) -> None:
        """Act on the part of an answer that goes beyond its question: "use the sandbox from now on", or "always"."""
        if not decision.approved:
            return
        if decision.sandboxed:
            await self.set_level("sandboxed")
            return
        if not decision.always:
            return
        if isinstance(proposal, FileProposal | ChangeProposal) and self.level in ASKING_ABOUT_EDITS:
            self.level = "edits"
        elif isinstance(proposal, CommandProposal) and proposal.prefix:
            self._allow(proposal.prefix, decision, stream)
        elif isinstance(proposal, ActionProposal) and proposal.tool:
            self._allowed_tools.add(proposal.tool)

    def _allow(self, prefix: str, decision: Decision, stream: EventStream) -> None:
        if decision.reach == "conversation":
            self._allowed_in_conversation.append(prefix)
            return
        self._allowed.append(prefix)
        folders = self.config.folders
        if decision.reach == "project":
            add_to_setting(folders, "allow_commands", prefix, self._root)
            where = "in this project"
        else:
            add_to_setting(folders, "allow_commands", prefix, None)
            where = "in every project"
        text = (
            f"Commands that start with `{prefix}` now run unasked {where}. "
            f"To take that back, remove it from allow_commands in {folders.config_file} and restart."
        )
        stream.emit(Notice(text, "warning"))

    def _passes_only_in_sandbox(self, proposal: Proposal | ChangeProposal) -> bool:
        if self.level != "sandboxed" or not isinstance(proposal, CommandProposal):
            return False
        return not self._is_allowed(proposal.command)

    def _is_allowed(self, command: str) -> bool:
        """Allowing a program, such as `tail`, is no leave to read a secret with it."""
        if not is_allowed(command, [*self._allowed, *self._allowed_in_conversation]):
            return False
        return not any(names_a_secret(argument, self._root) for argument in arguments_of(command))


def _casefolded(path: Path) -> Path:
    """On macOS two spellings that differ in letter case name one file."""
    return Path(str(path).casefold())
