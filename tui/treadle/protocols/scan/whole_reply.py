"""Settling what a whole reply holds: its text, its calls, and a fault if there is one.

The candidates that the model means become calls, beside the server's own calls and any patch in the prose. Where
`intent.py` cannot tell what is meant, the reply is read once for each answer that the model could give, and the
readings go to the agent as a `Ambiguity`.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from treadle.errors import Refusal
from treadle.messages import PROGRESS, READING_KINDS, WRITING_KINDS, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Ambiguity, Answer, Reading
from treadle.protocols.scan.candidates import Candidate
from treadle.protocols.scan.intent import Stake, Verdict, judge_calls, meant_positions
from treadle.protocols.scan.patches_in_prose import Patches
from treadle.protocols.scan.prose import Prose
from treadle.workspace.folder import Workspace

_MOST_NAMED = 5
_LONGEST_TARGET = 80
# Other agents end a turn with a call. Here its text is simply the answer.
_ANSWERS = ("attempt_completion", "ask_followup_question", "plan_mode_respond", "final_answer")
# After a call, these show that a value held its own closing tags and was taken to end too early.
_CLOSERS = re.compile(r"(?m)^</(?:content|parameter|new_text|arg_value)>")
_CLOSED_TWICE = "A call was not run, because its closing tags appear twice. Send it again, with them only at its end."
_INVENTED = "You wrote a tool's result yourself, so nothing was run. Call the tool and wait, or answer in words."
_TO_DO = re.compile(r"\[ *\]")
_ONLY_PLAN = "A checklist alone does nothing. Call a tool for its next step, or answer in words."
_ONLY_THOUGHT = "Your reply ended inside your thinking, where nothing is run. Close it, then answer or call a tool."


@dataclass(slots=True)
class _Findings:
    """What a reply has been found to hold so far."""

    calls: list[ToolCall] = field(default_factory=list)
    left_as_prose: list[str] = field(default_factory=list)
    """For each candidate, the text that stays in its place."""
    fault: str = ""
    faulty: str = ""
    """The text of the call that has the fault."""


class WholeReply:
    """A reply that `prose` has read to its end. `native` are the calls that the server has read."""

    def __init__(self, prose: Prose, native: Sequence[ToolCall], workspace: Workspace | None) -> None:
        self._prose = prose
        self._toolbox = prose.toolbox
        self._native = native
        self._workspace = workspace
        self._written = "".join(prose.source.taken[: prose.invented])
        self._stretches = ["".join(stretch) for stretch in prose.stretches]
        self._candidates = list(map(_faulty_if_closed_twice, prose.candidates, self._stretches[1:]))
        self._groups = judge_calls(self._candidates, self._stretches, self._stake)
        self._patches = Patches(self._stretches)

    def reading(self) -> Reading:
        doubtful_calls = [group for group in self._groups if group.is_doubtful]
        doubtful_patches = [group for group in self._patches.groups if group.is_doubtful]
        doubtful = doubtful_calls + doubtful_patches
        with_all = self._read("all")
        if not doubtful:
            return with_all
        with_none = self._read("none")
        makes_no_difference = (with_all.calls, with_all.fault) == (with_none.calls, with_none.fault)
        if makes_no_difference:
            return with_all
        readings: dict[Answer, Reading] = {"all": with_all, "none": with_none}
        if len(doubtful_calls) > 1 or len(doubtful_patches) > 1:
            readings["last"] = self._read("last")
        presumed: Answer = "none"
        if all(group.verdict is Verdict.LIKELY for group in doubtful):
            presumed = "all"
        captions = [self._caption(group.positions) for group in doubtful_calls]
        captions += [self._patches.caption(group.positions) for group in doubtful_patches]
        subject = ", ".join(captions[:_MOST_NAMED])
        if len(captions) > _MOST_NAMED:
            subject += " and the rest"
        return replace(readings[presumed], ambiguity=Ambiguity(self._written, subject, readings, presumed))

    def _read(self, answer: Answer) -> Reading:
        """What the reply holds if `answer` says which of the doubtful calls and patches are meant."""
        prose = self._prose
        stretches: Sequence[str] = self._stretches
        found = self._calls_in_text(answer)
        if self._native:
            self._add_native_calls(found)
        if self._toolbox.can_edit and not found.fault:
            stretches = self._take_patches(found, answer)
        text = "".join(chain.from_iterable(zip(stretches, [*found.left_as_prose, ""], strict=True))).strip()
        if prose.progress:
            text = self._place_checklist(found, text)
        if prose.still_thinking and not (text or found.calls or found.fault):
            found.fault = _ONLY_THOUGHT
        if prose.invented is not None and not (prose.candidates or found.calls):
            found.fault = _INVENTED
        raw = self._written
        # Beside native calls, the text does not hold all calls, so it cannot be replayed.
        if self._native or raw == text:
            raw = ""
        thinking = "".join(prose.thoughts).strip()
        calls = _without_repeated_edits(found.calls, self._toolbox)
        faulty = found.faulty.strip() if found.fault else ""
        return Reading(text, thinking, calls, raw, found.fault, faulty)

    def _calls_in_text(self, answer: Answer) -> _Findings:
        """The calls that the model means, as far as the first faulty one."""
        meant = meant_positions(self._groups, answer)
        found = _Findings()
        for position, candidate in enumerate(self._candidates):
            left = ""
            if position not in meant:
                left = candidate.raw
            elif not found.fault:
                found.fault = candidate.fault
                found.faulty = candidate.raw
                if candidate.fault == _CLOSED_TWICE:
                    found.faulty += self._stretches[position + 1]
                left = "".join(_answer(call) for call in candidate.calls if self._is_answer(call))
                found.calls += [self._toolbox.canonical(call) for call in candidate.calls if not self._is_answer(call)]
            found.left_as_prose.append(left)
        return found

    def _add_native_calls(self, found: _Findings) -> None:
        """Some servers leave a call in the text as well, whole or in part. That copy is neither a call nor a fault."""
        if not found.calls:
            found.fault = ""
        native_calls = [self._toolbox.canonical(call) for call in self._native]
        only_in_text = [call for call in found.calls if call not in native_calls]
        found.calls = only_in_text + native_calls

    def _take_patches(self, found: _Findings, answer: Answer) -> Sequence[str]:
        """Make the patches in the prose the first call, and give the prose without them."""
        writes = [call for call in found.calls if self._toolbox.kind(call.name) in WRITING_KINDS]
        patches = self._patches.extract(answer, writes, self._prose.source.truncated, self._workspace)
        found.fault = patches.fault
        if patches.call:
            found.calls.insert(0, self._toolbox.canonical(patches.call))
        return patches.prose

    def _place_checklist(self, found: _Findings, text: str) -> str:
        """Put a checklist that stood outside any call into the last call, or else after `text`. Gives the text."""
        checklist = self._prose.progress
        if found.calls:
            found.calls[-1].arguments.setdefault(PROGRESS, checklist)
            return text
        is_only_a_plan = not text and _TO_DO.search(checklist)
        # Where the model cannot write, a plan may be all that is wanted.
        if is_only_a_plan and self._toolbox.can_edit and not found.fault:
            found.fault = _ONLY_PLAN
        return f"{text}\n{checklist}".strip()

    def _is_answer(self, call: ToolCall) -> bool:
        return call.name in _ANSWERS and not self._toolbox.knows(call.name)

    def _stake(self, written: ToolCall) -> Stake:
        call = self._toolbox.canonical(written)
        kind = self._toolbox.kind(call.name)
        if kind in READING_KINDS or self._is_answer(written):
            return Stake.NOTHING
        if kind == "delete":
            return Stake.DELETION
        if kind == "edit" or (kind == "write" and not self._exists(str(call.arguments.get("path")))):
            return Stake.ADDITION
        return Stake.OTHER

    def _exists(self, path: str) -> bool:
        if self._workspace is None:
            return False
        try:
            return os.path.lexists(self._workspace.entry(self._workspace.meant(path)))
        except Refusal:
            return False

    def _caption(self, positions: range) -> str:
        """The first of some candidates in a few words, such as "delete_file a.py"."""
        calls = self._candidates[positions.start].calls
        if not calls:
            return "the malformed call"
        call = self._toolbox.canonical(calls[0])
        target = str(call.arguments.get("path") or call.arguments.get("command") or "")
        first_line = target.partition("\n")[0]
        caption = f"{call.name} {first_line[:_LONGEST_TARGET]}".strip()
        if len(calls) > 1 or len(positions) > 1:
            caption += " and the calls after it"
        return caption


def _faulty_if_closed_twice(candidate: Candidate, after: str) -> Candidate:
    if _CLOSERS.search(after):
        return replace(candidate, calls=[], fault=_CLOSED_TWICE)
    return candidate


def _without_repeated_edits(calls: Sequence[ToolCall], toolbox: Toolbox) -> tuple[ToolCall, ...]:
    """`calls` without an edit that repeats an earlier one, since an edit that adds lines would apply twice.

    A repeat stays if a call between the two may have changed the file.
    """
    kept = []
    edits = set()
    for call in calls:
        if toolbox.kind(call.name) == "edit":
            arguments = call.arguments | {PROGRESS: "", "path": posixpath.normpath(str(call.arguments.get("path")))}
            edit = repr(sorted((key, repr(value)) for key, value in arguments.items()))
            if edit in edits:
                continue
            edits.add(edit)
        elif toolbox.kind(call.name) not in READING_KINDS:
            edits.clear()
        kept.append(call)
    return tuple(kept)


def _answer(call: ToolCall) -> str:
    return str(next(iter(call.arguments.values()), ""))
