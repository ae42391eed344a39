"""Telling a key that answers a proposal from the first letter of a sentence.

The `y` of "yes, but" is the same key as the `y` that approves, and only what follows tells them apart. So an answer
is held until the keyboard has been quiet for a moment. If more is typed instead, all of it goes to the prompt.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from textual.events import Key

PAUSE_SECONDS = 0.6
"""Longer than a slow typist's gap between letters, and than most keyboards wait before a held key repeats."""
LONGEST_PAUSE_SECONDS = 1.5
REACTION_SECONDS = 0.25
"""A key pressed this soon after a proposal appears cannot be an answer to it."""
REPEAT_SECONDS = 0.5
"""For this long after the pause, the same key again is a repeat of it and not a new answer."""

_GRACE_SECONDS = 0.03
_TYPING_KEYS = {"enter", "backspace", "ctrl+j", "shift+enter"}
# Some terminals report these by themselves, as before each capital letter.
_MODIFIER_KEYS = ("left_", "right_", "iso_level", "caps_lock", "num_lock")


@dataclass(frozen=True)
class Meaning:
    """What a key does in the pane."""

    kind: Literal["answer", "move", "look"]
    """An answer cannot be taken back. Moving, ticking and changing the look can, so those act at once."""
    act: Callable[[], Awaitable[object]]
    label: str = ""


class KeyGuard:
    """Sees every key of the app, in order and before any widget does."""

    def __init__(
        self,
        to_prompt: Callable[[str], None],
        bookmark: Callable[[], Callable[[], None]],
        announce: Callable[[str], None],
        after_keys: Callable[[Callable[[], Awaitable[None]]], object],
    ) -> None:
        """`bookmark` gives a function that puts the pane back as it is now, and `announce` shows a held answer.

        `after_keys` runs a function once the keys that have already arrived are dealt with.
        """
        self._to_prompt = to_prompt
        self._bookmark = bookmark
        self._announce = announce
        self._after_keys = after_keys
        self._held: list[Key] = []
        """The keys since the last pause, which may yet turn out to be the start of a sentence."""
        self._only_moves = True
        """Whether all the held keys were moves. Only then can one more key still be meant for the pane."""
        self._answer: Meaning | None = None
        self._restore: Callable[[], None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._last = Key("", None)
        self._last_was: Literal["answer", "text", "other"] = "other"
        self._gaps: deque[float] = deque(maxlen=40)
        """The seconds between the letters that the user typed last."""
        self._open_from = float("inf")

    @property
    def pause(self) -> float:
        """How long the keyboard must be quiet before an answer counts. A slow typist gets longer."""
        if len(self._gaps) < 8:
            return PAUSE_SECONDS
        usual = sorted(self._gaps)[len(self._gaps) * 3 // 4]
        return max(PAUSE_SECONDS, min(2 * usual, LONGEST_PAUSE_SECONDS))

    @property
    def is_quiet(self) -> bool:
        """Whether no key is held, so that the next one is judged by itself."""
        return not self._held

    @property
    def is_open(self) -> bool:
        return time.monotonic() >= self._open_from

    def open(self) -> float:
        """Something new waits for an answer. Return the seconds until a key can be one."""
        self.close()
        now = time.monotonic()
        self._open_from = now + REACTION_SECONDS
        if self._last_was == "answer":
            repeats_end = self._last.time + self.pause + REPEAT_SECONDS
            self._open_from = max(self._open_from, repeats_end)
        return self._open_from - now

    def close(self) -> None:
        """The proposal is gone: drop a held answer, and take no other until `open`."""
        self._open_from = float("inf")
        self._hold(None)

    def release(self) -> None:
        """The held keys were text after all: take back what they did, and type them into the prompt."""
        text = "".join(key.character or "" for key in self._held if key.is_printable)
        restore = self._restore
        self._forget()
        if restore:
            restore()
        self._to_prompt(text)

    def overhear(self, key: Key) -> None:
        """A key that goes to a dialog. It is never held, but a repeat of it must not answer once the dialog is gone."""
        self._forget()
        self._last = key
        self._last_was = "text" if key.is_printable else "other"

    async def takes(self, key: Key, meaning: Meaning | None, focused: bool) -> bool:
        """Whether `key` is dealt with. If not, it goes on to whatever has the focus by then."""
        if key.key.startswith(_MODIFIER_KEYS):
            return False
        gap = key.time - self._last.time
        repeated = key.key == self._last.key and gap < self.pause + REPEAT_SECONDS
        can_answer = not repeated and key.time >= self._open_from
        after_text = self._last_was == "text"
        after_answer = self._last_was == "answer"
        mid_sentence = after_text and gap < self.pause
        self._last = key
        self._last_was = "answer" if meaning and meaning.kind == "answer" else "other"

        if not (key.is_printable or key.key in _TYPING_KEYS):
            # No sentence holds such a key, so it need not wait.
            self._forget()
            if meaning and (can_answer or meaning.kind != "answer"):
                await meaning.act()
            return meaning is not None
        if repeated and after_answer:
            # An answer's key is being held down, and must not answer the next proposal too.
            self._last_was = "answer"
            self._keep(key, moves=False)
            return True
        if meaning and not mid_sentence and (self._only_moves or repeated):
            await self._take_for_now(key, meaning, can_answer)
            return True

        if self._held or (focused and key.is_printable):
            self.release()
        self._last_was = "text" if key.is_printable else "other"
        if after_text and key.is_printable and not repeated and gap < LONGEST_PAUSE_SECONDS:
            self._gaps.append(gap)
        return False

    async def _take_for_now(self, key: Key, meaning: Meaning, can_answer: bool) -> None:
        """Take a key as meant for the pane, in a way that `release` can still take back."""
        if not self._restore:
            self._restore = self._bookmark()
        self._keep(key, moves=meaning.kind == "move")
        if meaning.kind != "answer":
            await meaning.act()
        elif can_answer:
            self._hold(meaning)

    def _keep(self, key: Key, moves: bool) -> None:
        self._held.append(key)
        if not moves:
            self._only_moves = False
        self._wait(self.pause - _GRACE_SECONDS, self._nearly_quiet)

    def _nearly_quiet(self) -> None:
        # After a stall this timer fires before the keys of that time are read, so they get a moment to come in.
        last = self._last
        self._wait(_GRACE_SECONDS, lambda: self._after_keys(lambda: self._quiet_since(last)))

    async def _quiet_since(self, key: Key) -> None:
        if key is self._last:
            answer = self._answer
            self._forget()
            if answer:
                await answer.act()

    def _wait(self, seconds: float, then: Callable[[], object]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, then)

    def _hold(self, answer: Meaning | None) -> None:
        if answer is not self._answer:
            self._answer = answer
            self._announce(answer.label if answer else "")

    def _forget(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._held = []
        self._only_moves = True
        self._restore = None
        self._hold(None)
