"""What the first paint shows: the heading and the prompt. `Panes` fills in the rest."""

from collections.abc import Callable
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from treadle.ui.plain import from_home, plain
from treadle.ui.prompt.box import Prompt

_LONGEST_FOLDER = 36
"""A deep folder must not push the branch off the line."""

CSS = """
MainScreen { overflow: hidden; }
#heading { height: 1; padding: 0 1; background: $surface; text-wrap: nowrap; text-overflow: ellipsis; }
#panes { height: 1fr; layers: default above; }
#foot { layout: horizontal; height: 1; padding: 0 1; }
"""


class Frame:
    def __init__(self, root: Path, take_back: Callable[[], str | None]) -> None:
        self.root = root
        self.folder = from_home(root)
        self.heading = Static(self._heading("treadle", "", ""), id="heading")
        self.middle = Widget(id="panes")
        self.prompt = Prompt(take_back)
        self.foot = Widget(id="foot")

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.middle, self.prompt, self.foot)

    def set_heading(self, model: str, branch: str, title: str) -> None:
        self.heading.update(self._heading(model, branch, title), layout=False)

    def _heading(self, model: str, branch: str, title: str) -> Content:
        folder = self.folder
        if len(folder) > _LONGEST_FOLDER:
            folder = f"…/{Path(folder).name}"
        place = plain(folder)
        if branch:
            place += plain(f" ({branch})", "$success")
        parts = [plain(model, "bold $primary"), place]
        if title:
            parts.append(plain(title, "$muted"))
        return plain(" · ", "$muted").join(parts)
