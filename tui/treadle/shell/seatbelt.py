"""Confining a command on macOS, with a Seatbelt profile for sandbox-exec.

A mount stays with its folder, but a Seatbelt rule follows a name. So the profile also forbids renaming any folder that
holds a guarded path. `self_test.py` checks on the user's Mac that the profile holds.
"""

from pathlib import Path

from treadle.shell.bash import Launch
from treadle.shell.view import Access, View

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# The keychain, the clipboard and other applications are reached through Mach services, so few of those are allowed.
# Two fcntl calls, F_MAKECOMPRESSED and F_TRANSFEREXTENTS, change a file that was opened only for reading.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem ipc-posix-shm pseudo-tty file-read*)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(deny system-fcntl (fcntl-command 80 110))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow mach-lookup (global-name "com.apple.FSEvents" "com.apple.bsd.dirhelper"))"""
# Facts about the machine only. The names under kern.proc show other processes, with their environments.
_FACTS = (
    "kern.argmax kern.boottime kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc kern.ngroups "
    "kern.secure_kernel kern.usrstack64 kern.version kern.ipc.somaxconn sysctl.proc_cputype sysctl.proc_translated "
    "vm.loadavg"
)
_FAMILIES_OF_FACTS = "hw. machdep.cpu. kern.os net.routetable."
_LOOPBACK = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.ocspd" "com.apple.networkd"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""
_OWN_SOCKETS = """(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath (param "TEMPORARY"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMPORARY"))))"""
# Apple's git, make and python3 look up the real program in this cache. It is only read, since it says what they run.
_SHIM_CACHE = '(allow file-read-data (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))'

# A rule that names an operation outranks one with a wildcard, so each rule names the same ones.
_READ, _WRITE = "file-read-data file-read-xattr", "file-write*"


def seatbelt(view: View, temporary: Path) -> Launch:
    """The launch of one confined command, whose private temporary folder is `temporary`."""
    rules = [_BASE, _sysctl_rule()]
    if view.network:
        rules += [_NETWORK, _OWN_SOCKETS]
    elif not view.only_reads:
        rules += [_LOOPBACK, _OWN_SOCKETS]
    # Paths are parameters, so that none is read as part of the profile.
    parameters = ["-D", f"TEMPORARY={temporary}"]
    paths: dict[Path, Access] = {temporary.parent: "hide", **view.paths, temporary: "write"}
    # The last rule that matches decides, so outer paths come first.
    for number, path in enumerate(sorted(paths, key=lambda path: len(path.parts))):
        parameters += ["-D", f"P{number}={path}"]
        place = f'(subpath (param "P{number}"))'
        reading = "deny" if paths[path] in ("hide", "empty") else "allow"
        writing = "allow" if paths[path] == "write" else "deny"
        rules.append(f"({reading} {_READ} {place})")
        rules.append(f"({writing} {_WRITE} {place})")
    for number, folder in enumerate(_folders_that_must_stay(paths)):
        parameters += ["-D", f"F{number}={folder}"]
        rules.append(f'(deny file-write-unlink (literal (param "F{number}")))')
    rules.append(_SHIM_CACHE)
    return Launch((SANDBOX_EXEC, "-p", "\n".join(rules), *parameters, "--"), view.environment)


def _sysctl_rule() -> str:
    filters = [f'(sysctl-name "{name}")' for name in _FACTS.split()]
    filters += [f'(sysctl-name-prefix "{prefix}")' for prefix in _FAMILIES_OF_FACTS.split()]
    return f"(allow sysctl-read {' '.join(filters)})"


def _folders_that_must_stay(paths: dict[Path, Access]) -> list[Path]:
    """Each writable folder that has a rule of its own, or that holds a path with one."""
    view = View(paths, {}, False)
    folders: set[Path] = set()
    for path in paths:
        folders.update(place for place in (path, *path.parents) if view.access(place) == "write")
    return sorted(folders)
