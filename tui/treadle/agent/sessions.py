"""The saved sessions, as a front end handles them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from treadle.journal.transaction import delete_session
from treadle.messages import Message
from treadle.sessions.export import as_json, as_markdown
from treadle.sessions.session import Session
from treadle.sessions.store import Listing, SessionStore


class SavedSessions:
    """Every method reads or writes the disk, so a front end with a screen calls it in a thread."""

    def __init__(self, store: SessionStore, root: Path, current: Callable[[], Session]) -> None:
        self._store = store
        self._root = root
        self._current = current

    def listing(self) -> Listing:
        return self._store.listing()

    def new(self) -> Session:
        """For `Agent.open_session`."""
        return self._store.new(self._root)

    def open(self, name: str) -> Session:
        """For `Agent.open_session`. The session is locked from here on."""
        return self._store.open(name)

    def messages(self, name: str) -> list[Message]:
        return self._store.read(name)[1].messages

    def mentioning(self, names: Iterable[str], text: str) -> Iterable[str]:
        return self._store.mentioning(names, text)

    def rename(self, name: str, title: str) -> None:
        if name == self._current().id:
            self._current().rename(title)
        else:
            self._store.rename(name, title)

    def fork(self, name: str) -> str:
        return self._store.fork(name)

    def delete(self, name: str) -> None:
        """After deleting the open session, open another."""
        if name == self._current().id:
            self._current().delete()
        else:
            delete_session(self._store.find(name))

    def export(self, as_array: bool) -> str:
        """The open session as a JSON array of messages, or else as Markdown."""
        session = self._current()
        return as_json(session.log.messages) if as_array else as_markdown(session.meta.title, session.log.messages)
