"""The sandbox in `treadle doctor` and `treadle setup`: testing it for real, and installing bubblewrap."""

import platform
import shlex
import socket
import tempfile
from pathlib import Path
from typing import Literal

from treadle.config import Config
from treadle.engine.conda import install
from treadle.engine.progress import Report
from treadle.errors import TreadleError
from treadle.shell.bash import run_bash
from treadle.shell.bubblewrap import installed, private_prefix
from treadle.shell.process import Excerpt
from treadle.shell.sandbox import PROBE_SECONDS, Sandbox
from treadle.shell.seatbelt import SANDBOX_EXEC
from treadle.shell.seccomp import PROCESSORS
from treadle.workspace.secrets import is_secret


async def sandbox_finding(config: Config) -> tuple[Literal["ok", "note", "fail"], str]:
    """The verdict and the finding for `treadle doctor`. A finding that is not ok names its fix."""
    with tempfile.TemporaryDirectory(prefix="treadle-doctor-") as folder:
        root = Path(folder).resolve() / "project"
        (root / ".git").mkdir(parents=True)
        (root / ".env").write_text("A=1\n")
        sandbox = Sandbox(config, root, is_secret)
        try:
            confiner = await sandbox.confiner()
            if breaches := await _breaches(sandbox, confiner.program):
                return "fail", f"{confiner.program} runs, but {breaches}. Do not use --approve sandboxed here."
        except TreadleError as error:
            if config.approve == "sandboxed":
                return "fail", str(error)
            return "note", str(error)
        finally:
            await sandbox.close()
    if confiner.no_overlays:
        return "note", f"{confiner.program} confines commands, but cannot try changes: {confiner.no_overlays}."
    return "ok", f"{confiner.program} confines commands and tries changes"


async def _breaches(sandbox: Sandbox, program: str) -> str:
    """The limits that the sandbox fails to keep, in words. It tries files and a port made for the purpose."""
    outside = sandbox.root.parent / "outside"
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            "touch made",
            f"touch .git/made {shlex.quote(str(outside))}",
            "grep -q A .env && echo 'a secret can be read'",
        ]
        if program != SANDBOX_EXEC and not sandbox.config.sandbox_network:
            attempts.append(f"(: <>/dev/tcp/127.0.0.1/{server.getsockname()[1]}) && echo 'the network is open'")
        said = Excerpt(600)
        script = "; ".join(["exec 2>/dev/null", *attempts])
        await run_bash(script, sandbox.root, PROBE_SECONDS, said.add, sandbox.confine())
    found = said.text().splitlines()
    if not (sandbox.root / "made").exists():
        found.append("the workspace cannot be written")
    if (sandbox.root / ".git" / "made").exists():
        found.append(".git can be written")
    if outside.exists():
        found.append("files outside the workspace can be written")
    return " and ".join(found)


async def bubblewrap_offer(config: Config) -> str:
    """What the user is asked to agree to. Empty unless bubblewrap is missing or too old."""
    if platform.system() != "Linux" or platform.machine() not in PROCESSORS or private_prefix(config).exists():
        return ""
    with tempfile.TemporaryDirectory(prefix="treadle-setup-") as folder:
        sandbox = Sandbox(config, Path(folder))
        lack = "bubblewrap is not installed, so commands cannot run in a sandbox"
        if installed(config, sandbox.root):
            try:
                if not (await sandbox.confiner()).is_old:
                    return ""
            except TreadleError:
                # The system keeps namespaces from it, and would from another copy too.
                return ""
            lack = "Your bubblewrap is too old to try changes before you approve them"
    return f"{lack}. treadle can install a private copy from conda-forge in {private_prefix(config)}. It needs no root."


async def install_bubblewrap(config: Config, report: Report | None = None) -> None:
    await install("bubblewrap >=0.11", private_prefix(config), report)
