"""Themes: TOML files, bundled or the user's."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct
from rich.errors import StyleSyntaxError
from rich.style import Style
from textual.color import Color, ColorParseError
from textual.theme import Theme

from treadle.config import Folders
from treadle.config.files import read_toml
from treadle.config.tables import by_name, convert
from treadle.errors import TreadleError

DEFAULT = "dark"
_STYLE_WORD = re.compile(r"\w+\([^)]*\)|\S+")
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the themes inside the package; a checkout holds them beside `tui/`.
BUNDLED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parents[1] / "themes"


class _File(Struct, frozen=True):
    # These three are for people who read the file. A theme goes by its file's name.
    name: str = ""
    author: str = ""
    description: str = ""
    dark: bool = True
    colors: dict[str, str] = {}
    diff: dict[str, str] = {}
    syntax: dict[str, str] = {}


@dataclass(frozen=True, eq=False)
class Palette:
    """A theme's styles for the line-API widgets. It is hashed by identity, so caches can be keyed on it."""

    path: Path
    dark: bool
    colors: dict[str, Color]
    styles: dict[str, Style]

    def __getitem__(self, name: str) -> Style:
        return self.styles[name]

    @property
    def name(self) -> str:
        return self.path.stem.lower()

    def textual_theme(self) -> Theme:
        color = {name: value.hex for name, value in self.colors.items()}
        variables = {
            "muted": color["muted"],
            "border-blurred": color["border"],
            "scrollbar": color["border"],
            "scrollbar-background": color["background"],
            "block-cursor-background": color["selection"],
            "block-cursor-foreground": color["foreground"],
            "screen-selection-background": color["selection"],
            "input-selection-background": color["selection"],
            "block-cursor-blurred-background": color["selection"],
        }
        roles: dict[str, Any] = {name: color[name] for name in color.keys() - {"muted", "border", "selection"}}
        # Textual repaints only when the name changes, so each load of a file gets its own.
        return Theme(f"treadle-{id(self)}", dark=self.dark, variables=variables, **roles)


def theme_files(folders: Folders) -> dict[str, Path]:
    files = [*sorted(BUNDLED.iterdir()), *sorted(folders.themes.glob("*"))]
    return {file.stem.lower(): file for file in files if file.suffix.lower() == ".toml"}


def load_theme(folders: Folders, name: str, no_color: bool = False) -> Palette:
    """What a theme leaves out comes from the bundled dark or light one."""
    files = theme_files(folders)
    path = files.get(name.strip().lower().removesuffix(".toml"))
    if path is None:
        raise TreadleError(
            f"There is no theme {name!r}. Choose from {', '.join(files)}, or add one to {folders.themes}."
        )
    own = convert(read_toml(path), _File, path)
    base = read_toml(BUNDLED / ("dark.toml" if own.dark else "light.toml"))
    colors = _with_defaults(base["colors"], own.colors, "colors", path)
    diff = _with_defaults(base["diff"], own.diff, "diff", path)
    syntax = _with_defaults(base["syntax"], own.syntax, "syntax", path)
    parsed = {key: _color(key, value, path) for key, value in colors.items()}
    styles = {key: _style(key, value, path) for key, value in (diff | syntax).items()}
    styles |= {key: Style(color=value.rich_color) for key, value in parsed.items()}
    styles["page"] = Style(color=parsed["foreground"].rich_color, bgcolor=parsed["background"].rich_color)
    styles["selection"] = Style(bgcolor=parsed["selection"].rich_color)
    styles["band"] = Style(bgcolor=parsed["surface"].rich_color)
    if no_color:
        marked = Style(underline=True, bold=True)
        styles |= {"selection": Style(reverse=True), "added_word": marked, "removed_word": marked}
    return Palette(path, own.dark, parsed, styles)


def _with_defaults(base: dict[str, str], own: dict[str, str], section: str, path: Path) -> dict[str, str]:
    given = by_name(own, f"{path}, [{section}]")
    if unknown := given.keys() - base.keys():
        raise TreadleError(f"{path}: [{section}] has no {min(unknown)!r}. Its keys are: {', '.join(base)}.")
    return base | given


def _color(key: str, text: str, path: Path) -> Color:
    try:
        return Color.parse(text.strip().lower())
    except ColorParseError:
        raise TreadleError(f'{path}: {key} cannot be {text!r}. Write a colour like "#78aef5" or "grey".') from None


def _style(key: str, text: str, path: Path) -> Style:
    """Rich reads the style. It knows fewer ways to write a colour than `[colors]` does, so those are put into hex."""
    try:
        return Style.parse(_STYLE_WORD.sub(_for_rich, text.lower()))
    except StyleSyntaxError:
        example = "italic #999999 on #10301a"
        raise TreadleError(f'{path}: {key} cannot be {text!r}. Write a style like "{example}".') from None


def _for_rich(word: re.Match[str]) -> str:
    with suppress(StyleSyntaxError):
        return str(Style.parse(word[0]))
    with suppress(ColorParseError):
        return Color.parse(word[0]).hex6
    return word[0]
