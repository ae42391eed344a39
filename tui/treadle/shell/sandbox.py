"""The sandbox of one workspace: finding out whether it works, and confining commands with it.

On first use, a `Sandbox` looks for a program that can confine a command here, by running `true` under each one.
That program must then pass `self_test.py`. A pass is remembered until the program, the system or treadle changes.

For every command after that it finds the workspace's repositories and secrets (`guarded.py`), works out what the
command may see (`view.py`), and has `bubblewrap.py` or `seatbelt.py` turn that into arguments. It also owns what
commands share: a private temporary folder, and the loopback network of background jobs.
"""

import asyncio
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from treadle.config import Config
from treadle.errors import TreadleError
from treadle.shell.bash import Confine, Launch, run_bash
from treadle.shell.bubblewrap import Extras, Loopback, bubblewrap, installed, private_prefix
from treadle.shell.git_view import index_trusting
from treadle.shell.guarded import GuardedPaths, SecretTest
from treadle.shell.process import Excerpt, Lifeline
from treadle.shell.seatbelt import SANDBOX_EXEC, seatbelt
from treadle.shell.seccomp import PROCESSORS
from treadle.shell.view import Purpose, View, repository_of, view_of
from treadle.workspace.secrets import is_secret

PROBE_SECONDS = 20
INSTALL_IT = "Run `treadle setup`, or install your system's bubblewrap package."

_TOO_OLD = "this bubblewrap is older than 0.11, and `treadle setup` installs a newer one"
_REMOVE = 'chmod -R u+rwX "$1"; rm -rf "$1"'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_FIX = """AppArmor keeps user namespaces from {program}. To allow them, save these lines as \
/etc/apparmor.d/treadle-bwrap, and run `sudo systemctl reload apparmor`:
abi <abi/4.0>,
profile treadle-bwrap "{program}" flags=(unconfined) {{
  userns,
}}"""
_PASSED = "sandbox_passed"


class Untrusted(TreadleError):
    """The sandbox starts, but failed its own test."""


@dataclass(frozen=True, slots=True)
class Confiner:
    """A program that was seen to confine a command here."""

    program: str
    no_overlays: str = ""
    """Why it cannot make a throwaway view of the workspace. Empty if it can."""
    landlock: int = 0
    """The version of Landlock that closes the host's sockets here, or 0."""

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
        self.opened_for_trials: list[Path] = []
        """Likely secrets that the user has let the check read."""
        self.readable_folders: Callable[[], list[Path]] = list
        """Gives further folders that commands may read, but for their likely secrets."""
        self._confiner: Confiner | None = None
        self._untrusted = ""
        self._temporary: _TemporaryFolder | None = None
        self._loopback: Loopback | None = None

    async def confiner(self, test_again: bool = False) -> Confiner:
        """The program that confines commands. Without one, raises a TreadleError that names the cause and the fix."""
        if self._confiner is None and not self._untrusted:
            found = await self._find_confiner()
            self._untrusted = await self._why_untrusted(found, test_again)
            if not self._untrusted:
                self._confiner = found
        if self._confiner is None:
            raise Untrusted(self._untrusted)
        return self._confiner

    def confine(self, purpose: Purpose = "command", *, job: bool = False, layers: Path | None = None) -> Confine:
        """The `Confine` to give `run_bash`. From the first `job` on, commands share a loopback, to reach its ports.

        For a dry run, `layers` is a folder whose `upper` takes what the command writes in the workspace.
        """

        @asynccontextmanager
        async def launching(folder: Path) -> AsyncIterator[Launch]:
            confiner = await self.confiner()
            has_own_network = not self.config.sandbox_network and not confiner.is_seatbelt
            if job and has_own_network and self._loopback is None:
                self._loopback = Loopback(confiner.program, self.root)
            guarded = await self._find_guarded(purpose)
            extras = Extras()
            if layers:
                extras = replace(extras, kept_overlay=(self.root, layers))
            if purpose == "reading" and not confiner.is_seatbelt:
                secrets = [path for path in guarded if path.name != ".git"]
                extras = replace(extras, index=await asyncio.to_thread(index_trusting, self.guarded.top, secrets))
            with self._launch(confiner, guarded, purpose, folder, extras) as launch:
                yield launch

        return launching

    async def view(self, purpose: Purpose = "command") -> View:
        """What a command sees."""
        confiner = await self.confiner()
        return self._view(confiner, await self._find_guarded(purpose), purpose)

    @asynccontextmanager
    async def layers(self) -> AsyncIterator[Path]:
        """A folder for `confine`'s `layers`. It goes afterwards, even if treadle is killed."""
        folder = Path(tempfile.mkdtemp(prefix="treadle-dry-run-")).resolve()
        remover = Lifeline(_REMOVE, str(folder))
        try:
            (folder / "upper").mkdir()
            (folder / "work").mkdir()
            yield folder
        finally:
            await asyncio.to_thread(remover.pull)

    async def close(self) -> None:
        loopback, temporary = self._loopback, self._temporary
        self._loopback = self._temporary = None
        if loopback:
            loopback.close()
        if temporary:
            await asyncio.to_thread(temporary.remover.pull)

    async def _find_guarded(self, purpose: Purpose) -> list[Path]:
        guarded = await asyncio.to_thread(self.guarded.find)
        for folder in self.readable_folders():
            if not folder.resolve().is_relative_to(self.guarded.top):
                guarded += await asyncio.to_thread(GuardedPaths(folder.resolve(), self.guarded.is_secret).find)
        if purpose == "trial":
            return [path for path in guarded if path.resolve() not in self.opened_for_trials]
        return guarded

    def _view(self, confiner: Confiner, guarded: list[Path], purpose: Purpose) -> View:
        temporary = str(self._temporary_folder()) if confiner.is_seatbelt else "/tmp"
        overlays = not confiner.no_overlays
        return view_of(self.config, self.root, guarded, purpose, overlays, temporary, self.readable_folders())

    def _launch(
        self, confiner: Confiner, guarded: list[Path], purpose: Purpose, folder: Path, extras: Extras
    ) -> AbstractContextManager[Launch]:
        view = self._view(confiner, guarded, purpose)
        if confiner.is_seatbelt:
            return nullcontext(seatbelt(view, self._temporary_folder()))
        extras = replace(extras, landlock=confiner.landlock)
        if purpose == "command":
            extras = replace(extras, temporary=self._temporary_folder(), loopback=self._loopback)
        return bubblewrap(confiner.program, view, folder, extras)

    def _temporary_folder(self) -> Path:
        if self._temporary is None:
            folder = Path(tempfile.mkdtemp(prefix="treadle-sandbox-")).resolve()
            self._temporary = _TemporaryFolder(folder, Lifeline(_REMOVE, str(folder)))
        # Some systems clear out old temporary folders.
        self._temporary.path.mkdir(mode=0o700, exist_ok=True)
        return self._temporary.path

    async def _find_confiner(self) -> Confiner:
        if os.environ.get("TREADLE_SANDBOX") == "off":
            raise TreadleError("The sandbox is switched off. Unset TREADLE_SANDBOX to use it.")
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
        return replace(await self._find_bubblewrap(), landlock=_landlock_version())

    async def _find_bubblewrap(self) -> Confiner:
        """The first bubblewrap that can make overlays, or else the first that works at all."""
        without_overlays = None
        refused: tuple[str, str] | None = None  # The first one that does not start, and what it said.
        for program in installed(self.config, self.root):
            overlay_complaint = await self._probe(Confiner(program), "trial")
            if not overlay_complaint:
                return Confiner(program)
            confiner = Confiner(program, _why_no_overlays(overlay_complaint))
            complaint = await self._probe(confiner, "reading")
            if complaint:
                refused = refused or (program, complaint)
            else:
                without_overlays = without_overlays or confiner
        if without_overlays is None and refused is None:
            raise TreadleError(f"The sandbox needs bubblewrap, which is not installed. {INSTALL_IT}")
        if without_overlays is None:
            assert refused
            raise TreadleError(f"The sandbox does not start {_cause_and_fix(*refused)}")
        if refused and Path(refused[0]).is_relative_to(private_prefix(self.config)):
            why = f"the newer copy that `treadle setup` installed does not start {_cause_and_fix(*refused)}"
            return replace(without_overlays, no_overlays=why)
        return without_overlays

    async def _why_untrusted(self, confiner: Confiner, test_again: bool) -> str:
        """What the sandbox's own test found, as whole sentences. Empty if it passed, now or earlier."""
        state = self.config.state
        fingerprint = _fingerprint(confiner)
        # If the result cannot be read or saved, the test only runs more often.
        with suppress(TreadleError):
            if not test_again and state.get(_PASSED) == fingerprint:
                return ""
        try:
            found = await self._test(confiner)
        except OSError as error:
            found = [f"its test could not be set up ({error})"]
        with suppress(TreadleError):
            state.set(_PASSED, None if found else fingerprint)
        if not found:
            return ""
        return (
            f"The sandbox failed its own test with {confiner.program}: {', and '.join(found)}. "
            "So it is not used, and commands ask. `treadle doctor` tests it again."
        )

    async def _test(self, confiner: Confiner) -> list[str]:
        from treadle.shell.self_test import breaches, targets

        closed = structs.replace(self.config, sandbox_paths=(), sandbox_network=False)
        with targets() as made:
            tested = Sandbox(closed, made.root, is_secret)
            tested._confiner = confiner
            try:
                return await breaches(made, tested.confine(), tested.confine("reading"), confiner.is_seatbelt)
            finally:
                await tested.close()

    async def _probe(self, confiner: Confiner, purpose: Purpose) -> str:
        """Run a command that does nothing, and give what went wrong. Empty if it ran."""

        @asynccontextmanager
        async def launching(folder: Path) -> AsyncIterator[Launch]:
            with self._launch(confiner, [], purpose, folder, Extras()) as launch:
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


def _landlock_version() -> int:
    from treadle.shell import landlock

    version = landlock.kernel_version()
    if version < landlock.CLOSES_ABSTRACT_SOCKETS:
        return 0
    return version


def _why_no_overlays(complaint: str) -> str:
    if "Unknown option" in complaint:
        return _TOO_OLD
    return f"this system cannot lay an overlay over the workspace ({complaint})"


def _fingerprint(confiner: Confiner) -> str:
    """A hash of all that the outcome of the sandbox's own test rests on."""
    files = [Path(confiner.program), *sorted(Path(__file__).parent.glob("*.py"))]
    stamps = [(str(file), file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(ascii((confiner, tuple(os.uname()), stamps)).encode()).hexdigest()


def _cause_and_fix(program: str, complaint: str) -> str:
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        fix = _APPARMOR_FIX.format(program=os.path.realpath(program))
    elif any(sign in complaint for sign in ("namespace", "uid map", "not permitted")):
        fix = (
            "It needs user namespaces: set the sysctl user.max_user_namespaces above 0 and, where it exists, "
            "kernel.unprivileged_userns_clone to 1. In a container, the container's own settings must allow them."
        )
    else:
        fix = INSTALL_IT
    return f"({complaint}). {fix}"
