"""The one way by which a file's text reaches the model.

The door does two jobs. It keeps back secrets and files outside the workspace until the user permits them. And it
remembers each file as the model last saw it, because an overwrite is allowed only for a file that the model has seen
whole, and is rebased from that text if the user has saved since.
"""

from collections.abc import Iterable
from pathlib import Path

from treadle.errors import Refusal
from treadle.printable import holds_key, without_key
from treadle.workspace.folder import Workspace
from treadle.workspace.secrets import is_secret


class Closed(Refusal):
    """The model may see this file only if the user agrees. The agent asks, and then tries the call again."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} {cause}.")
        self.name = name


class Door:
    """A `path` is as the model or the user wrote it. A `name` is what `Door.name` makes of a path."""

    def __init__(self, workspace: Workspace, key: str = "") -> None:
        self.workspace = workspace
        self._key = key
        self._permitted: set[str] = set()
        self._seen: dict[str, bytes] = {}
        self._partly_seen: set[str] = set()
        self._fresh: set[str] = set()

    def name(self, path: str) -> str:
        """Relative for a file of the workspace, and absolute for any other."""
        try:
            return self.workspace.name(path)
        except Refusal:
            outside = self.workspace.outside(path)
            if outside is None:
                raise
            return str(outside)

    def read(self, path: str) -> bytes | None:
        """The bytes of a file that the model may see; None if it does not exist. Raises `Closed` for any other."""
        name = self.name(path)
        is_open = name in self._permitted or name in self._seen
        place = Path(name)
        if place.is_absolute():
            if not is_open:
                raise Closed(name, "is outside the workspace")
            return Workspace(place.parent).read(place.name)
        data = self.workspace.read(name)
        if data is not None and not is_open and (is_secret(path) or is_secret(name, data)):
            raise Closed(name, "probably holds secrets")
        return data

    def masked(self, text: str) -> str:
        """Every request passes through this last, so that no text can carry the server's key to the model."""
        return without_key(text, self._key)

    def permit(self, path: str) -> None:
        """Let the model read a secret, or a file outside the workspace, for the rest of the conversation."""
        self._permitted.add(self.name(path))

    def permit_names(self, names: Iterable[str]) -> None:
        self._permitted.update(names)

    def is_permitted(self, name: str) -> bool:
        return name in self._permitted

    def for_preview(self) -> "Door":
        """A door that opens for the same files, where reading leaves no trace in this one."""
        preview = Door(self.workspace)
        preview.permit_names([*self._permitted, *self._seen])
        return preview

    def saw(self, path: str, data: bytes, whole: bool = True, fresh: bool = True) -> None:
        """Note that the model was shown `data`, or with `whole` false only a part of it."""
        name = self.name(path)
        if Path(name).is_absolute():
            return
        was_partly_seen = name in self._partly_seen
        is_other_text = self._seen.get(name) != data
        # The key is masked on its way out, so writing such a file anew would lose it.
        if whole and not holds_key(data, self._key):
            self._partly_seen.discard(name)
        elif is_other_text:
            self._partly_seen.add(name)
        if fresh and (is_other_text or was_partly_seen):
            self._fresh.add(name)
        self._seen[name] = data

    def seen_files(self) -> dict[str, bytes]:
        """Each file as the model last saw it, by name."""
        return dict(self._seen)

    def has_seen(self, name: str) -> bool:
        return name in self._seen

    def last_seen(self, name: str, otherwise: bytes | None = None) -> bytes | None:
        return self._seen.get(name, otherwise)

    def saw_only_part(self, name: str) -> bool:
        return name in self._partly_seen

    def is_fresh(self, name: str) -> bool:
        """Whether the file was shown only after the model's latest reply, so that the reply knew nothing of it."""
        return name in self._fresh

    def start_reply(self) -> None:
        """The model has replied, knowing all that it was shown so far."""
        self._fresh.clear()

    def start_conversation(self) -> None:
        self._permitted.clear()
        self.forget_all()

    def forget(self, name: str) -> None:
        self._seen.pop(name, None)
        self._partly_seen.discard(name)
        self._fresh.discard(name)

    def forget_all(self) -> None:
        self._seen.clear()
        self._partly_seen.clear()
        self._fresh.clear()
