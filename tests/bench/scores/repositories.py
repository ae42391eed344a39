"""The public repositories from which the real cases are made. They are only read."""

import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.installs import CACHE
from tests.bench.scores.runs import CannotMeasure

FETCHED = CACHE / "repositories"


def git(folder, *words, feed=None):
    done = subprocess.run(["git", "-C", folder, *words], input=feed, capture_output=True)
    if done.returncode != 0:
        raise CannotMeasure(f"`git {' '.join(words)}` failed in {folder}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def clone_of(repository, folder):
    """The clone of `owner/name` in the user's folder. Without a folder, it is fetched once and kept."""
    owner, name = repository.split("/")
    if folder is None:
        return _fetched(repository, FETCHED / f"{owner}+{name}")
    for place in (f"{owner}+{name}/repo", f"{owner}+{name}", name):
        if (folder / place).is_dir():
            return folder / place
    raise CannotMeasure(f"{folder} holds no clone of {repository}. Clone it there, or leave out --repos.")


def _fetched(repository, clone):
    if not clone.exists():
        print(f"Fetching {repository} into {FETCHED}", file=sys.stderr, flush=True)
        FETCHED.mkdir(parents=True, exist_ok=True)
        # A fetch that is interrupted must not pass for a clone.
        with tempfile.TemporaryDirectory(dir=FETCHED) as folder:
            git(folder, "clone", "--quiet", "--bare", f"https://github.com/{repository}.git", "clone")
            Path(folder, "clone").rename(clone)
    return clone


def file_at(clone, commit, path):
    return git(clone, "cat-file", "blob", f"{commit}:{path}")


def files_at(clone, commit, *paths):
    """A commit's plain files, byte for byte. `git archive` would leave some out and convert line ends."""
    listing = git(clone, "ls-tree", "-rz", commit, *paths).decode()
    entries = re.findall(r"(?:^|\0)100\d+ blob (\w+)\t([^\0]+)", listing)
    wanted = "".join(f"{blob}\n" for blob, _ in entries)
    blobs = io.BytesIO(git(clone, "cat-file", "--batch", feed=wanted.encode()))
    files = {}
    for _, path in entries:
        size = blobs.readline().split()[-1]
        if size != b"missing":
            files[path] = blobs.read(int(size))
            blobs.readline()
    return files


def track(folder):
    """Make the folder a repository that knows all of its files."""
    git(folder, "init", "--quiet")
    git(folder, "-c", "core.safecrlf=false", "add", "--force", ".")


def lines_of(data):
    return re.split(r"\r?\n", data.decode("utf-8-sig", "replace"))
