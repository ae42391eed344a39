"""All that an agent works with in one folder, whichever conversation is open."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from treadle.code.index import Index
from treadle.project.checks import Checks
from treadle.project.project import Project
from treadle.shell.jobs import Jobs
from treadle.tools.base import Result, Scope, Tool
from treadle.tools.catalogue import Catalogue
from treadle.tools.door import Door
from treadle.workspace.buffers import Buffers


@dataclass(frozen=True, slots=True)
class Workbench:
    door: Door
    buffers: Buffers
    """The door's view of the workspace. All that records or tries a change works on its `disk`."""
    index: Index
    project: Project
    checks: Checks
    jobs: Jobs
    catalogue: Catalogue
    command: Tool
    """For the user's own commands, which are never confined."""
    load_tools: Callable[[Callable[[str], None]], Awaitable[list[Tool]]]
    """Takes a way to tell the user of a server that did not start."""
    run_check: Callable[[Scope], Awaitable[Result]]
    """Runs the project's check in the workspace itself."""
    close: Callable[[], Awaitable[None]]
    told: set[str] = field(default_factory=set)
    """What the user should hear only once, and has."""
