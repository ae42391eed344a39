"""Themes: TOML files, bundled or the user's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct
from rich.errors import StyleSyntaxError
from rich.style import Style
from textual.color import Color, ColorParseError
from textual.theme import Theme

from treadle.config import Folders
from treadle.config.files import convert, read_toml
from treadle.errors import TreadleError

DEFAULT = "dark"
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the themes inside the package; a checkout holds them beside `tui/`.
BUNDLED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parents[1] / "themes"


class _File(Struct, frozen=True):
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
    try:
        parsed = {key: Color.parse(value.strip().lower()) for key, value in colors.items()}
        styles = {key: Style.parse(value) for key, value in (diff | syntax).items()}
    except (ColorParseError, StyleSyntaxError) as error:
        raise TreadleError(f'{path}: write colours like "#78aef5" ({error}).') from None
    styles |= {key: Style(color=value.rich_color) for key, value in parsed.items()}
    styles["page"] = Style(color=parsed["foreground"].rich_color, bgcolor=parsed["background"].rich_color)
    styles["selection"] = Style(bgcolor=parsed["selection"].rich_color)
    styles["band"] = Style(bgcolor=parsed["surface"].rich_color)
    if no_color:
        marked = Style(underline=True, bold=True)
        styles |= {"selection": Style(reverse=True), "added_word": marked, "removed_word": marked}
    return Palette(path, own.dark, parsed, styles)


def _with_defaults(base: dict[str, str], own: dict[str, str], section: str, path: Path) -> dict[str, str]:
    given = {key.strip().lower().replace("-", "_"): value for key, value in own.items()}
    if unknown := given.keys() - base.keys():
        raise TreadleError(f"{path}: [{section}] has no {min(unknown)!r}. Its keys are: {', '.join(base)}.")
    return base | given
