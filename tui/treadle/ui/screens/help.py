"""Help, drawn from the bindings and the command list."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.color import Color
from textual.containers import VerticalScroll
from textual.widgets import Static

from treadle.printable import printable
from treadle.ui.screens.dialogs import Page


class Help(Page):
    DEFAULT_CSS = """
    Help > #box { width: 100; height: 100%; }
    Help VerticalScroll { height: 1fr; scrollbar-size-vertical: 1; }
    """

    def __init__(
        self, groups: Mapping[str, list[Binding]], keymap: Mapping[str, str], commands: Mapping[str, str]
    ) -> None:
        super().__init__("Help (on the right: each key's name for [keys] in config.toml)")
        self.groups = groups
        self.keymap = keymap
        self.commands = commands

    def body(self) -> ComposeResult:
        # A theme may spell a colour in ways that Rich does not know.
        colours = {name: Color.parse(self.app.theme_variables[name]).hex6 for name in ("accent", "muted", "primary")}
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(style=colours["accent"], max_width=14)
        table.add_column(ratio=1)
        table.add_column(style=colours["muted"])
        for title, bindings in self.groups.items():
            table.add_row("", Text(title, f"bold {colours['primary']}"))
            for binding in bindings:
                action = binding.id or ""
                keys = self.keymap.get(action, binding.key).replace(",", ", ").replace("underscore", "_")
                table.add_row(Text(keys), Text(binding.tooltip or binding.description), Text(action))
            table.add_row()
        table.add_row("", Text("Commands", f"bold {colours['primary']}"))
        for name, summary in self.commands.items():
            table.add_row(Text(printable(f"/{name}")), Text(printable(summary)))
        yield VerticalScroll(Static(table))
