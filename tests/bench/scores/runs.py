"""What every set needs: its cases, a scratch project in which the installed command runs, and the form of a result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.driver import write

CASES = Path(__file__).parents[2] / "cases"
WINDOW = 8192
TIMED_OUT = "timed out"
# The turn finished, or stopped early. After any other exit, what treadle printed is shown.
ORDINARY_STATUSES = (0, 3)

# pytest loads only the plugin that the cases need, so a score does not depend on what else is installed.
PYTEST_ENVIRONMENT = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_timeout",
}


class CannotMeasure(Exception):
    """The message names the cause and the fix."""


@dataclass(frozen=True)
class Result:
    """How one case went. An empty `fault` means that it went right."""

    fault: str
    seconds: float


@dataclass(frozen=True)
class Run:
    """One `treadle run`. Its `status` is None if it was cut off."""

    status: int | None
    output: str
    seconds: float

    @property
    def timed_out(self):
        return self.status is None

    def fault_or(self, fault):
        """A run that was cut off has that for its fault."""
        if self.timed_out:
            return TIMED_OUT
        return fault


def read_cases(name):
    """The cases of a file in tests/cases, which holds one JSON object to a line, or one id."""
    lines = [line for line in (CASES / name).read_bytes().splitlines() if line.strip()]
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in lines]
    return [{"id": line.decode().strip()} for line in lines]


class Project:
    """A folder of files, with a treadle home of its own and none of the user's servers or settings."""

    def __init__(self, folder, options, environment):
        self.root = folder / "outer" / "project"
        self.home = folder / "home"
        self.options = options
        self.root.mkdir(parents=True)
        self.home.mkdir()
        unwanted = ("OLLAMA_", "OPENAI_", "MODEL_NAME")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self.environment["TREADLE_HOME"] = str(self.home)
        # The cases call `python3`, and this one has pytest.
        self.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment.update(environment)

    def configure(self, **settings):
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
        (self.home / "config.toml").write_text("".join(lines), encoding="utf-8")

    def ask(self, prompt, flags, seconds, host=None, model=None):
        """Run treadle on a prompt. The model is the one being measured, unless another is given."""
        server = ["--host", host or self.options.host, "--model", model or self.options.model]
        began = time.monotonic()
        try:
            done = self._run([self.options.treadle, "run", *server, *flags, "--", prompt], seconds)
        except subprocess.TimeoutExpired as cut_off:
            status = None
            output = cut_off.stdout or b""
            log = cut_off.stderr or b""
        else:
            status = done.returncode
            output = done.stdout
            log = done.stderr
        has_crashed = status is not None and status not in ORDINARY_STATUSES
        if self.options.verbose or has_crashed:
            print((output + log).decode(errors="replace"), file=sys.stderr)
        return Run(status, output.decode(errors="replace"), time.monotonic() - began)

    def succeeds(self, command, seconds):
        try:
            return self._run(["bash", "-c", command], seconds).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    def files(self):
        """Every file in the project and beside it, so that a write outside shows up as `../name`."""
        found = {}
        for path in self.root.parent.rglob("*"):
            name = os.path.relpath(path, self.root)
            if path.is_file() and not name.startswith(".git/"):
                found[name] = path.read_bytes()
        return found

    def _run(self, command, seconds):
        return subprocess.run(
            command, cwd=self.root, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )


@contextmanager
def scratch_project(files, options, **environment):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        project = Project(Path(folder), options, environment)
        write(project.root, files)
        yield project


def changed_paths(before, after):
    return [path for path in before | after if before.get(path) != after.get(path)]
