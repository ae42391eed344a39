"""Random commands, with the user's saves among them, and then undo. SEEDS=500 runs the long form."""

import asyncio
import gzip
import os
import random
import re
from contextlib import suppress

import pytest

from tests.support.driver import write
from tests.support.journal import HUGE, Window, tree
from treadle.errors import TreadleError
from treadle.journal.activity import can_watch

SEEDS = int(os.environ.get("SEEDS", "20"))
FILES = ["a", "b", "lib/c", "lib/deep/d", "out/e", "node_modules/x/f", "lib/node_modules/g", "../outside"]
HUGE_FILES = ["big", "lib/huge"]
SOURCES = ["a", "b", "lib", "lib/c", "lib/deep", "out", "out/e", "node_modules", "big", "big", "lib/huge", "new"]
TARGETS = ["a", "b", "new", "new", "lib/new", "lib", "out/new", "big", "other"]
COMMANDS = [
    *["mv {source} {target}"] * 4,
    "mv {source} spare && mv spare {source_in_capitals}",
    "mv {source} spare && mv spare {source_in_capitals}",
    "mv {source} spare && mv {target} {source} && mv spare {target}",
    "mv ../outside {target}",
    "ln -f {source} {target}",
    "gzip {source}",
    "gzip -c {source} >packed.gz && rm {source}",
    "rm -r {source}",
    "echo more >>{target}",
    "echo other >{target}",
    "chmod 700 {source}",
]


def some_command(chance):
    lines = []
    for _ in range(chance.randint(1, 3)):
        source = chance.choice(SOURCES)
        folder, slash, name = source.rpartition("/")
        names = {"source": source, "source_in_capitals": folder + slash + name.upper()}
        lines.append(chance.choice(COMMANDS).format(target=chance.choice(TARGETS), **names))
    return f"({'; '.join(lines)}) 2>/dev/null"


def marks_in(folder):
    """Each file starts with a mark of its own, which stands for its content. These are found, compressed or not."""
    marks = set()
    for path in filter(os.path.isfile, folder.rglob("*")):
        data = path.read_bytes()
        with suppress(OSError, EOFError):
            while data.startswith(b"\x1f\x8b"):
                data = gzip.decompress(data.removesuffix(b"more\n"))
        marks.update(re.findall(rb"<[^<>]+>", data))
    return marks


def play(seed, project, home):
    chance = random.Random(seed)
    write(project, {name: f"<{name}>\n" for name in FILES} | {".gitignore": "out/\n", "notes": "old\n"})
    write(project, {name: f"<{name}>\n".encode() + HUGE for name in HUGE_FILES})
    (project.parent / "backup").hardlink_to(project / "a")
    expected = tree(project)

    def save(name):
        write(project, {name: f"<saved {chance.random()}>\n"})
        expected[name] = tree(project)[name]

    with Window(project, home) as window:
        window.prompt()
        for _ in range(chance.randint(1, 2)):
            if can_watch() and chance.random() < 0.15:
                asyncio.run(window.command_with_pause(some_command(chance), lambda: save("notes")))
            else:
                window.command(some_command(chance))
            if chance.random() < 0.3:
                save(chance.choice(["notes", "mine"]))
        marks = marks_in(project.parent)
        before_undo = tree(project)
        backup = (project.parent / "backup").read_bytes()
        try:
            window.history.undo()
            assert tree(project) == expected
        except TreadleError:
            assert tree(project) == before_undo
            with suppress(TreadleError):
                window.history.undo(answer="keep")
    assert marks <= marks_in(project.parent)
    assert (project.parent / "backup").read_bytes() in (backup, b"<a>\n")


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_undo_restores_the_tree_or_touches_nothing_and_never_loses_content(seed, tmp_path, home):
    project = tmp_path / "disk" / "project"
    project.mkdir(parents=True)
    play(seed, project, home)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("seed", range(SEEDS, SEEDS + SEEDS // 4))
def test_the_same_holds_on_a_disk_that_ignores_letter_case(seed, caseless, home):
    play(seed, caseless, home)
