import pytest

from tests.support.driver import write
from tests.support.screen import running
from tests.support.watches import watch_begun
from treadle.config import Folders
from treadle.errors import TreadleError
from treadle.ui.theme import load_theme, theme_files

TEXT = '# Thème\ndark = false\n\n[colors]\nprimary = "#AA00FF"\n\n[diff]\nadded = "on #ccffcc"\n'
FORMS = [
    TEXT.encode(),
    b"\xef\xbb\xbf" + TEXT.replace("\n", " \r\n\r\n").encode(),
    TEXT.encode("utf-16"),
    TEXT.replace("colors", "Colors").replace("primary", "PRIMARY").replace("on #", "On #").encode(),
]


def contrast(*colors):
    def luminance(color):
        parts = [part / 12.92 if part <= 0.03928 else ((part + 0.055) / 1.055) ** 2.4 for part in color.normalized]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2] + 0.05

    low, high = sorted(luminance(color.get_truecolor()) for color in colors)
    return high / low


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "colour-blind"])
def test_bundled_themes_keep_code_readable_on_diff_lines(name):
    palette = load_theme(Folders.find(), name)
    grounds = [palette["background"].color, palette["added"].bgcolor, palette["removed"].bgcolor]
    inks = ["foreground", "muted", "keyword", "string", "number", "comment", "function", "type", "operator"]
    assert min(contrast(palette[ink].color, ground) for ink in inks for ground in grounds) >= 4.5


@pytest.mark.parametrize("data", FORMS, ids=["clean", "windows", "utf-16", "letter case"])
def test_a_theme_reads_the_same_however_it_was_saved(home, data):
    write(home, {"themes/Mine.TOML": data})
    palette = load_theme(Folders.find(), "mine")
    assert (palette.colors["primary"].hex, palette["added"].bgcolor.name) == ("#AA00FF", "#ccffcc")
    assert palette["keyword"] == load_theme(Folders.find(), "light")["keyword"]
    assert "mine" in theme_files(Folders.find())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[colors]\nprimary = "blurple"', "mine.toml: primary cannot be 'blurple'"),
        ('[syntax]\ncomment = "italic blurple"', "mine.toml: comment cannot be 'italic blurple'"),
        ('[diff]\nadd = "red"', "has no 'add'"),
        ("[colors", "not valid TOML"),
    ],
)
def test_a_broken_theme_names_the_cause(home, text, cause):
    write(home, {"themes/mine.toml": text})
    with pytest.raises(TreadleError, match=cause):
        load_theme(Folders.find(), "mine")


def test_a_style_takes_any_colour_that_the_colors_table_takes(home):
    text = 'name = "Mine"\n[diff]\nadded = "not bold #999 on rgb(16, 48, 26)"\n[syntax]\ncomment = "italic grey"'
    write(home, {"themes/mine.toml": text})
    palette = load_theme(Folders.find(), "mine")
    assert (str(palette["added"]), str(palette["comment"])) == ("not bold #999999 on #10301a", "italic #808080")


async def test_a_users_theme_is_remembered_and_reloads_when_saved(project, server, home):
    write(home, {"themes/mine.toml": TEXT})
    async with running(project, server) as user:
        await user.says("/theme mine")
        await user.sees(lambda: not user.app.current_theme.dark)
    with watch_begun() as watching:
        async with running(project, server) as user:
            await user.sees("stage:latest", watching.is_set)
            assert user.app.current_theme.primary == "#AA00FF"
            write(home, {"themes/mine.toml": TEXT.replace("AA00FF", "112233")})
            await user.sees(lambda: user.app.current_theme.primary == "#112233")
            assert user.panes.transcript.palette.colors["primary"].hex == "#112233"
