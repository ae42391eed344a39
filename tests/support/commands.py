"""Calling a tool without the agent, watching processes, and a command server on loopback."""

import asyncio
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, replace

import psutil

from tests.support.driver import TREADLE
from treadle.changes.staging import Staging
from treadle.config import Config
from treadle.events import Decision
from treadle.shell.jobs import Jobs
from treadle.tools.base import Pending, Scope
from treadle.tools.command import command_tools
from treadle.tools.door import Door
from treadle.workspace.folder import Workspace


def scope(folder, budget=4000, shown=None):
    async def refuse(_):
        return Decision(False)

    workspace = Workspace(folder)
    output = ([] if shown is None else shown).append
    return Scope(workspace, budget, output, Door(workspace), Staging(workspace), refuse)


async def until(happened):
    async with asyncio.timeout(30):
        while not (value := happened()):
            await asyncio.sleep(0.01)
    return value


async def pid_in(file):
    return int(await until(lambda: file.exists() and file.read_text().strip()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def programs(folder, *names, **scripts):
    """A folder for `--bin`, with links to the system's `names` and with shell `scripts`."""
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


@dataclass
class Served:
    url: str
    code: str
    process: subprocess.Popen


@contextmanager
def serving(folder, home, *flags, key=""):
    environment = os.environ | {"TREADLE_HOME": str(home), "TREADLE_SERVE_KEY": key}
    command = [TREADLE, "serve", "--bin", folder, "--port", "0", *flags]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            banner = "".join(child.stdout.readline() for _ in range(5))
            yield Served(re.search(r"Listening on (\S+)", banner)[1], re.search(r"code: (\S+)", banner)[1], child)
        finally:
            child.terminate()
        assert "Traceback" not in child.stderr.read()


class CommandUser:
    """The command tools with a user who approves. `answers` are for further questions, which are otherwise refused."""

    def __init__(self, folder, sandboxed=False, **settings):
        self.jobs = Jobs()
        self.sandboxed = sandboxed
        self.tools = {tool.spec.name: tool for tool in command_tools(Config(**settings), self.jobs)}
        self.answers, self.questions, self.shown = [], [], []
        self.scope = replace(scope(folder, shown=self.shown), ask=self.ask)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.jobs.close()

    async def ask(self, proposal):
        self.questions.append(proposal)
        return self.answers.pop(0) if self.answers else Decision(False)

    async def call(self, name, planning=False, **arguments):
        self.tools[name].check(arguments)
        prepared = await self.tools[name].prepare(arguments, replace(self.scope, planning=planning))
        return (
            await prepared.apply(Decision(True, sandboxed=self.sandboxed))
            if isinstance(prepared, Pending)
            else prepared
        )

    async def run(self, command, **arguments):
        return await self.call("execute_command", command=command, **arguments)


def running(marker):
    """The live processes with `marker` in their command line, whichever process namespace they are in."""
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if marker in " ".join(each.info["cmdline"] or ())]
