"""One reply's text in, pieces to show and then a reading out."""

import posixpath
import re
from collections.abc import Sequence
from itertools import chain, groupby

from treadle.events import Draft
from treadle.messages import PROGRESS, READING_KINDS, WRITING_KINDS, Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Reading
from treadle.protocols.scan.intent import meant
from treadle.protocols.scan.patches import patched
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
        """After `close`. `native` are the calls that the server has read."""
        prose, writable = self._prose, self._toolbox.can_edit
        stretches: Sequence[str] = ["".join(stretch) for stretch in prose.stretches]
        calls, left, fault, faulty = self._calls(stretches)
        if native:
            # Some servers leave a call in the text as well.
            native = list(map(self._toolbox.canonical, native))
            calls, fault = [*(call for call in calls if call not in native), *native], fault if calls else ""
        if writable and not fault:
            writes = [call for call in calls if self._toolbox.kind(call.name) in WRITING_KINDS]
            patch = patched(stretches, writes, self._source.truncated, workspace)
            stretches, fault = patch.prose, patch.fault
            calls[:0] = [self._toolbox.canonical(patch.call)] if patch.call else []
        text = "".join(chain.from_iterable(zip(stretches, [*left, ""], strict=True))).strip()
        if prose.progress and calls:
            calls[-1].arguments.setdefault(PROGRESS, prose.progress)
        elif prose.progress:
            # Where the model cannot write, a plan may be all that is wanted.
            if _TO_DO.search(prose.progress) and not text and writable:
                fault = fault or _ONLY_PLAN
            text = f"{text}\n{prose.progress}".strip()
        if prose.still_thinking and not (text or calls or fault):
            fault = _ONLY_THOUGHT
        if prose.invented is not None and not (prose.candidates or calls):
            fault = _INVENTED
        # Beside native calls, the text does not hold all calls, so it cannot be replayed.
        raw = "" if native else "".join(self._source.taken[: prose.invented])
        thinking = "".join(prose.thoughts).strip()
        return Reading(
            text, thinking, _once(calls, self._toolbox), "" if raw == text else raw, fault, faulty if fault else ""
        )

    def _calls(self, stretches: Sequence[str]) -> tuple[list[ToolCall], list[str], str, str]:
        """The calls before the first faulty one, what stays as prose of each candidate, the fault and its text."""
        candidates, fault, faulty = self._prose.candidates, "", ""
        calls: list[ToolCall] = []
        left = []
        for found, runs, after in zip(candidates, meant(candidates, stretches), stretches[1:], strict=True):
            left.append("" if runs else found.raw)
            if runs and not fault and _CLOSERS.search(after):
                fault, faulty = _CLOSED_TWICE, found.raw + after
            elif runs and not fault:
                fault, faulty = found.fault, found.raw
                left[-1] = "".join(_answer(call) for call in found.calls if self._is_answer(call))
                calls += [self._toolbox.canonical(call) for call in found.calls if not self._is_answer(call)]
        return calls, left, fault, faulty.strip()

    def _is_answer(self, call: ToolCall) -> bool:
        return call.name in _ANSWERS and not self._toolbox.knows(call.name)

    def _parsed(self) -> list[Shown]:
        next(self._parser, None)
        shown, self._source.shown = self._source.shown, []
        if len(shown) < 2:
            return shown
        joined: list[Shown] = []
        for (kind, path), run in groupby(shown, lambda piece: (type(piece), getattr(piece, "path", ""))):
            text = "".join(piece.text for piece in run)
            joined.append(Draft(path, text) if path else Text(text) if kind is Text else Thinking(text))
        return joined


def _once(calls: Sequence[ToolCall], toolbox: Toolbox) -> tuple[ToolCall, ...]:
    """An edit that adds lines would match again, so its double is dropped, unless the file may have changed between."""
    kept, edits = [], set()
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
