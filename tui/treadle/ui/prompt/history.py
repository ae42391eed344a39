"""Earlier prompts, kept between runs."""

from contextlib import suppress
from pathlib import Path

from treadle.config import State
from treadle.errors import TreadleError

MOST_PROMPTS = 200
MOST_CHARACTERS = 2_000_000


class PromptHistory:
    """In a file of its own, since pastes can make it large. Trouble with it never stops the work."""

    def __init__(self, data_folder: Path) -> None:
        self._state = State(data_folder / "history.json")

    def read(self) -> list[str]:
        with suppress(TreadleError):
            return list(self._state.get("prompts", []))
        return []

    def add(self, *prompts: str) -> None:
        fresh = [prompt for prompt in prompts if prompt]
        if fresh:
            with suppress(TreadleError):
                self._state.update("prompts", lambda old: _latest(_with_last(old or [], fresh)))


class Recall:
    """Stepping through earlier prompts. Whatever is typed on the way stays where it was typed."""

    def __init__(self) -> None:
        self.earlier: list[str] = []
        self.from_earlier_runs: list[str] = []
        self.back = 0
        """How many prompts back the box is; 0 is the new prompt."""
        self._left: dict[int, str] = {}

    def load(self, prompts: list[str]) -> None:
        self.from_earlier_runs = prompts
        self.earlier[:0] = prompts

    def step(self, by: int, text: str) -> str:
        """Leave `text` behind, and give what the box should hold instead."""
        self._left[self.back] = text
        self.back += by
        if self.back in self._left:
            return self._left[self.back]
        return self.earlier[-self.back]

    def finish(self, text: str) -> list[str]:
        """The box is emptied of `text`. Return what joins the earlier prompts: what was left behind, then `text`."""
        left = [typed.strip() for back, typed in self._left.items() if back != self.back]
        fresh = [typed for typed in left if typed and typed not in self.earlier]
        if text:
            fresh.append(text)
        self.earlier = _with_last(self.earlier, fresh)
        self.back = 0
        self._left = {}
        return fresh


def _with_last(prompts: list[str], fresh: list[str]) -> list[str]:
    """The prompts with the fresh ones moved or added to their end."""
    return [prompt for prompt in prompts if prompt not in fresh] + fresh


def _latest(prompts: list[str]) -> list[str]:
    """As many of the last prompts as fit both limits, and at least one."""
    kept = prompts[-MOST_PROMPTS:]
    characters = sum(map(len, kept))
    while characters > MOST_CHARACTERS and len(kept) > 1:
        characters -= len(kept.pop(0))
    return kept
