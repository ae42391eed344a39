"""Choosing one thing from a list, by typing a few of its letters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from treadle.ui.fuzzy import rank
from treadle.ui.screens.dialogs import Dialog, Field

MOST_SHOWN = 100
_MOST_ROWS = 24
_WIDEST = 110


@dataclass(frozen=True, slots=True)
class Choice:
    key: str
    """What the picker is dismissed with."""
    label: Content
    text: str
    """What the filter matches."""


class Picker(Dialog[str]):
    """The filter keeps the focus. A subclass's keys need `priority=True` where the input has a use for them."""

    DEFAULT_CSS = """
    Picker OptionList, Picker OptionList:focus {
        height: 1; max-height: 100; border: none; scrollbar-size-vertical: 1;
        padding: 0; background: $background;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    Picker #detail { height: auto; max-height: 6; color: $muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]

    least_width = 76
    other_rows = 12
    """The most that the frame, the filter, the detail and the keys can take."""

    def __init__(self, heading: str, choices: Sequence[Choice] = (), start: str | None = None) -> None:
        super().__init__(heading)
        self.choices = choices
        self.shown: list[Choice] = []
        self.filter = Field(placeholder="Type to filter")
        self.options = OptionList()
        self.options.can_focus = False
        self.detail = Static(id="detail")
        self._start = start
        self._widest = self._most = 1

    def body(self) -> ComposeResult:
        yield self.filter
        yield self.options
        yield self.detail

    def on_mount(self) -> None:
        self.set_choices(self.choices, self._start)

    @property
    def current(self) -> str | None:
        """The key of the highlighted choice."""
        index = self.options.highlighted
        if index is None or index >= len(self.shown):
            return None
        return self.shown[index].key

    def set_choices(self, choices: Sequence[Choice], highlight: str | None = None) -> None:
        self.choices = choices
        self.shown = self.matching(self.filter.value)
        self.options.set_options(choice.label for choice in self.shown)
        if self.shown:
            self.options.highlighted = next((at for at, one in enumerate(self.shown) if one.key == highlight), 0)
        self.highlighted(self.current)
        self._fit()

    def matching(self, query: str) -> list[Choice]:
        texts = [choice.text for choice in self.choices]
        return [self.choices[index] for index in rank(query, texts, MOST_SHOWN)]

    def highlighted(self, key: str | None) -> None:
        """For a subclass to fill `detail`."""

    def chosen(self, key: str | None) -> None:
        """Enter was pressed; `key` is None when nothing matches."""
        if key is not None and self.is_current:
            self.dismiss(key)

    def on_resize(self) -> None:
        self._fit()

    def on_input_changed(self) -> None:
        self.set_choices(self.choices, None if self.filter.value else self.current)

    def on_input_submitted(self) -> None:
        self.chosen(self.current)

    def on_option_list_option_highlighted(self) -> None:
        self.highlighted(self.current)

    def on_option_list_option_selected(self) -> None:
        self.chosen(self.current)

    def action_move(self, by: int) -> None:
        if not self.shown:
            return
        index = 0
        if self.options.highlighted is not None:
            index = self.options.highlighted + by
        self.options.highlighted = min(max(index, 0), len(self.shown) - 1)

    def _fit(self) -> None:
        """As large as the choices need. It never shrinks, so that it keeps still while the user filters."""
        widths = [choice.label.cell_length for choice in self.shown]
        self._widest = max(self._widest, len(self.heading) + 2, *widths)
        self._most = max(self._most, len(self.shown))
        room = self.app.size.height - self.other_rows
        self.options.styles.height = max(min(self._most, _MOST_ROWS, room), 1)
        self.box.styles.width = min(max(self._widest + 6, self.least_width), _WIDEST)


class Menu(Picker):
    """A picker with nothing more to say about its choices."""

    DEFAULT_CSS = "Menu #detail { display: none; }"
    least_width = 32
    other_rows = 5
