"""Builds an `Agent` from a `Config`, and hands it its tools and its strategies."""

from functools import partial
from pathlib import Path

from treadle.agent.agent import Agent
from treadle.agent.context import Context
from treadle.agent.gate import Gate
from treadle.agent.loop import tool_loop
from treadle.agent.model import ModelClient
from treadle.agent.turn import Strategy, Turn
from treadle.config import Config
from treadle.engine.connection import open_backend as open_backend
from treadle.engine.window import window_for
from treadle.events import Approver, Finished, Reviewer
from treadle.journal.transaction import delete_session
from treadle.messages import Request
from treadle.project.project import Project
from treadle.sessions.session import Session
from treadle.sessions.store import Listing, SessionStore
from treadle.tools.arrange import DELETE_FILE, MOVE_FILE
from treadle.tools.base import Tool
from treadle.tools.catalogue import Catalogue
from treadle.tools.command import command_tools
from treadle.tools.find import find_tool
from treadle.tools.patch import APPLY_PATCH
from treadle.tools.plan import UPDATE_PLAN
from treadle.tools.read import LIST_FILES, READ_FILE
from treadle.tools.rename import RENAME_SYMBOL
from treadle.tools.search import SEARCH_FILES
from treadle.tools.write import REPLACE_IN_FILE, WRITE_TO_FILE


def build_agent(
    config: Config, root: Path, approver: Approver, session: Session | None = None, *, reviewer: Reviewer | None = None
) -> Agent:
    """An agent for the folder `root`, in `session` or a new one. It connects when it is first used."""
    root = root.resolve()
    config = config.for_project(root)
    project = Project(config, root)
    client = ModelClient(
        config, partial(open_backend, config), partial(window_for, config), _speed_probe, project.door.masked
    )
    catalogue = Catalogue(config, root, _built_in_tools(project))
    loop = tool_loop()
    strategies = {"native": loop, "xml": loop, "plain": Strategy(_guide, _guided_warming)}
    gate = Gate(config, root, approver, reviewer)
    session = session or SessionStore(config.folders.sessions).new(root)
    return Agent(client, project, catalogue, strategies, gate, session)


def list_sessions(config: Config) -> Listing:
    """The saved sessions of every folder, for a front end that has no agent yet."""
    return SessionStore(config.folders.sessions).listing()


def delete_saved_session(config: Config, name: str) -> None:
    delete_session(SessionStore(config.folders.sessions).find(name))


def _built_in_tools(project: Project) -> list[Tool]:
    return [
        READ_FILE,
        LIST_FILES,
        SEARCH_FILES,
        find_tool(project.index),
        WRITE_TO_FILE,
        REPLACE_IN_FILE,
        RENAME_SYMBOL,
        MOVE_FILE,
        DELETE_FILE,
        APPLY_PATCH,
        *command_tools(project.config, project.jobs),
        UPDATE_PLAN,
        project.skill_tool(),
    ]


# The guided strategy is imported on first use, since a model that drives tools never needs it.


async def _guide(turn: Turn) -> Finished:
    from treadle.guided.strategy import guide

    return await guide(turn)


def _guided_warming(context: Context, draft: str) -> Request:
    from treadle.guided.strategy import warming

    return warming(context, draft)


def _speed_probe() -> Request:
    from treadle.guided.wording import speed_probe

    return speed_probe()
