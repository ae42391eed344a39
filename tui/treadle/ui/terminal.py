"""The terminal and the clipboard, where Textual's own handling falls short."""

import asyncio
import os
import select
import shutil
import sys
from contextlib import suppress
from typing import Any, TextIO

from textual.drivers.linux_driver import LinuxDriver

from treadle.ui.keyboard import InputReader

_KEYBOARD_FLAGS = "\x1b[>25u"
_WITH_BASE_KEYS = "\x1b[>29u"
"""Textual's request for kitty's keyboard protocol, with the flag that adds each key's Latin letter."""


class ClosableDriver(LinuxDriver):
    """Survives the closing of its terminal, and whatever that sends.

    Textual writes from a thread, through a short queue. If a failed write ended that thread, the queue would fill
    and the app would wait on it for ever.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._file = _Output(self._file)  # type: ignore[assignment, arg-type]

    def start_application_mode(self) -> None:
        """Textual starts anew at any SIGCONT, and a closed terminal sends one. A reader left behind would never end."""
        if self._key_thread and self._key_thread.is_alive():
            self.exit_event.set()
            self._key_thread.join()
            self.exit_event.clear()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        if data == _KEYBOARD_FLAGS:
            data = _WITH_BASE_KEYS
        super().write(data)

    def run_input_thread(self) -> None:
        reader = InputReader()
        is_last_round = False
        while not is_last_round:
            # The last round takes in what the terminal still had on its way, which the shell would otherwise get.
            is_last_round = self.exit_event.is_set()
            data = b""
            if select.select([self.fileno], [], [], 0.1)[0]:
                data = os.read(self.fileno, 4096)
            for event in reader.events(data):
                self.process_message(event)


class _Output:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.fileno = file.fileno

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()


async def copy_with_pbcopy(text: str) -> None:
    """The Terminal app of macOS ignores the clipboard sequence that Textual sends."""
    if sys.platform == "darwin" and (program := shutil.which("pbcopy")):
        with suppress(OSError):
            # pbcopy reads its input in the locale's encoding.
            environment = os.environ | {"LC_ALL": "en_US.UTF-8"}
            child = await asyncio.create_subprocess_exec(program, stdin=asyncio.subprocess.PIPE, env=environment)
            await child.communicate(text.encode())
