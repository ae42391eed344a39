"""Putting the agent's proposals to the user, as permission requests."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from treadle.acp.cards import Card, diff, location, prose, verbatim
from treadle.acp.relay import Relay
from treadle.acp.wire import Json
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.config.settings import ASKING_ABOUT_EDITS
from treadle.errors import TreadleError
from treadle.events import (
    ActionProposal,
    ChangeProposal,
    CommandProposal,
    Decision,
    FileProposal,
    Proposal,
    Verdict,
    describe_untested,
)
from treadle.printable import revealed

_ONCE = Decision(True)
_REFUSAL = Decision(False)
_ALWAYS = Decision(True, always=True, reach="conversation")

_Offers = dict[str, tuple[str, Decision]]
"""The ways to say yes: a label and a decision for each option's id."""


class Permissions:
    def __init__(self, relay: Relay) -> None:
        self.relay = relay
        self.agent = relay.agent

    async def approve(self, proposal: Proposal) -> Decision:
        """Ask about a command or another action. Changes to files go to `review`."""
        if isinstance(proposal, CommandProposal):
            return await self._approve_command(proposal)
        assert isinstance(proposal, ActionProposal), "the agent has a reviewer for files"
        # Reads run side by side, so with several cards open it is not known which of them asks.
        card = self.relay.open[0] if len(self.relay.open) == 1 else None
        content = [verbatim(proposal.detail, most=None)]
        offers: _Offers = {"allow": ("Allow", _ONCE)}
        if proposal.tool:
            offers["always"] = f"Allow `{proposal.tool}` for this session", _ALWAYS
        return await self.ask(card, proposal.title, content, offers)

    async def review(self, proposal: ChangeProposal) -> Decision:
        """Ask about a change set, on the card of its last call, once the trial has a result."""
        root = self.agent.root
        files = proposal.files
        card = next((card for card in reversed(self.relay.open) if card.writes), None)
        changes = proposal.decided(_ONCE)
        content = []
        if proposal.note:
            content.append(prose(proposal.note))
        content += await self._trial(proposal, changes, card)
        for file in files:
            content += await _warnings(file)
            content += _doubts(file)
        content += diffs(changes, root)

        offers: _Offers = {"allow": ("Allow", _ONCE)}
        if any(file.edit.doubted for file in files):
            whole = tuple(Decision(True, frozenset(range(len(file.edit.hunks)))) for file in files)
            offers["whole"] = "Allow with the parts in doubt", Decision(True, files=whole)
        if self.agent.overview().approve in ASKING_ABOUT_EDITS and not self.agent.planning:
            offers["always"] = "Allow all edits for this session", _ALWAYS
        subject = files[0].edit.path if len(files) == 1 else f"{len(files)} files"
        places = [location(file.edit, root) for file in files]
        return await self.ask(card, f"Change {subject} ({changes.counts})", content, offers, places)

    async def confirm(self, title: str, content: list[Json]) -> bool:
        """Ask for a yes on behalf of a slash command."""
        decision = await self.ask(None, title, content, {"allow": ("Allow", _ONCE)})
        return decision.approved

    async def ask(
        self, card: Card | None, title: str, content: list[Json], offers: _Offers, places: list[Json] | None = None
    ) -> Decision:
        """Ask on `card`, or on a new card if there is none. Any answer that is not among `offers` is a refusal."""
        if not card:
            return await self._ask_on_new_card(Card(title), content, offers)
        asking = replace(card, title=title, locations=places or card.locations)
        fields = asking.fields() | {"status": "pending", "content": content}
        await self.relay.change(card, **fields)
        decision = await self._request(fields, offers)
        if decision.approved:
            await self.relay.change(card, status="in_progress")
        else:
            card.shown_with = content
        return decision

    async def _ask_on_new_card(self, card: Card, content: list[Json], offers: _Offers) -> Decision:
        await self.relay.announce(card, "pending", content=content)
        status = "failed"
        try:
            decision = await self._request(card.fields() | {"status": "pending", "content": content}, offers)
            if decision.approved:
                status = "completed"
            return decision
        finally:
            await self.relay.change(card, status=status)

    async def _request(self, fields: Json, offers: _Offers) -> Decision:
        options = []
        for name, (label, decision) in offers.items():
            kind = "allow_always" if decision.always else "allow_once"
            options.append({"optionId": name, "name": label, "kind": kind})
        options.append({"optionId": "reject", "name": "Reject", "kind": "reject_once"})
        chosen = await self.relay.editor.choose(fields, options)
        if chosen not in offers:
            return _REFUSAL
        _, decision = offers[chosen]
        return decision

    async def _approve_command(self, proposal: CommandProposal) -> Decision:
        offers: _Offers = {"allow": ("Allow", _ONCE)}
        if proposal.prefix and not proposal.reason:
            offers["always"] = f"Allow `{proposal.prefix}` for this session", _ALWAYS
        if proposal.can_dry_run:
            offers["dry_run"] = "Show its changes first", Decision(True, dry_run=True)
        command = revealed(proposal.command)
        content = [verbatim(command, "sh", most=None), prose(f"In {proposal.folder}. {proposal.reason}".strip())]
        if proposal.warning:
            content.append(verbatim(revealed(proposal.warning)))
        card = self.relay.open[-1] if self.relay.open else None
        return await self.ask(card, command, content, offers)

    async def _trial(self, proposal: ChangeProposal, changes: ChangeSet, card: Card | None) -> list[Json]:
        if not (proposal.trial and changes):
            return []
        if card:
            waiting = prose(f"Trying the change with `{proposal.check}`…")
            await self.relay.change(card, status="in_progress", content=[waiting])
        try:
            verdict = await proposal.trial(changes)
        except (TreadleError, OSError) as error:
            return [prose(f"The change could not be tried: {error}")]
        if not verdict:
            return [prose(f"The change could not be tried with `{proposal.check}`, so it is untested.")]
        content = [prose(_outcome(verdict))]
        if verdict.lines:
            content.append(verbatim("\n".join(verdict.lines)))
        return content


def diffs(edits: Iterable[FileEdit], root: Path) -> list[Json]:
    parts = []
    for edit in edits:
        parts += diff(edit, root)
    return parts


def _outcome(verdict: Verdict) -> str:
    if verdict.needs:
        return f"○ `{verdict.command}` could not be tried: needs {verdict.needs}. The sandbox's settings can open that."
    if verdict.passed:
        words = f"✓ `{verdict.command}` passes with this change"
        if verdict.failed_before:
            words += ", and fails without it"
        if untested := describe_untested(verdict.functions):
            words += f", but {untested}"
    else:
        words = f"✗ `{verdict.command}` fails with this change"
        if verdict.failed_before:
            words += ", and failed before too"
        elif verdict.failed_before is not None:
            words += ", and passed before"
    return f"{words} ({verdict.seconds:.1f} s)."


async def _warnings(file: FileProposal) -> list[Json]:
    warnings = file.warnings
    if file.late_warnings:
        warnings += await file.late_warnings()
    return [prose(f"Warning: {file.edit.path}: {warning}") for warning in warnings]


def _doubts(file: FileProposal) -> list[Json]:
    """An editor's answer cannot name hunks, so those in doubt are shown apart, and go in together or not at all."""
    doubted = file.edit.doubted
    if not doubted:
        return []
    reasons = " ".join(dict.fromkeys(doubted.values()))
    hunks = file.edit.only(doubted).unified()
    return [prose(f"In doubt, and left out of {file.edit.path}: {reasons}"), verbatim(hunks, "diff", most=None)]
