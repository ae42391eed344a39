"""Confining a command on Linux, with bubblewrap.

This module turns a `View` into bubblewrap's arguments. The whole system is mounted read-only, and each path of the
view is then mounted over it, outer paths first. The command gets namespaces of its own and a seccomp filter.
"""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from treadle.config import Config
from treadle.errors import TreadleError
from treadle.shell.bash import Launch
from treadle.shell.seccomp import seccomp_program
from treadle.shell.view import View

_ISOLATION = (
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
)
_GIT_CREDENTIAL = re.compile(
    rb"(?<=://)[^/\s:@]+:[^/\s@]+@|(?<=https://)[^/\s@]+@|(?im:^[ \t]*(extraheader|\w*(token|pass(word)?))[ \t]*=.*$)"
)


def private_prefix(config: Config) -> Path:
    """Where `treadle setup` installs conda-forge's bubblewrap."""
    return config.folders.data / "bubblewrap"


def installed(config: Config, root: Path) -> list[str]:
    """Each bubblewrap to try, the one that treadle installed first."""
    programs = _find_outside_workspace("bwrap", root)
    private = shutil.which("bwrap", path=private_prefix(config) / "bin")
    if private:
        programs.insert(0, private)
    return list(dict.fromkeys(programs))


def _find_outside_workspace(name: str, root: Path) -> list[str]:
    """Each program of this name on PATH, except in the workspace, where a confined command could have put it."""
    programs = []
    for folder in map(Path, os.get_exec_path()):
        if not folder.is_absolute() or folder.is_relative_to(root):
            continue
        real_folder = folder.resolve()
        if real_folder.is_relative_to(root):
            continue
        program = shutil.which(name, path=real_folder)
        if program:
            programs.append(program)
    return programs


class Loopback:
    """A network with only a loopback, which jobs and later commands share.

    A network namespace lasts only while a process is in it, so a shell waits there until `close`.
    `entrance` is the command that runs another one in that namespace.
    """

    def __init__(self, program: str, root: Path) -> None:
        nsenter = _find_outside_workspace("nsenter", root)
        if not nsenter:
            raise TreadleError("A background job in the sandbox needs nsenter. Install the util-linux package.")
        holder = [
            program,
            "--unshare-user",
            "--unshare-net",
            "--dev-bind",
            "/",
            "/",
            "/bin/sh",
            "-c",
            "echo $$; read x",
        ]
        pipe = subprocess.PIPE
        self.holder = subprocess.Popen(
            holder, cwd="/", env={}, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
        )
        assert self.holder.stdout
        said = self.holder.stdout.readline().decode(errors="replace").strip()
        if not said.isdigit():
            self.close()
            raise TreadleError(f"The sandbox could not make a network for jobs ({said}). Run `treadle doctor`.")
        self.entrance = (nsenter[0], "--target", said, "--user", "--net", "--preserve-credentials", "--")

    def close(self) -> None:
        self.holder.communicate()


@contextmanager
def bubblewrap(
    program: str, view: View, folder: Path, temporary: Path | None, loopback: Loopback | None
) -> Iterator[Launch]:
    """The launch of one confined command. `temporary` becomes /tmp. Without it, /tmp lasts as long as the command."""
    with ExitStack() as files:
        descriptors: list[int] = []

        def pass_as_file(data: bytes) -> str:
            """Put `data` in a file that bubblewrap inherits, and give the number of its descriptor."""
            file = files.enter_context(tempfile.TemporaryFile(buffering=0))
            file.write(data)
            file.seek(0)
            descriptors.append(file.fileno())
            return str(file.fileno())

        arguments = [program, *_ISOLATION, "--seccomp", pass_as_file(seccomp_program(platform.machine()))]
        if not view.network:
            if loopback:
                arguments = [*loopback.entrance, *arguments]
            else:
                arguments.append("--unshare-net")
        arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        arguments += _mounts(view, temporary)
        for settings, cleaned in _cleaned_git_settings(view):
            arguments += ["--ro-bind-data", pass_as_file(cleaned), str(settings)]
        arguments += ["--chdir", str(folder), "--"]
        yield Launch(tuple(arguments), view.environment, tuple(descriptors))


def _mounts(view: View, temporary: Path | None) -> list[str]:
    mounts: list[str] = []
    afterwards: list[str] = []
    for path, access in view.paths.items():
        name = str(path)
        if path.is_symlink():
            mounts += ["--symlink", str(path.resolve()), name]
        elif access == "write":
            mounts += ["--bind", name, name]
        elif access == "read":
            mounts += ["--ro-bind-try", name, name]
        elif access == "overlay":
            mounts += ["--overlay-src", name, "--tmp-overlay", name]
        elif access == "empty" and temporary and name == "/tmp":
            mounts += ["--bind", str(temporary), name]
        elif access == "empty":
            mounts += ["--tmpfs", name]
        elif path.is_dir():
            # A hidden folder must take the mounts inside it before it turns read-only.
            mounts += ["--tmpfs", name]
            afterwards += ["--remount-ro", name]
        else:
            # This hides a file. A device cannot be opened on such a mount, so reading fails as writing does.
            mounts += ["--ro-bind", "/dev/null", name]
    return mounts + afterwards


def _cleaned_git_settings(view: View) -> Iterator[tuple[Path, bytes]]:
    """Each of git's settings files that holds a token, with its contents less the token. git needs the rest."""
    shown = [path for path, access in view.paths.items() if access == "read" and not path.is_symlink()]
    files = [path for path in shown if path.name in (".gitconfig", "config")]
    for path in shown:
        if path.name == ".git":
            files += _settings_in(path)
    for file in files:
        with suppress(OSError):
            if not file.is_file() or file.is_symlink():
                continue
            data = file.read_bytes()
            if _GIT_CREDENTIAL.search(data):
                yield file, _GIT_CREDENTIAL.sub(b"", data)


def _settings_in(git_folder: Path) -> Iterator[Path]:
    """The settings files of a repository, and those of its submodules and worktrees."""
    for folder, folders, files in os.walk(git_folder):
        if "HEAD" in files or Path(folder) == git_folder:
            folders[:] = [name for name in folders if name in ("modules", "worktrees")]
            yield from (Path(folder, name) for name in files if name in ("config", "config.worktree"))
