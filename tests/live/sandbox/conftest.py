"""conda-forge's bubblewrap, and a home folder that the tests may fill with made-up secrets."""

import asyncio
import os
import pwd
import shutil
import subprocess

import pytest

from tests.support.commands import CommandUser
from treadle.engine.conda import install


@pytest.fixture(scope="session")
def bubblewrap(cache):
    return asyncio.run(install("bubblewrap >=0.11", cache / "bubblewrap"))


@pytest.fixture(autouse=True)
def sandbox_home(bubblewrap, tmp_path, monkeypatch):
    folder = tmp_path / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", f"{bubblewrap}:{os.environ['PATH']}")
    for name in ("XDG_CACHE_HOME", "GOCACHE", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
async def user(project):
    async with CommandUser(project, sandboxed=True) as user:
        yield user


@pytest.fixture
def provide(cache, monkeypatch):
    async def provide(program, package):
        if not shutil.which(program):
            folder = await install(package, cache / package)
            monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
            # conda-forge's Rust brings a linker, which only its activation script names.
            for linker in folder.glob("*-conda-linux-gnu-gcc"):
                monkeypatch.setenv("RUSTFLAGS", f"-C linker={linker}")

    return provide


@pytest.fixture
async def tsx(cache, provide, monkeypatch):
    await provide("npm", "nodejs")
    folder = cache / "tsx" / "node_modules"
    if not (folder / ".bin" / "tsx").exists():
        # The developer's own settings say where npm gets its packages.
        own_home = os.environ | {"HOME": pwd.getpwuid(os.getuid()).pw_dir}
        install_it = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder.parent, "tsx@4"]
        subprocess.run(install_it, env=own_home, check=True)
    monkeypatch.setenv("PATH", str(folder / ".bin"), prepend=":")
    monkeypatch.setenv("NODE_PATH", str(folder))
