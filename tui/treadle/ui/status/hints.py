"""The line that says which keys work now."""

from textual.binding import ActiveBinding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from treadle.ui.keys import NO_KEY

_GAP = Content("  ")


class Hints(Static):
    """Drawn from the bindings, so it follows the focus and the user's own keys."""

    DEFAULT_CSS = "Hints { height: 1; width: 1fr; text-wrap: nowrap; text-overflow: ellipsis; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._redraw)

    def on_resize(self) -> None:
        self._redraw(self.screen)

    def _redraw(self, screen: Screen[object]) -> None:
        hints = self._hints(screen)
        width = self.size.width
        wraps = self.styles.text_wrap != "nowrap"
        if wraps and width:
            self.update(Content("\n").join(_fill_lines(hints, width)))
            return
        # The last hint is the way to help, so it is the others that make room.
        while not wraps and len(hints) > 1 and _GAP.join(hints).cell_length > width:
            del hints[-2]
        self.update(_GAP.join(hints), layout=wraps)

    def _hints(self, screen: Screen[object]) -> list[Content]:
        by_description: dict[str, Content] = {}
        for active in _as_declared(list(screen.active_bindings.values())):
            binding = active.binding
            if binding.show and active.enabled and binding.key != NO_KEY:
                key = self.app.get_key_display(binding)
                hint = Content.assemble((key, "bold $accent"), " ", binding.description)
                by_description.setdefault(binding.description, hint)
        return list(by_description.values())


def _fill_lines(hints: list[Content], width: int) -> list[Content]:
    lines = hints[:1]
    for hint in hints[1:]:
        longer = lines[-1] + _GAP + hint
        if longer.cell_length <= width:
            lines[-1] = longer
        else:
            lines.append(hint)
    return lines


def _as_declared(active: list[ActiveBinding]) -> list[ActiveBinding]:
    """Rebinding a key moves it to the end of its widget's bindings, so this puts it back. The way out comes last."""
    nodes = [each.node for each in active]

    def place(each: ActiveBinding) -> tuple[bool, int, int]:
        ids = [getattr(binding, "id", None) for binding in each.node.BINDINGS]
        declared = -1
        if each.binding.id and each.binding.id in ids:
            declared = ids.index(each.binding.id)
        return each.binding.action == "cancel", nodes.index(each.node), declared

    return sorted(active, key=place)
