"""Builds an `Agent` from a `Config`."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.agent.agent import Agent
from treadle.agent.gate import Gate
from treadle.agent.model_client import ModelClient
from treadle.agent.workbench import Workbench
from treadle.code.index import Index
from treadle.config import Config
from treadle.engine.connection import open_backend as open_backend
from treadle.engine.window import window_for
from treadle.events import Approver, Reviewer
from treadle.project.checks import Checks
from treadle.project.project import Project
from treadle.sessions.session import Session
from treadle.sessions.store import Listing, SessionStore
from treadle.shell.jobs import Jobs
from treadle.tools.arrange import DELETE_FILE, MOVE_FILE
from treadle.tools.base import Result, Scope, Tool
from treadle.tools.catalogue import Catalogue
from treadle.tools.command import command_tools, run_command, run_sandboxed
from treadle.tools.door import Door
from treadle.tools.find import find_tool
from treadle.tools.patch import APPLY_PATCH
from treadle.tools.read import LIST_FILES, READ_FILE
from treadle.tools.remote.tools import remote_tools, tools_for_remotes
from treadle.tools.search import SEARCH_FILES
from treadle.tools.write import REPLACE_IN_FILE, WRITE_TO_FILE
from treadle.workspace.buffers import Buffers
from treadle.workspace.folder import Workspace

if TYPE_CHECKING:
    from treadle.tools.mcp.servers import McpTools


def build_agent(
    config: Config, root: Path, approver: Approver, session: Session | None = None, *, reviewer: Reviewer | None = None
) -> Agent:
    """An agent for the folder `root`, in `session` or a new one. It connects when it is first used."""
    root = root.resolve()
    config = config.for_project(root)
    client = ModelClient(config, partial(open_backend, config), partial(window_for, config))
    gate = Gate(config, approver, reviewer, root)
    session = session or SessionStore(config.folders.sessions).new(root)
    return Agent(client, _workbench(config, Workspace(root, config.encoding), gate), session, gate)


def list_sessions(config: Config) -> Listing:
    """The saved sessions of every folder, for a front end that has no agent yet."""
    return SessionStore(config.folders.sessions).listing()


def _workbench(config: Config, workspace: Workspace, gate: Gate) -> Workbench:
    buffers = Buffers(workspace)
    door, index, jobs = Door(buffers, config.api_key), Index(buffers, config.folders.cache), Jobs()
    project, checks = Project(config, door), Checks(config, workspace)
    commands = command_tools(config, jobs, gate.confines)
    reading = [READ_FILE, LIST_FILES, SEARCH_FILES, find_tool(index)]
    own = [
        *reading,
        WRITE_TO_FILE,
        REPLACE_IN_FILE,
        MOVE_FILE,
        DELETE_FILE,
        APPLY_PATCH,
        *commands,
        project.skill_tool(),
    ]
    mcp: McpTools | None = None

    async def load_tools(notify: Callable[[str], None]) -> list[Tool]:
        nonlocal mcp
        if config.mcp and not mcp:
            from treadle.tools.mcp.servers import McpTools

            mcp = McpTools(config, notify)
        return [*own, *remote_tools(config), *(await mcp.tools() if mcp else ())]

    async def run_check(scope: Scope) -> Result:
        # The check runs code that the model wrote, so it is no more free than the model's commands are.
        if gate.approve == "sandboxed":
            return await run_sandboxed(checks.command, config, scope, jobs)
        return await run_command(checks.command, config, scope)

    async def close() -> None:
        index.close()
        await asyncio.gather(jobs.close(), checks.close(), *([mcp.close()] if mcp else ()))

    unconfined = command_tools(config, jobs, lambda _: False)[0]
    catalogue = Catalogue([*own, *tools_for_remotes({}, config.command_timeout)])
    return Workbench(door, buffers, index, project, checks, jobs, catalogue, unconfined, load_tools, run_check, close)
