"""A server that treadle starts: one for all its processes, ending with the last of them.

Three locks in one folder arrange that. `gate` lets one process join or leave at a time, every user shares `users`,
and the keeper holds `running`, which also contains the port, for as long as it lives.
"""

import atexit
import fcntl
import http.client
import json
import logging
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from treadle.disk import private_folder
from treadle.errors import TreadleError

START_SECONDS = 60

log = logging.getLogger(__name__)


def answers(url: str, timeout: float = 2) -> bool:
    """Whether an Ollama is at this plain-HTTP address."""
    try:
        with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)) as connection:
            connection.request("GET", "/api/version")
            return "version" in json.loads(connection.getresponse().read(1024))
    except (OSError, http.client.HTTPException, ValueError, TypeError):
        return False


class SharedServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log_file = folder / "server.log"
        self._lease: BinaryIO | None = None
        """The `users` file, held open with a shared lock for as long as this process uses the server."""
        self._keeper: subprocess.Popen[bytes] | None = None

    @property
    def joined(self) -> bool:
        return self._lease is not None

    def join(self, program: Path, environment: Mapping[str, str]) -> str:
        """The server's URL, once it answers. `program` is started unless another process has done so."""
        private_folder(self.folder)
        while True:
            url, started = self._enter(program, environment)
            if self._comes_up(url):
                return url
            # Someone else's server may have been on its way down, and then it falls to this process to start one.
            if started or self._is_running():
                raise self._give_up(program)

    def leave(self) -> None:
        """Give up this process's share. The last to leave returns only when the server has ended."""
        lease, self._lease = self._lease, None
        if lease is None:
            return
        with suppress(OSError), lease, self._open("gate") as gate, self._open("running") as running:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lease, fcntl.LOCK_UN)
            # Other users block only the exclusive lock; a keeper that is already stopping blocks both.
            was_last_user = _try_lock(lease, fcntl.LOCK_EX) or not _try_lock(lease, fcntl.LOCK_SH)
            if was_last_user:
                lease.close()
                fcntl.flock(running, fcntl.LOCK_SH)
                if self._keeper:
                    self._keeper.wait()

    def _open(self, name: str) -> BinaryIO:
        file = (self.folder / name).open("a+b", buffering=0)
        file.seek(0)
        return file

    def _enter(self, program: Path, environment: Mapping[str, str]) -> tuple[str, bool]:
        """Take a share, and give the URL and whether this call started the server."""
        with self._open("gate") as gate, self._open("running") as running:
            fcntl.flock(gate, fcntl.LOCK_EX)
            if self._lease is None:
                self._lease = self._open("users")
                fcntl.flock(self._lease, fcntl.LOCK_SH)
                atexit.register(self.leave)
            recorded = running.read()
            port = 0
            if recorded.isdigit():
                port = int(recorded)
            started = _try_lock(running, fcntl.LOCK_EX)
            if started:
                port = _free_port(port)
                running.truncate(0)
                running.write(b"%d" % port)
                self._start(program, {**environment, "OLLAMA_HOST": f"127.0.0.1:{port}"}, running)
        return f"http://127.0.0.1:{port}", started

    def _start(self, program: Path, environment: Mapping[str, str], running: BinaryIO) -> None:
        log.info("starting %s at %s", program, environment["OLLAMA_HOST"])
        keeper = Path(__file__).with_name("keeper.py")
        with self.log_file.open("wb") as output:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper, self.folder / "users", program],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[running.fileno()],
                start_new_session=True,
            )

    def _comes_up(self, url: str) -> bool:
        deadline = time.monotonic() + START_SECONDS
        while not answers(url):
            if not self._is_running() or time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def _is_running(self) -> bool:
        with self._open("running") as running:
            return not _try_lock(running, fcntl.LOCK_SH)

    def _give_up(self, program: Path) -> TreadleError:
        cause = "stopped at once"
        if self._is_running():
            cause = f"did not answer within {START_SECONDS} s"
        printed = self.log_file.read_text(errors="replace").strip()
        last_line = printed.rpartition("\n")[2][:300]
        self.leave()
        return TreadleError(
            f"`{program} serve` {cause}: {last_line or 'it printed nothing'}. See {self.log_file}, "
            "or start a server yourself and name it with --host."
        )


def _try_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _free_port(last: int) -> int:
    """The last port if it is free, so that open windows find a restarted server where the old one was."""
    try:
        listener = socket.create_server(("127.0.0.1", last))
    except (OSError, OverflowError):
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])
