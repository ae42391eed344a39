"""`treadle doctor`."""

import argparse
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.cli.options import add_server_options, config_from
from treadle.config import Config
from treadle.errors import TreadleError
from treadle.printable import printable

if TYPE_CHECKING:
    from treadle.engine.checks import Check


def configure(parser: argparse.ArgumentParser) -> None:
    add_server_options(parser)
    parser.epilog = (
        "With --model, doctor also tries that model on a few short tasks, and leaves paths and addresses out of "
        "what it prints, so that you can paste it into a bug report."
    )


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    probing = bool(arguments.model)
    config = Config()
    problem = ""
    try:
        config = config_from(arguments).for_project(Path.cwd())
    except TreadleError as error:
        problem = str(error)

    is_ready = asyncio.run(_examine(config, problem, probing))
    if probing:
        print("\nFolders are shown as … and addresses as [address], so that you can share this report.")
    if not is_ready:
        print("\ntreadle cannot work yet.")
        return 1
    print("\ntreadle is ready.")
    return 0


async def _examine(config: Config, problem: str, probing: bool) -> bool:
    """Print each check as it ends, and return whether none failed. `problem` is what is wrong with the settings."""
    from treadle.engine.anonymous import anonymous

    is_ready = True
    async for check in _checks(config, problem, probing):
        finding = check.finding
        fix = check.fix
        if probing:
            finding = anonymous(finding, config)
            fix = anonymous(fix, config)
        print(printable(f"{check.verdict:<5} {check.subject:<15}{finding}"), flush=True)
        if fix:
            print(printable(f"{'':<21}fix: {fix}"), flush=True)
        if check.verdict == "fail":
            is_ready = False
    return is_ready


async def _checks(config: Config, problem: str, probing: bool) -> AsyncIterator["Check"]:
    from treadle.engine.checks import (
        Check,
        config_check,
        drafting_timed,
        machine_checks,
        model_facts,
        server_checks,
        system_facts,
    )
    from treadle.engine.connection import connected, open_backend
    from treadle.engine.sandbox import sandbox_finding
    from treadle.engine.window import planned_window

    if probing:
        yield system_facts()
    if problem:
        yield Check("config", "fail", problem)
    else:
        yield config_check(config)
    for check in machine_checks(config):
        yield check
    yield Check("sandbox", *await sandbox_finding(config))
    if problem:
        # Without its settings, treadle does not know which server to ask.
        return
    checks = await server_checks(config, open_backend)
    for check in checks:
        yield check
    server_works = checks and all(check.verdict != "fail" for check in checks)
    if probing and config.model and server_works:
        from treadle.cli.probes import Probes

        async with connected(config) as backend:
            model = await backend.model(config.model)
            yield model_facts(config, model)
            async for check in Probes(config, backend, model, planned_window(config, model)).run():
                yield check
            if timed := await drafting_timed(config, backend, model):
                yield timed
