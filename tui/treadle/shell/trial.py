"""Running a command on a throwaway view of the workspace, in which some files differ.

The view is an overlay whose changes are in memory, inside the sandbox. It goes with its last process, so there is
never anything to clear away.
"""

import asyncio
import glob
import io
import shlex
import stat
import tarfile
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from treadle.shell.bash import CommandEnd, run_bash
from treadle.shell.coverage import Coverage, Watch, inheriting, keeping_probes, probe_script, read_report
from treadle.shell.output import Printout
from treadle.shell.sandbox import Sandbox

KEPT_BYTES = 60_000

_READY = b"treadle: the trial is ready\n"


@dataclass(frozen=True, slots=True)
class Replacement:
    """One file that differs in a trial."""

    path: str
    data: bytes | None
    """Its contents, or a link's target. None removes the file."""
    source: str
    """The file whose place it takes, which lends its mode."""
    link: bool = False
    folder: str = ""
    """A folder above the file, which goes too once it has lost all its files."""


@dataclass(frozen=True, slots=True)
class TrialEnd:
    end: CommandEnd
    output: str
    coverage: Coverage
    """Empty unless the trial was watched, and its test runner is one that a probe can follow."""


async def run_trial(
    sandbox: Sandbox, replacements: Sequence[Replacement], command: str, seconds: float, watch: Watch | None = None
) -> TrialEnd | None:
    """None if the view could not be made."""
    printout = Printout(KEPT_BYTES)
    before = bytearray()  # The output so far, while the replacements are being unpacked.
    is_ready = False

    def take(data: bytes) -> None:
        nonlocal is_ready
        if not is_ready:
            before.extend(data)
            _, ready, data = bytes(before).partition(_READY)
            is_ready = bool(ready)
        printout.add(data)

    with tempfile.TemporaryFile() as archive, tempfile.TemporaryFile() as report:
        await asyncio.to_thread(_pack, archive, sandbox.root, replacements)
        first = _setup_script(sandbox.root, replacements)
        confine = sandbox.confine("trial")
        if watch:
            first += f"\n{probe_script(watch, report.fileno())}"
            command = keeping_probes(command)
            confine = inheriting(confine, report.fileno())
        end = await run_bash(command, sandbox.root, seconds, take, confine, first=first, stdin=archive)
        coverage = await asyncio.to_thread(read_report, report, not end.failed)
    if not is_ready:
        return None
    return TrialEnd(end, printout.text(), coverage)


def _setup_script(root: Path, replacements: Sequence[Replacement]) -> str:
    """A script that unpacks the replacements from a tar archive on its input, and then prints `_READY`."""
    steps = []
    if replacements:
        steps.append(f"rm -f -- {shlex.join(_outdated(root, replacements))}")
        for folder in sorted({each.folder for each in replacements if each.folder}):
            name = shlex.quote(f"./{folder}")
            steps.append(f'{{ [ -n "$(find {name} ! -type d)" ] || rm -rf {name}; }}')
        steps.append("tar -xpof -")
    steps.append(f"echo {_READY.decode().strip()}")
    return " && ".join(steps) + " || exit; exec </dev/null"


def _outdated(root: Path, replacements: Sequence[Replacement]) -> list[str]:
    """The files that are replaced or removed, with their bytecode, which Python may trust without checking."""
    outdated = []
    for replacement in replacements:
        path = PurePosixPath(replacement.path)
        cached = glob.escape(str(path.parent / "__pycache__" / path.stem))
        outdated.append(str(path))
        outdated += glob.glob(f"{cached}.*.pyc", root_dir=root)  # noqa: PTH207
    return outdated


def _pack(file: IO[bytes], root: Path, replacements: Sequence[Replacement]) -> None:
    with tarfile.open(fileobj=file, mode="w") as archive:
        for each in replacements:
            if each.data is None:
                continue
            entry = tarfile.TarInfo(each.path)
            entry.mtime = time.time()
            with suppress(OSError):
                old = (root / each.source).lstat()
                entry.mode = stat.S_IMODE(old.st_mode)
                # Many caches know a file by its size and the second in which it was written.
                entry.mtime = max(entry.mtime, int(old.st_mtime) + 1)
            if each.link:
                entry.type = tarfile.SYMTYPE
                entry.linkname = each.data.decode(errors="surrogateescape")
            else:
                entry.size = len(each.data)
            archive.addfile(entry, io.BytesIO(each.data))
    file.seek(0)
