"""Letting a request in, and slowing down those who guess."""

import hmac
import time
from collections import deque
from pathlib import Path

from starlette.exceptions import HTTPException

from treadle.serve.audit import Audit
from treadle.serve.keys import Keys, digest

GUESS_SECONDS = 60
GUESSES_AN_ADDRESS = 10
GUESSES_IN_ALL = 100


class Admission:
    def __init__(self, keys: Keys, programs: Path, audit: Audit, preset: str = "") -> None:
        self.keys = keys
        self.programs = programs
        self.audit = audit
        self.preset = preset and digest(preset)
        self.guesses: deque[tuple[float, str]] = deque()
        """The time and the address of each recent wrong key or code."""

    def admit(self, key: str, address: str) -> str:
        """Check `key`, and return its id."""
        if not key:
            raise HTTPException(401, "Send your key in the X-API-KEY header.")
        # A paired key is too long to guess, so it works during a lock-out. Through a tunnel everyone has one address.
        key_id = self.keys.identify(key, self.programs)
        if key_id:
            return key_id
        self._throttle(address)
        if hmac.compare_digest(self.preset, digest(key)):
            return "preset"
        raise self._wrong("wrong key", address, "That key is wrong or was revoked.")

    def pair(self, code: str, address: str) -> str:
        if not code:
            raise HTTPException(401, "Send the code that the server printed in the X-Pairing-Code header.")
        self._throttle(address)
        paired = self.keys.pair(code, self.programs, address)
        if paired:
            key, key_id = paired
            self.audit.note("paired", address=address, key_id=key_id)
            return key
        advice = "For a new one, run on the server: treadle serve --bin DIR --pair"
        raise self._wrong("wrong code", address, f"That pairing code is wrong, used or expired. {advice}")

    def _throttle(self, address: str) -> None:
        while self.guesses and self.guesses[0][0] <= time.monotonic() - GUESS_SECONDS:
            self.guesses.popleft()
        guessers = [guesser for _, guesser in self.guesses]
        if guessers.count(address) >= GUESSES_AN_ADDRESS or len(self.guesses) >= GUESSES_IN_ALL:
            message = f"Too many wrong keys or codes. Wait {GUESS_SECONDS} s."
            raise HTTPException(429, message, {"Retry-After": str(GUESS_SECONDS)})

    def _wrong(self, event: str, address: str, message: str) -> HTTPException:
        self.guesses.append((time.monotonic(), address))
        self.audit.note(event, address=address)
        return HTTPException(401, message)
