"""What a score was measured on: which treadle, and which machine."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.bench.scores.runs import CannotMeasure


@dataclass(frozen=True)
class Subject:
    """The treadle that is measured. `commit` is empty if it was not installed from a checkout in place."""

    version: str
    package: Path
    digest: str
    commit: str
    is_dirty: bool

    def __str__(self):
        if not self.commit:
            return f"{self.version}, of no known commit (source digest {self.digest})"
        if self.is_dirty:
            return f"{self.version} at commit {self.commit[:7]}, with uncommitted changes"
        return f"{self.version} at commit {self.commit[:7]}, with a clean tree"

    def require_unchanged(self):
        if _digest(self.package) != self.digest:
            raise CannotMeasure(f"The code in {self.package} changed during the run. Measure a checkout at rest.")


def subject_of(command):
    found = shutil.which(command)
    if not found:
        raise CannotMeasure(f"{command} is not a command. Give --treadle the path of an installed treadle.")
    python = Path(found).resolve().with_name("python")
    source = _output(python, "-P", "-c", "import treadle; print(treadle.__file__)")
    if not source:
        raise CannotMeasure(f"{python} cannot import treadle. Give --treadle one that is in a virtual environment.")
    package = Path(source).parent
    commit = ""
    is_dirty = False
    # A virtual environment may lie inside a repository that has nothing to do with it.
    if _output("git", "-C", package, "ls-files", "__init__.py"):
        commit = _output("git", "-C", package, "rev-parse", "HEAD")
        is_dirty = bool(_output("git", "-C", package, "status", "--porcelain"))
    return Subject(_output(found, "--version"), package, _digest(package), commit, is_dirty)


def _digest(package):
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(package).as_posix().encode())
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def hardware():
    memory = psutil.virtual_memory().total / 2**30
    parts = [_processor(), f"{os.cpu_count()} cores", f"{memory:.0f} GB"]
    parts += _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    parts.append(platform.system())
    return ", ".join(parts)


def _processor():
    linux_info = Path("/proc/cpuinfo")
    if linux_info.exists():
        named = re.search(r"model name\s*: (.*)", linux_info.read_text())
        if named:
            return named[1]
    return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()


def _output(*command):
    """What a command prints. It is empty if the command is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
