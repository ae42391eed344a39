"""Deciding whether the read-only sandbox can give a command's true answer, before it runs there and after.

The sandbox hides the home folder, other projects and secrets. A command that looks there would find nothing, and the
model would believe it. Such a command is put to the user instead. Trying it first does no harm, since nothing that it
does in that sandbox lasts.
"""

import glob
import os
import re
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

from treadle.counting import listed
from treadle.shell.denials import needs_in
from treadle.shell.reading import Reading
from treadle.shell.view import View
from treadle.tools.result import Result

_MOST_MATCHES = 20
_MOST_NAMED = 5


def names_something_hidden(reading: Reading, view: View, folder: Path, project: Path) -> bool:
    """Whether a program or an argument is hidden, or is a folder outside `project` with hidden parts."""
    names = [shutil.which(program) or "" for program in reading.programs]
    for argument in reading.arguments:
        names += {argument, argument.rpartition("=")[2]}
    hidden = [path for path in view.paths if view.hides(path)]
    for name in filter(None, dict.fromkeys(names)):
        for path in _paths_named(name, folder):
            holds_hidden = not path.is_relative_to(project) and any(path in each.parents for each in hidden)
            if holds_hidden or view.hides(path):
                return True
    return False


def was_hindered(result: Result, view: View, folder: Path, project: Path) -> bool:
    """Whether the command failed on a limit of the sandbox. A search that passed over the project's secrets did not."""
    if result.run is None or result.run.first_line is None:
        return True
    if result.status != "failed":
        return False
    for need in needs_in(result.run.output, view, folder):
        is_projects_secret = need.path is not None and need.path.is_relative_to(project)
        if need.kind != "network" and not is_projects_secret:
            return True
    return False


def with_hidden_files_named(result: Result, view: View, project: Path) -> Result:
    """A hidden file looks like a device that cannot be opened, so the model is told why, if its output shows one."""
    shown = set(re.findall(r"[\w.@+-]+", result.run.output if result.run else ""))
    hidden = [path for path in view.paths if view.hides(path) and path.is_relative_to(project)]
    names = sorted(shown.intersection(path.name for path in hidden))
    if not names:
        return result
    remark = f"\n[Hidden from this command as likely secrets: {listed(names, _MOST_NAMED)}]"
    return replace(result, body=result.body + remark)


def _paths_named(name: str, folder: Path) -> list[Path]:
    """The existing paths that a word stands for. Wildcards are followed only where they can leave `folder`."""
    name = os.path.expanduser(os.path.expandvars(name))  # noqa: PTH111 - never raises
    matches = [name]
    if name.startswith(("/", "..")):
        matches += islice(glob.iglob(name, root_dir=folder), _MOST_MATCHES)  # noqa: PTH207 - it may be absolute
    return [Path(os.path.realpath(folder / match)) for match in matches if os.path.lexists(folder / match)]
