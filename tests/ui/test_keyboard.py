import random

import pytest

from tests.support.driver import TREADLE
from tests.support.terminal import Terminal
from treadle.ui.keyboard import InputReader


def keys(data):
    return [(event.key, event.character) for event in InputReader().events(data)]


@pytest.mark.parametrize(
    ("sent", "key"),
    [
        ("99;5u", "ctrl+c"),
        ("1089;5u", "ctrl+c"),
        ("1089::99;5u", "ctrl+c"),
        ("1089::99;133:1u", "ctrl+c"),
        ("1103:1071:122;6u", "ctrl+shift+z"),
        ("1080;3u", "alt+b"),
        ("968;5u", "ctrl+c"),
        ("59::113;5u", "ctrl+q"),
        ("1489::99;5u", "ctrl+c"),
        ("106::99;5u", "ctrl+j"),
        ("39::113;5u", "ctrl+apostrophe"),
        ("1;5:2D", "ctrl+left"),
        ("13;2u", "shift+enter"),
        ("3~", "delete"),
        ("A", "up"),
    ],
)
def test_a_shortcut_is_known_by_its_latin_key(sent, key):
    assert [name for name, _ in keys(f"\x1b[{sent}".encode())] == [key]


def test_typed_letters_stay_as_they_are():
    typed = "\x1b[1078::59;;1078u\x1b[1078:1046:59;2;1046u\x1b[97:65;2;65uψ"
    assert [character for _, character in keys(typed.encode())] == ["ж", "Ж", "A", "ψ"]


@pytest.mark.parametrize(
    "sent",
    [b"\xff\xfe", b"\x1b[99999999u", b"\x1b[97;;55296u", b"\x1b[97;1:3u", b"\x1b[97;;9999999u"],
)
def test_what_is_no_key_press_is_dropped(sent):
    assert keys(sent + b"x") == [("x", "x")]


def test_no_sequence_stops_the_reader():
    chance = random.Random(1)
    pieces = ["0", "1", "48", "99", "1089", "99999999", ":", ";", ";", "<", "?", "٣"]
    reader = InputReader()
    for _ in range(3000):
        middle = "".join(chance.choices(pieces, k=chance.randint(0, 7)))
        reader.events(f"\x1b[{middle}{chance.choice('u~AMRt')}".encode())
    reader.events(b"\x1b[48;0;0;0;0t\x1b[<0;5;5M")
    assert reader.events(b"\x1b[99;5u")[-1].key == "ctrl+c"


def test_a_russian_control_key_works_in_a_real_terminal(project, server):
    with Terminal(TREADLE, "--host", server.url, cwd=project) as terminal:
        terminal.child.expect_exact("\x1b[>29u")
        terminal.types("draft")
        terminal.sees("draft")
        terminal.types("\x1b[1089::99;5u\x1b[99999999uhello\r")
        terminal.sees("Done.")
        assert server.told.endswith("hello") and "draft" not in server.told
