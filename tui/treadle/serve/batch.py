"""Checking a batch of commands, then running it. There is no shell, and only the programs in one folder run."""

import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from treadle.errors import Refusal, TreadleError
from treadle.shell.process import Excerpt, run_child

MAX_COMMANDS = 100
# Linux starts no program with an argument of 128 KiB or more.
MAX_COMMAND_BYTES = 120_000
MAX_STREAM_BYTES = 2**20
MAX_OUTPUT_BYTES = 8 * 2**20
LEAST_STREAM_BYTES = 2000


class Command(Struct, frozen=True, forbid_unknown_fields=True):
    command: str
    args: tuple[str, ...] | None = None
    cwd: str | None = None

    @property
    def words(self) -> list[str]:
        return [self.command, *(self.args or ())]


class _Batch(Struct):
    commands: list[Command]


def program_names(programs: Path) -> list[str]:
    try:
        with os.scandir(programs) as entries:
            runnable = [entry for entry in entries if os.access(entry, os.X_OK) and entry.is_file()]
    except OSError as error:
        raise TreadleError(f"Cannot list the programs in {programs}: {error.strerror}. Check --bin.") from None
    return sorted(entry.name for entry in runnable if entry.name.isprintable() and not entry.name.startswith("."))


def parse_batch(body: bytes, programs: Path) -> list[Command]:
    """The commands in a request's body. Raises `Refusal` if any of them may not run."""
    try:
        commands = msgspec.json.decode(body.decode("utf-8-sig"), type=_Batch).commands
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(f'{error}. Send JSON such as {{"commands": [{{"command": "ls", "args": ["-l"]}}]}}.') from None
    if not 1 <= len(commands) <= MAX_COMMANDS:
        raise Refusal(f"A batch holds from 1 to {MAX_COMMANDS} commands, not {len(commands)}.")
    names = program_names(programs)
    for number, command in enumerate(commands, 1):
        fault = _fault(command, names)
        if fault:
            raise Refusal(f"Nothing ran. Command {number}: {fault}.")
    return commands


def _fault(command: Command, names: list[str]) -> str:
    if command.command not in names:
        return f"{command.command[:100]!r} is not offered here. Choose from: {', '.join(names)}"
    line = " ".join(command.words)
    if "\0" in line:
        return "an argument holds a NUL character"
    if len(line.encode()) > MAX_COMMAND_BYTES:
        return f"its arguments are over {MAX_COMMAND_BYTES:,} bytes"
    # Unlike Path.is_dir, this answers for a name that is too long or out of reach.
    if command.cwd and not (os.path.isdir(command.cwd) and os.access(command.cwd, os.X_OK)):  # noqa: PTH112
        return f"cwd {command.cwd[:200]!r} is not a folder that the server can enter"
    return ""


async def run_batch(
    commands: list[Command], programs: Path, seconds: float, note: Callable[..., None]
) -> list[dict[str, Any]]:
    """One result for each command. A failure does not stop the rest, but the time and the output are shared."""
    deadline = time.monotonic() + seconds
    room = MAX_OUTPUT_BYTES
    results = []
    for command in commands:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0:
            results.append(_unfinished(command, f"Not run: the batch had used its {seconds:g} s."))
            continue
        stream_limit = max(LEAST_STREAM_BYTES, min(MAX_STREAM_BYTES, room // 2))
        note("run", command=command.words, cwd=command.cwd)
        result = await _run(command, programs, seconds_left, stream_limit)
        note("ran", program=command.command, exit_code=result["exit_code"])
        room -= len(result["stdout"].encode()) + len(result["stderr"].encode())
        results.append(result)
    return results


async def _run(command: Command, programs: Path, seconds: float, limit: int) -> dict[str, Any]:
    stdout, stderr = Excerpt(limit), Excerpt(limit)
    arguments = [str(programs / command.command), *command.words[1:]]
    try:
        end = await run_child(arguments, Path(command.cwd or "."), seconds, stdout.add, stderr.add)
    except (OSError, ValueError) as error:
        return _unfinished(command, f"Could not start: {error}.")
    result = {
        "command": shlex.join(command.words),
        "status": "error" if end.code or end.timed_out else "success",
        "stdout": stdout.text(),
        "stderr": stderr.text(),
        "exit_code": end.code,
    }
    if end.timed_out:
        result["message"] = "Timed out and was ended."
    return result


def _unfinished(command: Command, message: str) -> dict[str, Any]:
    nothing = {"stdout": "", "stderr": "", "exit_code": None}
    return {"command": shlex.join(command.words), "status": "error", **nothing, "message": message}
