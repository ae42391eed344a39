"""Who may use a command server. Only hashes of keys and pairing codes reach the disk."""

import hashlib
import hmac
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from treadle.config import Folders, State

CODE_SECONDS = 15 * 60

# Without the characters that are misread on a screen: 0 and O, 1, I and L.
_CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


def digest(secret: str) -> str:
    """The hash that is stored for a key or a code. They are random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="surrogateescape")).hexdigest()


class Keys:
    """The paired keys and the open codes. They are read afresh for each request, so that a change needs no restart.

    A key opens only the folder of programs that it was paired for, though several servers may share the file.
    """

    def __init__(self, folders: Folders) -> None:
        self.state = State(folders.data / "serve" / "keys.json")

    def all(self) -> dict[str, dict[str, str]]:
        """The record of each paired key, by its id."""
        return dict(self.state.get("keys", {}))

    def identify(self, key: str, programs: Path) -> str | None:
        shown = digest(key)
        for key_id, record in self.all().items():
            if hmac.compare_digest(record["hash"], shown) and record["programs"] == str(programs):
                return key_id
        return None

    def revoke(self, key_id: str) -> None:
        self.state.update("keys", lambda keys: {each: record for each, record in keys.items() if each != key_id})

    def new_code(self, programs: Path) -> str:
        """Make a pairing code, which replaces any earlier one for that folder."""
        code = "-".join(_code_group() for _ in range(3))
        record = {"hash": _code_digest(code), "expires": time.time() + CODE_SECONDS}
        self.state.update("codes", lambda codes: (codes or {}) | {str(programs): record})
        return code

    def pair(self, code: str, programs: Path, address: str) -> tuple[str, str] | None:
        """Spend `code` on a new key and its id."""
        if not self._spend(code, str(programs)):
            return None
        key = secrets.token_urlsafe(32)
        key_id = secrets.token_hex(4)
        paired = datetime.now(UTC).isoformat(timespec="seconds")
        record = {"hash": digest(key), "programs": str(programs), "address": address, "paired": paired}
        self.state.update("keys", lambda keys: (keys or {}) | {key_id: record})
        return key, key_id

    def _spend(self, code: str, programs: str) -> bool:
        """Remove `code` under the file's lock, so that it works only once. Return whether it was valid."""
        was_valid = False

        def without_it(codes: dict[str, Any] | None) -> dict[str, Any] | None:
            nonlocal was_valid
            if not codes or programs not in codes:
                return codes
            record = codes[programs]
            if record["expires"] > time.time() and hmac.compare_digest(record["hash"], _code_digest(code)):
                was_valid = True
                del codes[programs]
            return codes

        self.state.update("codes", without_it)
        return was_valid


def _code_group() -> str:
    return "".join(secrets.choice(_CODE_ALPHABET) for _ in range(4))


def _code_digest(code: str) -> str:
    return digest("".join(filter(str.isalnum, code.upper())))
