"""The one way by which a file's text reaches the model.

The door does two jobs. It keeps back secret files and files outside the workspace until the user permits them, and
masks the secrets in any other text. And it remembers each file as the model last saw it, because an overwrite is
allowed only for a file that the model has seen whole, and is rebased from that text if the user has saved since.
"""

import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from treadle.errors import Refusal
from treadle.messages import ToolCall
from treadle.printable import holds_key
from treadle.workspace.folder import Workspace
from treadle.workspace.known_secrets import text_of
from treadle.workspace.masking import Masks
from treadle.workspace.secret_files import SecretFiles
from treadle.workspace.secrets import is_secret


class Closed(Refusal):
    """The model may see this file only if the user agrees. The agent asks, and then tries the call again."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} {cause}.")
        self.name = name


class Door:
    """A `path` is as the model or the user wrote it. A `name` is what `Door.name` makes of a path."""

    def __init__(self, workspace: Workspace, key: str = "", repository: Path | None = None) -> None:
        """`repository` is the top of the one that holds the workspace. The model may read in all of it."""
        self.workspace = workspace
        self.masks = Masks(key)
        self._key = key
        self.repository = repository or workspace.root
        self._secret_files: dict[Path, SecretFiles] = {}
        self._learning = threading.Lock()
        self._pasted: set[str] = set()
        self._permitted: set[str] = set()
        self._open_folders: set[Path] = set()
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
        place = Path(name)
        if not place.is_absolute():
            data = self.workspace.read(name)
        elif name in self._permitted or self.is_in_open_folder(name):
            data = Workspace(place.parent).read(place.name)
        else:
            raise Closed(name, "is outside the workspace")
        if data is None or not (is_secret(path) or is_secret(name, data)):
            return data
        self.masks.known.learn(data)
        if name in self._permitted:
            self.masks.give(self.masks.secrets_in(text_of(data)))
        elif data != self._seen.get(name):
            # To have seen or written a file is no leave for what the user has put in it since.
            raise Closed(name, "probably holds secrets")
        return data

    def masked(self, text: str) -> str:
        """All that goes to the model or into the session passes through this, so that it carries no secret."""
        return self.masks.masked(text)

    def masked_call(self, call: ToolCall) -> ToolCall:
        """A call that treadle makes in the model's name, as the model may read it."""
        return replace(call, arguments=self._masked_value(call.arguments))

    def _masked_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked_value(item) for item in value]
        if isinstance(value, str):
            return self.masked(value)
        return value

    def learn_secrets(self) -> None:
        """Catch up with the project's secret files, so that `masked` knows their values. This reads the disk."""
        with self._learning:
            for folder in (self.workspace.root, *self.workspace.added):
                if folder not in self._secret_files:
                    self._secret_files[folder] = SecretFiles(folder)
                for data in self._secret_files[folder].changed():
                    self.masks.known.learn(data)

    def note_pasted(self, text: str) -> None:
        """Note a text that was pasted or piped into a prompt. Nothing in it counts as the user's word."""
        self._pasted = self._pasted | {text}

    def was_pasted(self, words: str) -> bool:
        return any(words in text for text in self._pasted)

    def permit_typed(self, prompt: str) -> None:
        """Let the model have the secrets that the user has typed out in `prompt`."""
        self.masks.give(secret for secret in self.masks.secrets_in(prompt) if not self.was_pasted(secret))

    def permit(self, path: str) -> None:
        """Let the model read a secret, or a file outside the workspace, for the rest of the conversation."""
        self._permitted.add(self.name(path))

    def permit_names(self, names: Iterable[str]) -> None:
        self._permitted.update(names)

    def open_folder(self, folder: Path) -> None:
        """Let the model read in a folder outside the workspace, for this conversation. Its secrets still ask."""
        self._open_folders = self._open_folders | {folder.resolve()}

    def is_in_open_folder(self, name: str) -> bool:
        folders = (self.repository, *self.workspace.added, *self._open_folders)
        return any(Path(name).is_relative_to(folder) for folder in folders)

    def is_permitted(self, name: str) -> bool:
        return name in self._permitted

    def for_preview(self) -> "Door":
        """A door that opens for the same files, where reading leaves no trace in this one."""
        preview = Door(self.workspace, repository=self.repository)
        preview.permit_names(self._permitted)
        preview._open_folders = self._open_folders
        preview._seen = dict(self._seen)
        return preview

    def saw(self, path: str, data: bytes, whole: bool = True, fresh: bool = True) -> None:
        """Note that the model was shown `data`, or with `whole` false only a part of it."""
        name = self.name(path)
        if self.workspace.folder_of(self.workspace.root / name) is None:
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
        self._open_folders = set()
        self.masks.take_back_given()
        self.forget_all()

    def forget(self, name: str) -> None:
        self._seen.pop(name, None)
        self._partly_seen.discard(name)
        self._fresh.discard(name)

    def forget_all(self) -> None:
        self._seen.clear()
        self._partly_seen.clear()
        self._fresh.clear()
