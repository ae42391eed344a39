"""Running git on a repository, with an index of our own where the user's must stay as it is."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

from treadle.errors import TreadleError
from treadle.shell.process import Excerpt, child_environment, run_child

_OUTPUT_BYTES = 3000


class Blob(NamedTuple):
    """A file as git holds it."""

    mode: str
    hash: str


UNMERGED = Blob("", "")
EXECUTABLE_MODE = "100755"
LINK_MODE = "120000"
SUBMODULE_MODE = "160000"


@dataclass(frozen=True, slots=True)
class Git:
    root: Path
    index: Path | None = None

    @classmethod
    def around(cls, folder: Path) -> "Git":
        """The repository that holds `folder`."""
        return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")))

    def run(self, *arguments: str, stdin: bytes = b"", may_exit: int = 0) -> bytes:
        """Run git and give its output. Any exit code but 0 and `may_exit` raises a TreadleError."""
        environment = child_environment()
        if self.index:
            environment["GIT_INDEX_FILE"] = str(self.index)
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env=environment,
                input=stdin,
                capture_output=True,
                start_new_session=True,
            )
        except OSError as error:
            raise TreadleError(f"Cannot run git: {error.strerror}. Install it, and check that it is on PATH.") from None
        if done.returncode not in (0, may_exit):
            raise TreadleError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", may_exit: int = 0) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, may_exit=may_exit)).removesuffix("\n")

    def _rows(self, *arguments: str) -> list[str]:
        """The output of a command that ends each row with a NUL."""
        return self.text(*arguments).split("\0")[:-1]

    def head(self) -> str:
        """The hash of the commit that is checked out. Empty before the first commit."""
        return self.text("rev-parse", "--quiet", "--verify", "HEAD^{commit}", may_exit=1)

    def own_file(self, name: str) -> Path:
        """Where git keeps one of its own files, such as `index`."""
        return self.root / self.text("rev-parse", "--git-path", name)

    def messages(self, count: int) -> list[str]:
        """The messages of the last `count` commits, newest first."""
        if not self.head():
            return []
        log = self.run(
            "log", f"-{count}", "-z", "--no-merges", "--no-show-signature", "--encoding=utf-8", "--format=%B"
        )
        entries = log.decode(errors="replace").split("\0")
        return [entry.strip() for entry in entries if entry.strip()]

    def lines_changed_since(self, moment: datetime, paths: Iterable[str]) -> set[bytes]:
        """The lines of those files that commits have added or removed since `moment`, without their line feeds."""
        if not self.head():
            return set()
        plain_patch = ("--patch", "--unified=0", "--format=", "--no-color", "--no-ext-diff", "--no-textconv", "--text")
        pathspecs = [f":(literal){path}" for path in paths]
        log = self.run("log", f"--max-age={int(moment.timestamp())}", *plain_patch, "--", *pathspecs)
        return {row[1:] for row in log.split(b"\n") if row.startswith((b"+", b"-"))}

    def staged(self) -> dict[str, Blob]:
        """The whole index, by path."""
        blobs = {}
        for row in self._rows("ls-files", "--stage", "-z"):
            fields, path = row.split("\t", 1)
            mode, blob_hash, merge_stage = fields.split(" ")
            if merge_stage == "0":
                blobs[path] = Blob(mode, blob_hash)
            else:
                blobs[path] = UNMERGED
        return blobs

    def stage(self, blobs: Mapping[str, Blob | None]) -> None:
        """Put these blobs in the index. None takes a path out."""
        hash_length = len(self.text("hash-object", "--stdin"))
        removal = Blob("0", "0" * hash_length)
        rows = []
        for path, blob in blobs.items():
            mode, blob_hash = blob or removal
            rows.append(f"{mode} {blob_hash}\t{path}")
        # Sorting puts the removals first, since a folder may be taking a file's place.
        self.run("update-index", "--add", "--replace", "-z", "--index-info", stdin=_nul_terminated(sorted(rows)))

    def stored_from_disk(self, paths: Sequence[str]) -> dict[str, Blob]:
        """Store these files as `git add` would, without staging them."""
        with self.at_head() as scratch:
            scratch.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=_nul_terminated(paths))
            staged = scratch.staged()
        return {path: staged[path] for path in paths}

    def files_in(self, commit: str) -> dict[str, Blob]:
        """All that a commit holds, by path. An empty `commit` holds nothing."""
        if not commit:
            return {}
        blobs = {}
        for row in self._rows("ls-tree", "-r", "-z", commit):
            fields, path = row.split("\t", 1)
            mode, _, blob_hash = fields.split(" ")
            blobs[path] = Blob(mode, blob_hash)
        return blobs

    def paths_changed_by(self, commit: str) -> list[str]:
        """A file that was moved counts once, under its new path."""
        return self._rows("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", "--find-renames", commit)

    def commit_of_index(self, parent: str) -> str:
        """The commit since `parent` that holds exactly what this index does. Empty if there is none."""
        head = self.head()
        if head == parent:
            return ""
        span = f"{parent}..{head}" if parent else head
        tree = self.text("write-tree")
        for row in self.text("log", "--no-show-signature", "--format=%H %T", span, "--").splitlines():
            commit, its_tree = row.split(" ")
            if its_tree == tree:
                return commit
        return ""

    def uncommitted(self) -> set[str]:
        """The paths that `git status` lists."""
        rows = self._rows("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return {row[3:] for row in rows}

    def untracked(self) -> list[str]:
        """The files that are not in the index, ignored ones included. An ignored folder is listed as `name/`."""
        others = ("ls-files", "-z", "--others", "--exclude-standard")
        return self._rows(*others) + self._rows(*others, "--ignored", "--directory")

    def ignored(self, paths: Iterable[str]) -> set[str]:
        # Without the ./ a name that starts with a colon would be read as a pathspec's options.
        found = self.text(
            "check-ignore",
            "--no-index",
            "-z",
            "--stdin",
            stdin=_nul_terminated(f"./{path}" for path in paths),
            may_exit=1,
        )
        return {path[2:] for path in found.split("\0")[:-1]}

    def read(self, name: str) -> bytes:
        return self.run("cat-file", "blob", name)

    def read_all(self, hashes: Iterable[str]) -> dict[str, bytes]:
        """The contents of many blobs, from one run of git."""
        wanted = list(dict.fromkeys(hashes))
        output = BytesIO(self.run("cat-file", "--batch", stdin="\n".join(wanted).encode()))
        contents = {}
        for blob_hash in wanted:
            size = output.readline().split()[-1]
            if not size.isdigit():
                raise TreadleError(f"git cannot find its object {blob_hash}. Run git fsck.")
            contents[blob_hash] = output.read(int(size))
            output.readline()
        return contents

    def store(self, data: bytes, path: str = "") -> str:
        """Store a blob and give its hash.

        With `path`, the bytes are as on disk there, and git converts them as it would: line ends, filters.
        """
        conversion = f"--path={path}" if path else "--no-filters"
        return self.text("hash-object", "-w", "--stdin", conversion, stdin=data)

    @contextmanager
    def at_head(self) -> Iterator["Git"]:
        """The same repository with a throwaway index, in which nothing is staged."""
        with TemporaryDirectory(prefix="treadle-") as folder:
            scratch = Git(self.root, Path(folder, "index"))
            # A copy keeps what the index knows of each file's size and time, which saves reading them all again.
            with suppress(FileNotFoundError):
                shutil.copy2(self.own_file("index"), Path(folder, "index"))
            head = self.head()
            if head:
                scratch.run("read-tree", "--reset", head)
            else:
                scratch.run("read-tree", "--empty")
            yield scratch

    async def commit(self, message: str, seconds: float) -> str:
        """Commit the index, with hooks. Gives what went wrong, or nothing."""
        output = Excerpt(_OUTPUT_BYTES)
        command = ["env"]
        if self.index:
            command.append(f"GIT_INDEX_FILE={self.index}")
        with NamedTemporaryFile(prefix="treadle-") as file:
            file.write(message.encode(errors="replace"))
            file.flush()
            command += ["git", "commit", "--quiet", "--file", file.name]
            ended = await run_child(command, self.root, seconds, output.add, spare_background=True)
        if ended.timed_out:
            return f"It took over {seconds:g} s. Raise command_timeout if a hook needs longer.\n{output.text()}"
        if ended.code == 0:
            return ""
        return output.text().strip() or f"git or a hook exited with {ended.code}."


def _nul_terminated(rows: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(row) + b"\0" for row in rows)
