"""Confining a command on macOS, with a Seatbelt profile for sandbox-exec."""

from pathlib import Path

from treadle.shell.bash import Launch
from treadle.shell.view import View

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# The keychain, the clipboard and other applications are reached through Mach services, so few of those are allowed.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read*)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow mach-lookup (global-name "com.apple.FSEvents"))"""
_LOOPBACK = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))"""

# A rule that names an operation outranks one with a wildcard, so each rule names the same ones.
_READ, _WRITE = "file-read-data file-read-xattr", "file-write*"


def seatbelt(view: View, temporary: Path) -> Launch:
    """The launch of one confined command, whose private temporary folder is `temporary`."""
    rules = [_BASE, _NETWORK if view.network else _LOOPBACK]
    parameters = []
    paths = {temporary.parent: "hide", **view.paths, temporary: "write"}
    # The last rule that matches decides, so outer paths come first.
    for number, path in enumerate(sorted(paths, key=lambda path: len(path.parts))):
        # Paths are parameters, so that none is read as part of the profile.
        parameters += ["-D", f"P{number}={path}"]
        place = f'(subpath (param "P{number}"))'
        reading = "deny" if paths[path] in ("hide", "empty") else "allow"
        writing = "allow" if paths[path] == "write" else "deny"
        rules.append(f"({reading} {_READ} {place})")
        rules.append(f"({writing} {_WRITE} {place})")
    return Launch((SANDBOX_EXEC, "-p", "\n".join(rules), *parameters, "--"), view.environment)
