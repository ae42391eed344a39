"""All saved sessions. Each is a folder of its own, and there is no index to fall out of step."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import TreadleError
from treadle.sessions.entries import Meta
from treadle.sessions.log import Log
from treadle.sessions.session import Session, read_log, read_meta


@dataclass(frozen=True, slots=True)
class Listing:
    sessions: dict[str, Meta]
    """By id, the latest first."""
    problems: list[str]

    def latest(self, workspace: Path, advice: str = "Leave out --continue to start one.") -> str:
        for name, meta in self.sessions.items():
            if meta.workspace == str(workspace):
                return name
        raise TreadleError(f"No session has been saved in {workspace}. {advice}")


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
        if len(matches) != 1:
            cause = f"{len(matches)} sessions have an id that starts with" if matches else "There is no session"
            raise TreadleError(f"{cause} {name!r}. `treadle sessions list` shows the ids.")
        return self.folder / matches[0]

    def listing(self) -> Listing:
        found, problems = {}, []
        for name in self._ids():
            try:
                found[name] = read_meta(self.folder / name)
            except TreadleError as error:
                problems.append(str(error))
        return Listing(dict(sorted(found.items(), key=lambda item: item[1].updated, reverse=True)), problems)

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
