"""The sandbox of one workspace: finding out whether it works, and confining commands with it.

On first use, a `Sandbox` looks for a program that can confine a command here, by running `true` under each one.
For every command after that it finds the workspace's repositories and secrets (`guarded.py`), works out what the
command may see (`view.py`), and has `bubblewrap.py` or `seatbelt.py` turn that into arguments. It also owns what
commands share: a private temporary folder, and the loopback network of background jobs.
"""

import asyncio
import platform
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from treadle.config import Config
from treadle.errors import TreadleError
from treadle.shell.bash import Confine, Launch, run_bash
from treadle.shell.bubblewrap import Loopback, bubblewrap, installed
from treadle.shell.guarded import GuardedPaths, SecretTest
from treadle.shell.process import Excerpt, Lifeline
from treadle.shell.seatbelt import SANDBOX_EXEC, seatbelt
from treadle.shell.seccomp import PROCESSORS
from treadle.shell.view import Purpose, View, repository_of, view_of

PROBE_SECONDS = 20
INSTALL_IT = "Run `treadle setup`, or install your system's bubblewrap package."

_TOO_OLD = "this bubblewrap is older than 0.11, and `treadle setup` installs a newer one"
_REMOVE = 'chmod -R u+rwX "$1"; rm -rf "$1"'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@dataclass(frozen=True, slots=True)
class Confiner:
    """A program that was seen to confine a command here."""

    program: str
    no_overlays: str = ""
    """Why it cannot make a throwaway view of the workspace. Empty if it can."""

    @property
    def is_old(self) -> bool:
        return self.no_overlays == _TOO_OLD

    @property
    def is_seatbelt(self) -> bool:
        return self.program == SANDBOX_EXEC


@dataclass(frozen=True, slots=True)
class _TemporaryFolder:
    path: Path
    remover: Lifeline


class Sandbox:
    def __init__(self, config: Config, root: Path, is_secret: SecretTest = lambda name, data: False) -> None:
        self.config = config
        self.root = root.resolve()
        self.guarded = GuardedPaths(repository_of(self.root), is_secret)
        self._confiner: Confiner | None = None
        self._temporary: _TemporaryFolder | None = None
        self._loopback: Loopback | None = None

    async def confiner(self) -> Confiner:
        """The program that confines commands. Without one, raises a TreadleError that names the cause and the fix."""
        if self._confiner is None:
            self._confiner = await self._find_confiner()
        return self._confiner

    def confine(self, purpose: Purpose = "command", *, job: bool = False) -> Confine:
        """The `Confine` to give `run_bash`. From the first `job` on, commands share a loopback, to reach its ports."""

        @asynccontextmanager
        async def launching(folder: Path) -> AsyncIterator[Launch]:
            confiner = await self.confiner()
            has_own_network = not self.config.sandbox_network and not confiner.is_seatbelt
            if job and has_own_network and self._loopback is None:
                self._loopback = Loopback(confiner.program, self.root)
            guarded = await asyncio.to_thread(self.guarded.find)
            with self._launch(confiner, guarded, purpose, folder) as launch:
                yield launch

        return launching

    async def view(self) -> View:
        """What an ordinary command sees."""
        confiner = await self.confiner()
        guarded = await asyncio.to_thread(self.guarded.find)
        return self._view(confiner, guarded, "command")

    async def close(self) -> None:
        loopback, temporary = self._loopback, self._temporary
        self._loopback = self._temporary = None
        if loopback:
            loopback.close()
        if temporary:
            await asyncio.to_thread(temporary.remover.pull)

    def _view(self, confiner: Confiner, guarded: list[Path], purpose: Purpose) -> View:
        temporary = str(self._temporary_folder()) if confiner.is_seatbelt else "/tmp"
        return view_of(self.config, self.root, guarded, purpose, not confiner.no_overlays, temporary)

    def _launch(
        self, confiner: Confiner, guarded: list[Path], purpose: Purpose, folder: Path
    ) -> AbstractContextManager[Launch]:
        view = self._view(confiner, guarded, purpose)
        if confiner.is_seatbelt:
            return nullcontext(seatbelt(view, self._temporary_folder()))
        if purpose == "command":
            return bubblewrap(confiner.program, view, folder, self._temporary_folder(), self._loopback)
        return bubblewrap(confiner.program, view, folder, None, None)

    def _temporary_folder(self) -> Path:
        if self._temporary is None:
            folder = Path(tempfile.mkdtemp(prefix="treadle-sandbox-")).resolve()
            self._temporary = _TemporaryFolder(folder, Lifeline(_REMOVE, str(folder)))
        # Some systems clear out old temporary folders.
        self._temporary.path.mkdir(mode=0o700, exist_ok=True)
        return self._temporary.path

    async def _find_confiner(self) -> Confiner:
        if self.root in (Path.home().resolve(), self.root.parent, self.config.folders.config.resolve()):
            raise TreadleError(
                f"The sandbox cannot protect you in {self.root}, since commands may write the whole workspace and "
                "this one holds your settings. Start treadle in a project's folder."
            )
        if sys.platform == "darwin" and shutil.which(SANDBOX_EXEC):
            confiner = Confiner(SANDBOX_EXEC, "macOS has no overlay file system")
            complaint = await self._probe(confiner, "reading")
            if complaint:
                raise TreadleError(f"The sandbox does not start ({complaint}). Run treadle outside any other sandbox.")
            return confiner
        if platform.system() != "Linux" or platform.machine() not in PROCESSORS:
            raise TreadleError("The sandbox needs macOS, or Linux on x86-64 or ARM64. Approve commands one by one.")
        return await self._find_bubblewrap()

    async def _find_bubblewrap(self) -> Confiner:
        """The first bubblewrap that can make overlays, or else the first that works at all."""
        without_overlays = None
        complaint = ""
        for program in installed(self.config, self.root):
            overlay_complaint = await self._probe(Confiner(program), "trial")
            if not overlay_complaint:
                return Confiner(program)
            confiner = Confiner(program, _why_no_overlays(overlay_complaint))
            complaint = await self._probe(confiner, "reading")
            if not complaint and without_overlays is None:
                without_overlays = confiner
        if without_overlays:
            return without_overlays
        raise TreadleError(_why_no_sandbox(complaint))

    async def _probe(self, confiner: Confiner, purpose: Purpose) -> str:
        """Run a command that does nothing, and give what went wrong. Empty if it ran."""

        @asynccontextmanager
        async def launching(folder: Path) -> AsyncIterator[Launch]:
            with self._launch(confiner, [], purpose, folder) as launch:
                yield launch

        said = Excerpt(600)
        try:
            outcome = await run_bash("true", self.root, PROBE_SECONDS, said.add, launching)
        except OSError as error:
            return str(error)
        if not outcome.failed:
            return ""
        return " ".join(said.text().split()) or outcome.ending


async def require_sandbox(config: Config, root: Path) -> None:
    """Raises a TreadleError that names the cause and the fix, unless a command can be confined in `root`."""
    sandbox = Sandbox(config, root)
    try:
        await sandbox.confiner()
    finally:
        await sandbox.close()


def _why_no_overlays(complaint: str) -> str:
    if "Unknown option" in complaint:
        return _TOO_OLD
    return f"this system cannot lay an overlay over the workspace ({complaint})"


def _why_no_sandbox(complaint: str) -> str:
    if not complaint:
        return f"The sandbox needs bubblewrap, which is not installed. {INSTALL_IT}"
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        fix = "AppArmor keeps user namespaces from it. Give bwrap a profile that allows them, as docs/sandbox.md shows."
    elif any(sign in complaint for sign in ("namespace", "uid map", "not permitted")):
        fix = (
            "It needs user namespaces: set the sysctl user.max_user_namespaces above 0 and, where it exists, "
            "kernel.unprivileged_userns_clone to 1. In a container, the container's own settings must allow them."
        )
    else:
        fix = INSTALL_IT
    return f"The sandbox does not start ({complaint}). {fix}"
