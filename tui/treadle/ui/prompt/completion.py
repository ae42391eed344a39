"""The list that opens for `@` and `/`.

Commands are ranked at once. For `@`, three jobs run in the background, at most one of each at a time: `_list` walks
the workspace, `_search` ranks the paths listed so far, and `_seek_symbols` asks the index for definitions. The first
and the last start another search when they have news, so the list improves while the user looks at it.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widgets import Static

from treadle.ui.background import in_background
from treadle.ui.fuzzy import rank
from treadle.ui.plain import plain
from treadle.ui.prompt.paths import PathList

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_MOST = 30
_ROWS = 8
_FILES_BEFORE_SYMBOLS = 4
_SHORTEST_SYMBOL = 3
_LARGE_PROJECT = 5000
_LISTED_UNASKED = 200_000
_FRESH_SECONDS = 5


class Completions(Static):
    DEFAULT_CSS = """
    Completions {
        display: none; layer: above; dock: bottom; height: auto; background: $surface;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    """

    def __init__(self, commands: Mapping[str, str]) -> None:
        super().__init__()
        self.commands = commands
        self._agent: Agent | None = None
        self._wanted = ""
        """The token at the prompt's cursor."""
        self._answered = ""
        """The token that the list on screen was made for."""
        self._sought = ""
        """The name that the index was last asked for."""
        self._choices: dict[str, Content] = {}
        self._highlighted = 0
        self._paths = PathList(())
        self._definitions: Sequence[tuple[str, str]] = ()
        """Each name, with its place as `path:first-last`."""
        self._listed_at = float("-inf")
        self._listing = self._searching = self._seeking = self._stale = False

    def search_in(self, agent: "Agent") -> None:
        """Offer the files and definitions of this agent's project. Until now only commands were offered."""
        self._agent = agent

    def choice(self, token: str) -> str | None:
        """The highlighted completion, if the list on screen is the one for `token`."""
        if not self._choices or token != self._answered:
            return None
        return list(self._choices)[self._highlighted]

    def set_commands(self, commands: Mapping[str, str]) -> None:
        self.commands = commands
        self.offer(self._wanted)

    def move(self, by: int) -> None:
        self._highlighted = (self._highlighted + by) % len(self._choices)
        self._draw()

    def list_files(self) -> None:
        """Begin listing the workspace, unless that is under way or was just done."""
        if self._agent and not self._listing and time.monotonic() - self._listed_at > _FRESH_SECONDS:
            self._listing = True
            in_background(self, self._list)

    def offer(self, token: str) -> None:
        """Show the completions of `token`. An empty one closes the list."""
        was_mention = self._wanted.startswith("@")
        self._wanted = token
        if token.startswith("@"):
            if not was_mention:
                self._sought = ""
                self.list_files()
            self._search_again()
        elif token:
            self._show(token, self._command_labels(token[1:]))
        else:
            self._show(token, {})

    def _command_labels(self, query: str) -> dict[str, Content]:
        names = list(self.commands)
        found = [names[index] for index in rank(query, names, len(names))]
        column = max(map(len, found), default=0) + 2
        return {f"/{name}": plain(f"/{name:<{column}}") + plain(self.commands[name], "$muted") for name in found}

    def _search_again(self) -> None:
        self._stale = True
        if not self._searching and self._wanted.startswith("@"):
            self._searching = True
            in_background(self, self._search)

    async def _list(self) -> None:
        """An earlier list serves until the new one has caught up. A huge tree is listed in full only for an `@`."""
        assert self._agent
        paths = PathList(self._agent.workspace.files())
        try:
            while not paths.whole and (paths.count < _LISTED_UNASKED or self._wanted.startswith("@")):
                await asyncio.to_thread(paths.list_more)
                if paths.whole or paths.count >= self._paths.count:
                    self._paths = paths
                    self._search_again()
            if paths.whole:
                self._listed_at = time.monotonic()
        finally:
            self._listing = False

    async def _search(self) -> None:
        """One search at a time, always for the latest letters, and off the loop so that typing never waits."""
        try:
            while self._stale and self._wanted.startswith("@"):
                self._stale = False
                token = self._wanted
                query = token.removeprefix("@").removeprefix('"')
                paths = await asyncio.to_thread(self._paths.best, query, _MOST)
                if self._wanted.startswith("@"):
                    self._show(token, self._labels(query, paths))
                    self._want_symbols(query, paths)
        finally:
            self._searching = False

    def _want_symbols(self, query: str, paths: list[str]) -> None:
        """The first search for definitions reads the whole project, so in a large one it is the last resort."""
        named = any(query.lower() in path.lower() for path in paths)
        worth_it = self._paths.whole and not (named and self._paths.count > _LARGE_PROJECT)
        if worth_it and _could_be_symbol(query) and query != self._sought and not self._seeking:
            self._sought = query
            self._seeking = True
            in_background(self, self._seek_symbols)

    async def _seek_symbols(self) -> None:
        try:
            if self._agent:
                hits = await self._agent.symbols(self._sought)
                self._definitions = [(hit.name, f"{hit.path}:{hit.start_line}-{hit.end_line}") for hit in hits]
        finally:
            self._seeking = False
        self._search_again()

    def _labels(self, query: str, paths: list[str]) -> dict[str, Content]:
        """Definitions come after the best few paths that hold the query unbroken."""
        exact = [path for path in paths if query.lower() in path.lower()]
        sure = min(len(exact), _FILES_BEFORE_SYMBOLS)
        files = [(_mention(path), _path_label(path)) for path in paths]
        definitions = [
            (_mention(place), plain(name, "$accent") + plain(f"  {place}", "$muted"))
            for name, place in self._definitions[:_MOST]
            if _could_be_symbol(query) and query.lower() in name.lower()
        ]
        return dict(files[:sure] + definitions + files[sure:])

    def _show(self, token: str, choices: dict[str, Content]) -> None:
        # Results that arrive late must not move the highlight from under the user's hand.
        chosen = self.choice(token)
        if self._highlighted and chosen and chosen in choices:
            self._highlighted = list(choices).index(chosen)
        else:
            self._highlighted = 0
        before = self._choices
        self._choices = choices
        self._answered = token
        if choices or before:
            self.display = bool(choices)
            self._draw(layout=min(len(choices), _ROWS) != min(len(before), _ROWS))

    def _draw(self, layout: bool = False) -> None:
        first = max(self._highlighted - _ROWS + 1, 0)
        labels = list(self._choices.values())[first : first + _ROWS]
        rows = []
        for index, label in enumerate(labels, first):
            if index == self._highlighted:
                rows.append(Content.assemble(("▌ ", "$primary"), label.stylize("bold")))
            else:
                rows.append(label.pad_left(2))
        self.update(Content("\n").join(rows), layout=layout)


def _mention(path: str) -> str:
    return f'@"{path}"' if any(map(str.isspace, path)) else f"@{path}"


def _could_be_symbol(query: str) -> bool:
    return len(query) >= _SHORTEST_SYMBOL and query.replace(".", "_").isidentifier()


def _path_label(path: str) -> Content:
    return plain(path).stylize("$muted", 0, path.removesuffix("/").rfind("/") + 1)
