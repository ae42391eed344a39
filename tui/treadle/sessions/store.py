"""All saved sessions. Each is a folder of its own, and there is no index to fall out of step."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from treadle.errors import TreadleError
from treadle.sessions.entries import Meta
from treadle.sessions.log import Log
from treadle.sessions.places import Place
from treadle.sessions.session import Session, read_log, read_meta
from treadle.sessions.storage import open_table


@dataclass(frozen=True, slots=True)
class Damaged:
    """A session that cannot be read."""

    problem: str
    workspace: str
    """Empty if even that cannot be read."""
    saved: datetime


@dataclass(frozen=True, slots=True)
class Listing:
    sessions: dict[str, Meta]
    """By id, the latest first."""
    damaged: list[Damaged]

    @property
    def problems(self) -> list[str]:
        return [session.problem for session in self.damaged]

    def latest(self, workspace: Path, advice: str = "Leave out --continue to start one.") -> str:
        """The id of the latest session that has worked in that folder, under any of the folder's names."""
        here = Place.of(workspace)
        for name, meta in self.sessions.items():
            if meta.has_worked_in(here):
                self._refuse_if_overtaken(name, here)
                return name
        for session in self.damaged:
            if session.workspace in ("", here.path):
                raise TreadleError(session.problem)
        raise TreadleError(f"No session has been saved in {workspace}. {self._homeless(here) or advice}")

    def _refuse_if_overtaken(self, name: str, here: Place) -> None:
        """A later session that is damaged may be the one that the user means."""
        updated = datetime.fromisoformat(self.sessions[name].updated)
        for session in self.damaged:
            if session.workspace in ("", here.path) and session.saved > updated:
                raise TreadleError(f"{session.problem} To use the session before it, give --resume {name}.")

    def _homeless(self, here: Place) -> str:
        """Advice that names a session whose folder is gone, and may have become this one. Empty if there is none."""
        homeless = [name for name, meta in self.sessions.items() if not Path(meta.workspace).exists()]
        if not homeless:
            return ""
        likely = [name for name in homeless if any(map(here.may_be, self.sessions[name].places))]
        name = (likely or homeless)[0]
        meta = self.sessions[name]
        return f"“{meta.title}” was in {meta.workspace}, which is gone. If this is that folder, give --resume {name}."


class SessionStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def new(self, workspace: Path | str) -> Session:
        return Session(self.folder / os.urandom(5).hex(), str(workspace))

    def open(self, name: str) -> Session:
        return Session.open(self.find(name))

    def read(self, name: str) -> tuple[Meta, Log]:
        folder = self.find(name)
        return read_meta(folder), read_log(folder)

    def find(self, name: str) -> Path:
        """A session's folder, by its id or the start of it."""
        wanted = name.strip().lower()
        if wanted.isalnum() and (self.folder / wanted).is_dir():
            return self.folder / wanted
        matches = [known for known in self._ids() if wanted and known.lower().startswith(wanted)]
        if len(matches) == 1:
            return self.folder / matches[0]
        cause = "There is no session"
        if matches:
            cause = f"{len(matches)} sessions have an id that starts with"
        raise TreadleError(f"{cause} {name!r}. `treadle sessions list` shows the ids.")

    def listing(self) -> Listing:
        found = {}
        damaged = []
        for name in self._ids():
            try:
                found[name] = read_meta(self.folder / name)
            except TreadleError as error:
                damaged.append(_damaged(self.folder / name, str(error)))
        latest_first = sorted(found.items(), key=lambda item: item[1].updated, reverse=True)
        return Listing(dict(latest_first), damaged)

    def mentioning(self, names: Iterable[str], text: str) -> Iterable[str]:
        """Those of `names` in which the user or the model said or thought `text`, whatever its letter case."""
        wanted = text.casefold()
        for name in names:
            with suppress(TreadleError):
                said = (message for message in read_log(self.folder / name).messages if message.role != "system")
                if any(wanted in f"{message.thinking}\n{message.content}".casefold() for message in said):
                    yield name

    def rename(self, name: str, title: str) -> None:
        with closing(self.open(name)) as session:
            session.rename(title)

    def fork(self, name: str) -> str:
        """Copy a session, even one that is open elsewhere, and give the copy's id."""
        meta, log = self.read(name)
        with closing(self.new(meta.workspace)) as copy:
            copy.meta = replace(copy.meta, places=meta.places)
            copy.rename(f"Fork of {meta.title}")
            snapshots = self.find(name) / "snapshots"
            copy.adopt([snapshot.name for snapshot in snapshots.glob("[!.]*")], snapshots)
            copy.append(*log.entries)
            return copy.id

    def _ids(self) -> list[str]:
        try:
            return [entry.name for entry in os.scandir(self.folder) if entry.is_dir() and entry.name[0] != "."]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise TreadleError(f"Cannot read {self.folder}: {error.strerror}. Check its permissions.") from None


def _damaged(folder: Path, problem: str) -> Damaged:
    """What can still be learnt of a session that cannot be read."""
    workspace = ""
    saved = 0.0
    with suppress(OSError):
        saved = folder.stat().st_mtime
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        (row,) = open_table(folder, "meta")
        workspace = str(row["workspace"])
    return Damaged(problem, workspace, datetime.fromtimestamp(saved, UTC))
