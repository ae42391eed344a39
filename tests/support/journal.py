"""Driving a session's journal with no model, and random work for it to record."""

import asyncio
import inspect
import os
import shutil
import stat
import time
from asyncio.subprocess import PIPE
from dataclasses import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.journal.history import History
from treadle.journal.journal import Journal
from treadle.messages import Message
from treadle.sessions.entries import Said
from treadle.sessions.store import SessionStore
from treadle.workspace.folder import Workspace
from treadle.workspace.versions import attributes_of

NAMES = ["a", "b", "c d", "caf\udce9", "lib", "lib/a", "lib/b", "lib/deep/er", "lib/deep/er/a", "new/a"]
PIECES = [b"x\n", b"y\r\n", b"\xff", b"\xef\xbb\xbf", b"z", b"\0"]
LARGEST_COPY = 2_000
HUGE = b"a row of data\n" * 200


class Window:
    """One treadle at work in `root`, in a new session or the one named."""

    def __init__(self, root, home, name=None):
        self.root = root
        self.store = SessionStore(home / "sessions")
        self.session = self.store.open(name) if name else self.store.new(root)
        self.journal = Journal(self.session, Workspace(root))
        self.history = History(self.journal)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()

    def prompt(self, text="Go on.", **fields):
        self.session.append(Said(Message("user", text, **fields)))
        return len(self.session.log.entries) - 1

    def edit(self, path, new):
        return FileEdit(path, self.journal.workspace.read(path), new)

    def move(self, source, path):
        data, link = self.journal.workspace.read_entry(source)
        return FileEdit(path, data, data, moved_from=source, link=link)

    def delete(self, path):
        data, link = self.journal.workspace.read_entry(path)
        return FileEdit(path, data, b"", deleted=True, link=link)

    def apply(self, *edits):
        self.journal.apply(ChangeSet(edits))

    def command(self, work):
        """Record `work`, a function or a line for the shell."""
        return asyncio.run(self.record(work))

    async def record(self, work, **options):
        text = "" if callable(work) else work
        async with self.journal.recording(command=text, **options) as recording:
            if callable(work):
                work()
            else:
                await (await asyncio.create_subprocess_shell(work, cwd=self.root)).wait()
        return recording

    async def command_with_pause(self, before, meanwhile, after="true", waiting="read line"):
        """Record a command that pauses while `meanwhile` runs, a function or a coroutine function.

        It is called once the command has been seen to be quiet, and the command goes on once that spell covers it.
        """
        text = f"{before}; echo paused; {waiting}; {after}"
        async with self.journal.recording(command=text) as recording:
            process = await asyncio.create_subprocess_exec("bash", "-c", text, cwd=self.root, stdin=PIPE, stdout=PIPE)
            await process.stdout.readuntil(b"paused\n")
            await until_quiet(recording.activity)
            outcome = meanwhile()
            if inspect.isawaitable(outcome):
                await outcome
            await until_quiet(recording.activity)
            await process.communicate(b"go on\n")
        return recording


async def until_quiet(activity):
    """Wait until a moment from now on has been seen to lie in a spell without writes."""
    moments = []
    async with asyncio.timeout(60):
        while not any(map(activity.is_quiet_at, moments)):
            moments.append(time.time_ns())
            await asyncio.sleep(0.02)


def tree(root):
    """All that undo promises to put back."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (root / folder / name for name in folders + files):
            if path.is_symlink():
                content = path.readlink()
            else:
                content = path.is_file() and path.read_bytes(), stat.S_IMODE(path.stat().st_mode), attributes_of(path)
            found[path.relative_to(root).as_posix()] = content
    return found


def some_bytes(chance):
    return b"".join(chance.choices(PIECES, k=chance.randrange(6)))


def stir(root, chance, steps):
    """What a command might do: any of it may fail, as when a file stands where a folder is needed."""
    for _ in range(steps):
        path, other = (root / name for name in chance.sample(NAMES, 2))
        action = chance.choice(["write"] * 4 + ["remove", "rename", "link", "folder", "chmod", "replace"])
        if any(parent.is_symlink() for each in (path, other) for parent in each.parents):
            continue
        try:
            if action in ("remove", "replace", "link"):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
            if action in ("write", "replace") and not path.is_symlink():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(some_bytes(chance))
            elif action == "rename":
                path.rename(other)
            elif action == "link":
                path.symlink_to(other.name)
            elif action == "folder":
                path.mkdir(parents=True)
            elif action == "chmod" and not path.is_symlink():
                path.chmod(chance.choice([0o700, 0o750, 0o775] if path.is_dir() else [0o600, 0o755, 0o664]))
        except OSError:
            continue


def with_folders(edits):
    """As if each file that leaves went as a part of its folder."""
    return [replace(e, with_folder=e.source.rpartition("/")[0]) if e.deleted or e.moved_from else e for e in edits]


def some_edits(window, chance):
    """A valid change set for the workspace as it stands, in which a file may take the place of one that goes."""
    present = tree(window.root)
    files = {name for name in present if (window.root / name).is_symlink() or (window.root / name).is_file()}
    sources = chance.sample(sorted(files), min(len(files), chance.randint(0, 3)))
    edits, moving = [], []
    for source in sources:
        action = chance.choice(["edit", "move", "delete"])
        if action == "edit" and not (window.root / source).is_symlink():
            edits.append(window.edit(source, some_bytes(chance) + b"edited"))
        elif action == "delete":
            edits.append(window.delete(source))
        else:
            moving.append(source)
    taken = (files - set(moving)) | set(present) - files
    for source in [*moving, *[None] * chance.randint(not sources, 2)]:
        blockers = files | {edit.path for edit in edits}
        free = [
            name
            for name in (*NAMES, f"spare{len(edits)}-{chance.randrange(10**6)}")
            if name not in taken and name != source and (source or name not in files)
            if not any(name.startswith(f"{other}/") or other.startswith(f"{name}/") for other in blockers)
        ]
        taken.add(path := chance.choice(free))
        edits.append(window.move(source, path) if source else FileEdit(path, None, some_bytes(chance)))
    return edits
