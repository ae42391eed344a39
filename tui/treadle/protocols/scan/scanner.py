"""The scanner of one reply: text goes in as it streams, and a `Reading` comes out at the end.

While the reply streams, `prose.py` divides it into stretches of prose and the candidates for calls between them, and
`feed` gives what can be shown so far. Nothing is decided until the reply is whole. `reading` then settles which
candidates are calls, adds the server's own calls and any patch in the prose, and names a fault if there is one.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby

from treadle.events import Draft
from treadle.messages import PROGRESS, READING_KINDS, WRITING_KINDS, Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Reading
from treadle.protocols.scan.intent import meant
from treadle.protocols.scan.patches_in_prose import extract_patches
from treadle.protocols.scan.prose import Prose
from treadle.protocols.scan.source import Source
from treadle.workspace.folder import Workspace

Shown = Text | Thinking | Draft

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


class Scanner:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._source = Source()
        self._prose = Prose(self._source, toolbox)
        self._parser = self._prose.read()

    def feed(self, text: str) -> list[Shown]:
        """What can be shown now. Text that may begin a call is held until that is known."""
        self._source.feed(text)
        return self._parsed()

    def close(self, truncated: bool = False) -> list[Shown]:
        self._source.close(truncated)
        return self._parsed()

    def reading(self, native: Sequence[ToolCall] = (), workspace: Workspace | None = None) -> Reading:
        """What the whole reply holds. Call it after `close`. `native` are the calls that the server has read."""
        prose = self._prose
        stretches: Sequence[str] = ["".join(stretch) for stretch in prose.stretches]
        found = self._calls_in_text(stretches)
        if native:
            self._add_native_calls(found, native)
        if self._toolbox.can_edit and not found.fault:
            stretches = self._take_patches(found, stretches, workspace)
        text = "".join(chain.from_iterable(zip(stretches, [*found.left_as_prose, ""], strict=True))).strip()
        if prose.progress:
            text = self._place_checklist(found, text)
        if prose.still_thinking and not (text or found.calls or found.fault):
            found.fault = _ONLY_THOUGHT
        if prose.invented is not None and not (prose.candidates or found.calls):
            found.fault = _INVENTED
        raw = "".join(self._source.taken[: prose.invented])
        # Beside native calls, the text does not hold all calls, so it cannot be replayed.
        if native or raw == text:
            raw = ""
        thinking = "".join(prose.thoughts).strip()
        calls = _without_repeated_edits(found.calls, self._toolbox)
        faulty = found.faulty.strip() if found.fault else ""
        return Reading(text, thinking, calls, raw, found.fault, faulty)

    def _calls_in_text(self, stretches: Sequence[str]) -> _Findings:
        """The calls that the model means, as far as the first faulty one."""
        candidates = self._prose.candidates
        found = _Findings()
        for candidate, is_meant, after in zip(candidates, meant(candidates, stretches), stretches[1:], strict=True):
            left = ""
            if not is_meant:
                left = candidate.raw
            elif found.fault:
                pass  # Nothing runs after a fault.
            elif _CLOSERS.search(after):
                found.fault = _CLOSED_TWICE
                found.faulty = candidate.raw + after
            else:
                found.fault = candidate.fault
                found.faulty = candidate.raw
                left = "".join(_answer(call) for call in candidate.calls if self._is_answer(call))
                found.calls += [self._toolbox.canonical(call) for call in candidate.calls if not self._is_answer(call)]
            found.left_as_prose.append(left)
        return found

    def _add_native_calls(self, found: _Findings, native: Sequence[ToolCall]) -> None:
        """Some servers leave a call in the text as well, whole or in part. That copy is neither a call nor a fault."""
        if not found.calls:
            found.fault = ""
        native_calls = [self._toolbox.canonical(call) for call in native]
        only_in_text = [call for call in found.calls if call not in native_calls]
        found.calls = only_in_text + native_calls

    def _take_patches(self, found: _Findings, stretches: Sequence[str], workspace: Workspace | None) -> Sequence[str]:
        """Make the patches in the prose the first call, and give the prose without them."""
        writes = [call for call in found.calls if self._toolbox.kind(call.name) in WRITING_KINDS]
        patches = extract_patches(stretches, writes, self._source.truncated, workspace)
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

    def _parsed(self) -> list[Shown]:
        """Let the parser read what has arrived, and give its pieces, with neighbours of one kind joined."""
        next(self._parser, None)
        shown, self._source.shown = self._source.shown, []
        if len(shown) < 2:
            return shown
        joined: list[Shown] = []
        for (kind, path), run in groupby(shown, lambda piece: (type(piece), getattr(piece, "path", ""))):
            text = "".join(piece.text for piece in run)
            if path:
                joined.append(Draft(path, text))
            elif kind is Text:
                joined.append(Text(text))
            else:
                joined.append(Thinking(text))
        return joined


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
