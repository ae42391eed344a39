"""The sandbox in `treadle doctor` and `treadle setup`: testing it for real, and installing bubblewrap."""

import platform
import tempfile
from pathlib import Path
from typing import Literal

from treadle.config import Config
from treadle.engine.conda import install
from treadle.engine.progress import Report
from treadle.errors import TreadleError
from treadle.shell.bubblewrap import installed, private_prefix
from treadle.shell.sandbox import Sandbox, Untrusted
from treadle.shell.seccomp import PROCESSORS


async def sandbox_finding(config: Config) -> tuple[Literal["ok", "note", "fail"], str]:
    """The verdict and the finding for `treadle doctor`. A finding that is not ok names its fix."""
    with tempfile.TemporaryDirectory(prefix="treadle-doctor-") as folder:
        sandbox = Sandbox(config, Path(folder))
        try:
            confiner = await sandbox.confiner(test_again=True)
        except TreadleError as error:
            if isinstance(error, Untrusted) or config.approve == "sandboxed":
                return "fail", str(error)
            return "note", str(error)
        finally:
            await sandbox.close()
    if confiner.no_overlays:
        return "note", f"{confiner.program} confines commands, but cannot try changes: {confiner.no_overlays}"
    return "ok", f"{confiner.program} confines commands and tries changes"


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
