"""What a confined command sees: which paths, and which environment variables.

The system is read-only. The home folder and the shared temporary folders are hidden whole, since no list could name
every place where a program keeps a token; the toolchains and caches in them are then shown again.

`view_of` builds a table from path to access in steps, and a later step overrides an earlier one: hide the private
places, show the toolchains and caches, open the workspace, guard its repositories and secrets, open what the user
has configured, and last hide treadle's own settings and the host's sockets. bubblewrap and Seatbelt each render that
table.
"""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from treadle.config import Config, expand_home
from treadle.shell.git_view import users_git_files
from treadle.shell.process import child_environment
from treadle.shell.sockets import listed_sockets

Access = Literal["write", "overlay", "read", "empty", "hide"]
"""`overlay` shows the real files and `empty` shows none. Both take writes, which go when the command ends."""
Purpose = Literal["command", "trial", "dry run", "reading"]
"""A `command` may write the workspace, a `trial` and a `dry run` write to an overlay, and `reading` cannot write."""

_WORKSPACE_ACCESS: dict[Purpose, Access] = {
    "command": "write",
    "trial": "overlay",
    "dry run": "overlay",
    "reading": "read",
}
_SHARED = ("/tmp", "/var/tmp")
_PRIVATE = ("/run", "/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/var/lib/docker")
# Other disks. Under WSL, one of them holds the Windows home folder.
_DISKS = ("/mnt", "/media", "/Volumes")
# A command that runs because it only reads has no business in any other folder at the top of the file system.
_SYSTEM = (
    "bin sbin lib lib32 lib64 libx32 usr etc opt nix gnu snap proc sys dev tmp System Library Applications private"
)
_TOOLCHAINS = (
    ".config/git/attributes .config/git/ignore .config/go/env .local/bin .local/lib .local/pipx "
    ".local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/virtualenvs .local/share/pnpm "
    ".local/share/mise .config/mise .local/share/fnm .local/share/gem .pyenv .virtualenvs .conda/envs .rustup .nvm "
    ".volta .bun .deno .asdf .tool-versions .rbenv .gem .sdkman .nuget/packages .nix-profile sdk Library/Python "
    "Library/Java Library/pnpm"
)
_CACHES = ".cargo go .npm .m2/repository .gradle/caches .gradle/wrapper"
_IN_THE_CACHE_HOME = "pypoetry/virtualenvs node/corepack ms-playwright"
_TOKENS_AMONG_THEM = ".cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials"
_TOOLCHAIN_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "GOROOT", "RUSTUP_HOME", "JAVA_HOME", "PYTHONPATH", "NODE_PATH")
_CACHE_VARIABLES = ("CARGO_HOME", "CARGO_TARGET_DIR", "GOPATH", "GOMODCACHE")
# These tools do not start without a cache that they can write. Each has its folder's name in the cache home.
_NEEDED_CACHES = {"GOCACHE": "go-build", "UV_CACHE_DIR": "uv", "CCACHE_DIR": "ccache"}
# Told so, these use what they have cached, and fail at once where they would try again for a minute.
_OFFLINE = {"CARGO_NET_OFFLINE": "true", "npm_config_offline": "true", "UV_OFFLINE": "1", "PIP_RETRIES": "1"}

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|TOKEN(?!IZ)|KEYS?(_|$)|COOKIE|WEBHOOK|CONNECTION_?STRING"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|JWT|DSN|SESSION)(_|$)|_PWD$|^GIT_CONFIG_(COUNT|VALUE)",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s@]+@|PRIVATE KEY-----|\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[bp]-|hf_)[\w-]{16}")


@dataclass(frozen=True, slots=True)
class View:
    paths: dict[Path, Access]
    """Outer paths come first, and the innermost one that holds a file decides. Any other file can be read."""
    environment: dict[str, str]
    network: bool
    only_reads: bool = False
    git_files: tuple[Path, ...] = ()
    """The user's own settings for git, which are shown although they may hold a token."""

    def hides(self, path: Path) -> bool:
        return self.access(path) in ("hide", "empty")

    def access(self, path: Path) -> Access:
        for place in (path, *path.parents):
            if place in self.paths:
                return self.paths[place]
        return "read"


def view_of(
    config: Config,
    root: Path,
    guarded: list[Path],
    purpose: Purpose,
    overlays: bool,
    temporary: str,
    readable: Iterable[Path] = (),
) -> View:
    """The view for one command.

    `guarded` are the workspace's repositories, secrets and sockets. `overlays` says whether this system can make
    overlays. `temporary` is the private temporary folder, as the command sees it. `readable` are further folders to
    show, such as that of a skill in use.
    """
    workspace_access = _WORKSPACE_ACCESS[purpose]
    network = config.sandbox_network and purpose != "reading"
    environment = _environment(config.api_key, network, temporary)
    homes = _homes()
    cache_home = next(_existing(_named_by(["XDG_CACHE_HOME"])), homes[0] / ".cache")
    hidden = _private_places(homes, cache_home)
    if purpose == "reading":
        for top_folder in _other_top_folders():
            hidden.setdefault(top_folder, "hide")
    paths = dict(hidden)

    cache_homes = [cache_home, homes[0] / "Library/Caches"]
    git_files = users_git_files(homes[0])
    toolchains = [*_programs(homes), *_under(homes, _TOOLCHAINS), *_under(cache_homes, _IN_THE_CACHE_HOME), *git_files]
    paths |= _shown(toolchains, "read", root, hidden)
    also_needed: list[str | Path] = [repository_of(root), *_git_folders(root), *readable, "/run/current-system"]
    if network:
        also_needed.append("/etc/resolv.conf")
    paths |= _shown(also_needed, "read", root, hidden)

    caches = [*_under(homes, _CACHES), *_named_by(_CACHE_VARIABLES)]
    paths |= _shown(caches, "overlay" if overlays else "read", root, hidden)
    for variable, name in _NEEDED_CACHES.items():
        folder = os.environ.get(variable) or cache_home / name
        if overlays and any(_existing([folder])):
            paths |= _shown([folder], "overlay", root, hidden)
        else:
            environment[variable] = f"{temporary}/.cache/{name}"

    paths[root] = workspace_access
    paths |= _guards(root, guarded, homes)
    for path in _configured_paths(config, root):
        _open(paths, path, workspace_access, root)
    _hide_own_settings(paths, config, root)
    if purpose != "reading":
        _hide_sockets(paths, [*guarded, *listed_sockets()])
    return View(_in_order(paths), environment, network, purpose == "reading", tuple(_existing(git_files)))


def _private_places(homes: list[Path], cache_home: Path) -> dict[Path, Access]:
    """The places that are hidden whole."""
    # Each mount delays the start, so what this user cannot open anyway is left as it is.
    private = _existing(name for name in _PRIVATE if os.access(name, os.R_OK) or os.access(name, os.X_OK))
    places: dict[Path, Access] = dict.fromkeys([*private, *_existing(_DISKS), *homes], "hide")
    places |= dict.fromkeys([*_existing(_SHARED), cache_home], "empty")
    return places


def _other_top_folders() -> list[Path]:
    """The folders such as /home, /srv and /var, which may hold other projects and their secrets."""
    with os.scandir("/") as entries:
        folders = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    return [folder for folder in folders if folder.name not in _SYSTEM.split() and os.access(folder, os.X_OK)]


def _hide_sockets(paths: dict[Path, Access], candidates: list[Path]) -> None:
    """Cover each socket that could be reached. Through an overlay none can, since that shows another file."""
    so_far = View(dict(paths), {}, False)
    for path in _existing(candidates):
        if so_far.access(path) in ("read", "write") and path.is_socket():
            paths[path] = "hide"


def _shown(names: Iterable[str | Path], access: Access, root: Path, hidden: dict[Path, Access]) -> dict[Path, Access]:
    """Those of `names` that can be shown without uncovering a whole hidden place. Files and links are only read."""
    shown: dict[Path, Access] = {}
    # What is in the workspace is left out, since a command could have made it a link to anywhere.
    outside = [name for name in names if not _holds(root, name)]
    for path in _existing(outside, with_links=True):
        if _holds(root, path) or any(_holds(path, place) for place in hidden):
            continue
        is_real_folder = path.is_dir() and not path.is_symlink()
        shown[path] = access if is_real_folder else "read"
    return shown


def _open(paths: dict[Path, Access], opened: Path, access: Access, root: Path) -> None:
    """Give a path of the `sandbox_paths` setting the same access as the workspace."""
    # An opened folder shows its secrets too. A repository in it stays read-only unless it is named itself.
    if not root.is_relative_to(opened):
        for path in list(paths):
            if paths[path] == "hide" and path.is_relative_to(opened):
                del paths[path]
    if access == "overlay" and not opened.is_dir():
        paths[opened] = "read"
    else:
        paths[opened] = access


def _hide_own_settings(paths: dict[Path, Access], config: Config, root: Path) -> None:
    """Hide treadle's settings and data, whatever else has been opened."""
    folders = config.folders
    for path in set(_existing([folders.config, folders.data, folders.config_file])) - {root}:
        paths[path] = "hide"
        # A mount cannot be renamed, so no command can move these aside and put settings of its own in their place.
        so_far = View(dict(paths), {}, False)
        for parent in path.parents:
            if so_far.access(parent) == "write":
                paths[parent] = "write"


def _guards(root: Path, guarded: list[Path], homes: list[Path]) -> dict[Path, Access]:
    """Repositories are read-only, and likely secrets are hidden."""
    cargo_homes = map(Path, _named_by(["CARGO_HOME"]))
    secrets: list[str | Path] = [
        *_under(homes, _TOKENS_AMONG_THEM),
        *_under(cargo_homes, "credentials credentials.toml"),
    ]
    secrets += [path for path in guarded if path.name != ".git"]
    top = repository_of(root)
    repositories = _existing(path for path in guarded if path.name == ".git")
    guards: dict[Path, Access] = {path: "read" for path in repositories if _holds(top, path)}
    return guards | dict.fromkeys(_existing(secrets), "hide")


def _configured_paths(config: Config, root: Path) -> Iterator[Path]:
    """The real location of each path in the `sandbox_paths` setting."""
    for name in config.sandbox_paths:
        if not name.strip():
            continue
        named = Path(os.path.normpath(root / expand_home(name.strip())))
        for real in _existing([named]):
            # A command could have put a link in the workspace, to open whatever it liked.
            is_link_in_workspace = real != named and named.is_relative_to(root)
            if not is_link_in_workspace:
                yield real


def repository_of(root: Path) -> Path:
    """The top of the repository that holds `root`, which builds often read from; else `root`."""
    too_wide = [*_homes(), *_existing(_SHARED)]
    for folder in (root, *root.parents):
        is_too_wide = any(_holds(folder, place) for place in too_wide)
        if not is_too_wide and os.path.lexists(folder / ".git"):
            return folder
    return root


def _in_order(paths: dict[Path, Access]) -> dict[Path, Access]:
    """Outer paths first, without those that change nothing, since each one costs a mount."""
    view = View({}, {}, False)
    for path in sorted(paths, key=lambda path: len(path.parts)):
        access = paths[path]
        around = view.access(path)
        if access == around and access in ("read", "hide"):
            continue
        is_visible_link = path.is_symlink() and around not in ("hide", "empty")
        if not is_visible_link:
            view.paths[path] = access
    return view.paths


def _environment(api_key: str, network: bool, temporary: str) -> dict[str, str]:
    """The variables that a confined command gets: treadle's own, without those that look like secrets."""
    environment = {}
    for name, value in child_environment().items():
        is_api_key = bool(api_key) and value == api_key
        is_secret = is_api_key or _SECRET_NAME.search(name) or _SECRET_VALUE.search(value)
        # A proxy that is out of reach would also take the requests meant for the sandbox's own loopback.
        is_unreachable_proxy = not network and name.lower().endswith("_proxy")
        if not is_secret and not is_unreachable_proxy:
            environment[name] = value
    environment |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary)
    if not network:
        environment |= _OFFLINE
    return environment


def _homes() -> list[Path]:
    """The user's home folders, by $HOME and by the account. There is always at least one."""
    names = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    homes = [home for home in dict.fromkeys(_existing(names)) if home != home.parent]
    return homes or [Path("/home")]


def _programs(homes: list[Path]) -> Iterator[str | Path]:
    """Each folder on PATH, with the installation around it unless that is a place for all sorts of things."""
    yield from (sys.prefix, sys.base_prefix, *_named_by(_TOOLCHAIN_VARIABLES))
    for folder in map(Path, dict.fromkeys(_named_by(["PATH"]))):
        yield folder
        is_conda = any(_existing([folder.parent / "conda-meta"]))
        if is_conda or (folder.name == "bin" and folder.parent.parent not in homes):
            yield folder.parent


def _git_folders(root: Path) -> Iterator[Path]:
    """The `.git` folder of the repository that `root` is a submodule or a worktree of.

    A command could have rewritten the `.git` file that points there, so the pointer alone is not believed.
    """
    top = repository_of(root)
    pointer = top / ".git"
    with suppress(OSError, ValueError):
        if not pointer.is_file():
            return
        folder = (top / pointer.read_text().removeprefix("gitdir:").strip()).resolve()
        # A submodule lies inside its repository.
        for parent in folder.parents:
            if parent.name == ".git" and top.is_relative_to(parent.parent):
                yield parent
        # A worktree's repository points back at it.
        if folder.parent.name == "worktrees" and Path((folder / "gitdir").read_text().strip()) == pointer:
            yield folder.parent.parent


def _holds(folder: Path, path: str | Path) -> bool:
    """Like `is_relative_to`, which would take most of the time that a command needs to start."""
    return f"{path}/".startswith(f"{folder}/".replace("//", "/"))


def _under(folders: Iterable[Path], names: str) -> Iterator[str]:
    """Each of the space-separated `names` in each of `folders`."""
    for folder in folders:
        for name in names.split():
            yield f"{folder}/{name}"


def _named_by(variables: Iterable[str]) -> list[str]:
    """The paths that these environment variables hold."""
    paths = []
    for variable in variables:
        paths += os.environ.get(variable, "").split(os.pathsep)
    return [path for path in paths if path]


def _existing(names: Iterable[str | Path], with_links: bool = False) -> Iterator[Path]:
    """The real location of each that exists and, if asked, of the link that leads there."""
    for name in dict.fromkeys(map(str, names)):
        if os.path.isabs(name) and os.path.exists(name):  # noqa: PTH110, PTH117 - these never raise
            real = os.path.realpath(name)
            yield Path(real)
            if with_links and real != name and Path(name).is_symlink():
                link = Path(name)
                yield link.parent.resolve() / link.name
