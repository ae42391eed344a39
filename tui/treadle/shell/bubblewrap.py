"""Confining a command on Linux, with bubblewrap.

This module turns a `View` into bubblewrap's arguments. The whole system is mounted read-only, and each path of the
view is then mounted over it, outer paths first. The command gets namespaces of its own and a seccomp filter.

Test suites need Unix sockets of their own, and must not reach the host's. Most of those lie in hidden folders, and the
view covers the rest. The ones that have no file belong to a network, so a private network shuts them out. Where the
kernel has Landlock, that also shuts out the ones that are opened after the command has started.
"""

import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle.config import Config
from treadle.errors import TreadleError
from treadle.shell.bash import Launch, python_program
from treadle.shell.git_view import cleaned_settings, settings_in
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


@dataclass(frozen=True, slots=True)
class Extras:
    """What one command gets besides its view."""

    landlock: int = 0
    """The version of Landlock to use, or 0."""
    temporary: Path | None = None
    """The folder that becomes /tmp. Without it, /tmp lasts as long as the command."""
    loopback: Loopback | None = None
    index: tuple[Path, bytes] | None = None
    """git's index, and what to show in its place."""
    kept_overlay: tuple[Path, Path] | None = None
    """The workspace, and a folder whose `upper` and `work` take what the command writes there."""


@contextmanager
def bubblewrap(program: str, view: View, folder: Path, extras: Extras) -> Iterator[Launch]:
    """The launch of one confined command."""
    with ExitStack() as files:
        descriptors: list[int] = []

        def pass_as_file(data: bytes) -> str:
            """Put `data` in a file that bubblewrap inherits, and give the number of its descriptor."""
            file = files.enter_context(tempfile.TemporaryFile(buffering=0))
            file.write(data)
            file.seek(0)
            descriptors.append(file.fileno())
            return str(file.fileno())

        shares_hosts_sockets = view.network and not extras.landlock
        unix_sockets = not view.only_reads and not shares_hosts_sockets
        arguments = [program, *_ISOLATION, "--seccomp", pass_as_file(seccomp_program(platform.machine(), unix_sockets))]
        if not view.network:
            if extras.loopback:
                arguments = [*extras.loopback.entrance, *arguments]
            else:
                arguments.append("--unshare-net")
        arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        arguments += _mounts(view, extras)
        for file, data in _replaced_files(view, extras):
            arguments += ["--ro-bind-data", pass_as_file(data), str(file)]
        arguments += ["--chdir", str(folder), "--"]
        if unix_sockets and extras.landlock:
            arguments += [*python_program("landlock.py"), str(extras.landlock), _mounted_in_tmp(view)]
        yield Launch(tuple(arguments), view.environment, tuple(descriptors))


def _mounted_in_tmp(view: View) -> str:
    names = {path.parts[2] for path in view.paths if path.parent.is_relative_to("/tmp")}
    return "/".join(sorted(names))


def _mounts(view: View, extras: Extras) -> list[str]:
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
            mounts += ["--overlay-src", name, *_upper_layer(path, extras), name]
        elif access == "empty" and extras.temporary and name == "/tmp":
            mounts += ["--bind", str(extras.temporary), name]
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


def _upper_layer(path: Path, extras: Extras) -> list[str]:
    if extras.kept_overlay:
        workspace, layers = extras.kept_overlay
        if path == workspace:
            return ["--overlay", str(layers / "upper"), str(layers / "work")]
    return ["--tmp-overlay"]


def _replaced_files(view: View, extras: Extras) -> list[tuple[Path, bytes]]:
    """git's files that are shown with other contents: its settings without their tokens, and its index."""
    settings = list(view.git_files)
    for path, access in view.paths.items():
        if access == "read" and path.name == ".git" and not path.is_symlink():
            settings += settings_in(path)
    replaced = list(cleaned_settings(settings))
    if extras.index:
        replaced.append(extras.index)
    return [(file, data) for file, data in replaced if not view.hides(file)]
