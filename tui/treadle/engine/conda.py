"""Programs from conda-forge, installed into a folder: no root, no conda, and no install scripts."""

import asyncio
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import Config
from treadle.disk import private_folder
from treadle.engine.machine import require_disk
from treadle.engine.progress import ProgressMeter, Report
from treadle.engine.server import private_prefix
from treadle.errors import MissingExtra, TreadleError

if TYPE_CHECKING:
    from rattler import InstallerReporter, RepoDataRecord

OFFICIAL_INSTALLER = "https://ollama.com/download"
_UNPACKED = 5
"""Bytes on disk for each byte downloaded."""


def ollama_offer(config: Config) -> str:
    """What the user is asked to agree to."""
    build = "about 25 MB"
    if _has_cuda():
        build = "the NVIDIA GPU build, a large download"
    return (
        f"treadle can install a private copy from conda-forge ({build}) in {private_prefix(config)}. "
        "It needs no root, and runs only while treadle does."
    )


async def install_ollama(config: Config, report: Report | None = None) -> None:
    # The last spec serves platforms whose builds are not named for a processor.
    builds = ["cpu*", "*"]
    if _has_cuda():
        builds.insert(0, "cuda*")
    try:
        await install([f"ollama >=0.20 {build}" for build in builds], private_prefix(config), report)
    except MissingExtra as error:
        raise TreadleError(f"{error}. Or install Ollama itself: {OFFICIAL_INSTALLER}") from None
    except TreadleError as error:
        raise TreadleError(f"{error} Or install Ollama itself: {OFFICIAL_INSTALLER}") from None


async def install(spec: str | Sequence[str], prefix: Path, report: Report | None = None) -> Path:
    """Install `spec`, or the first of several that suits this machine, and give the folder of its programs.

    `prefix` appears whole or not at all, and one that is already there is kept.
    """
    if (prefix / "conda-meta").is_dir():
        return prefix / "bin"
    try:
        import rattler
        from rattler.exceptions import FetchRepoDataError, GatewayError, InstallerError, IoError, SolverError
    except ImportError:
        raise MissingExtra("engine", "Installing a program") from None
    specs = [spec] if isinstance(spec, str) else spec
    name = rattler.MatchSpec(specs[0]).name.normalized
    meter = ProgressMeter(report)
    try:
        with _staging(prefix) as work:
            meter(f"Looking for {name} on conda-forge")
            records = await _solve(specs, work / "index")
            size = sum(record.size or 0 for record in records)
            require_disk(f"Installing {name}", (prefix, size * _UNPACKED))
            reporter = _reporter(meter, f"Installing {name}", size)
            await rattler.install(
                records, work / "prefix", work / "packages", reporter=reporter, alternative_target_prefix=prefix
            )
            (work / "prefix").replace(prefix)
    except SolverError:
        raise TreadleError(f"conda-forge has no build of {name} for this machine.") from None
    except (FetchRepoDataError, GatewayError, InstallerError, IoError) as error:
        last_cause = str(error).rpartition("Caused by:")[2]
        cause = " ".join(last_cause.split())[:300]
        raise TreadleError(f"Cannot get {name} from conda-forge: {cause}. Check the network, and try again.") from None
    except OSError as error:
        raise TreadleError(f"Cannot install into {prefix}: {error.strerror}. Check that folder and its disk.") from None
    return prefix / "bin"


@contextmanager
def _staging(prefix: Path) -> Iterator[Path]:
    """An empty folder beside `prefix` to install in, which no other process uses. It is removed afterwards."""
    from filelock import FileLock, Timeout

    work = private_folder(prefix.parent) / f"{prefix.name}.partial"
    try:
        with FileLock(work.with_suffix(".lock"), timeout=0):
            shutil.rmtree(work, ignore_errors=True)
            try:
                yield private_folder(work)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except Timeout:
        raise TreadleError(f"Another treadle is installing into {prefix}. Try again when it has finished.") from None


async def _solve(specs: Sequence[str], cache: Path) -> "list[RepoDataRecord]":
    """The packages needed for the first of `specs` that this machine can run."""
    from rattler import Gateway, VirtualPackage, solve
    from rattler.exceptions import SolverError

    try:
        return await solve(["conda-forge"], specs[:1], Gateway(cache), virtual_packages=VirtualPackage.detect())
    except SolverError:
        if len(specs) == 1:
            raise
        return await _solve(specs[1:], cache)


def _reporter(meter: ProgressMeter, step: str, size: int) -> "InstallerReporter":
    from rattler import InstallerReporter

    loop = asyncio.get_running_loop()
    installing = asyncio.current_task()
    received: dict[int, int] = {}

    def note(package: int, done: int) -> None:
        received[package] = done
        # The library's threads go on for a moment after a cancel.
        if installing and not installing.done():
            meter(step, sum(received.values()), size)

    class DownloadReporter(InstallerReporter):
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(note, download_idx, progress)

    return DownloadReporter()  # type: ignore[abstract]  # The other methods are empty on purpose.


def _has_cuda() -> bool:
    return shutil.which("nvidia-smi") is not None
