"""What git has to show of a branch, or of the uncommitted work, as one patch for each file.

Source comes first, then prose, then lock files and generated ones. A file that the model should not or need not read
is left out, with the cause.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from treadle.errors import TreadleError
from treadle.shell.git import Git
from treadle.workspace.generated import BUILD_OUTPUT, GENERATED
from treadle.workspace.repository import branch, repository_root, small_text
from treadle.workspace.secrets import is_secret

MAX_FILES = 2000
MAX_PATCH_BYTES = 2**20
_SHORT_PATCH = 2000
"""The characters up to which a generated file's patch is worth reading, as when one dependency is raised."""
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--submodule=short")
_DEFAULT_BRANCHES = ("main", "master", "trunk", "origin/main", "origin/master")
_MADE_BY_A_TOOL = re.compile(
    r"(\.lockb?|[.-]lock\.(json|ya?ml|hcl)|\.lockfile|go\.sum|npm-shrinkwrap\.json"
    r"|\.min\.(js|css)|\.map|\.snap|\.pb\.go|_pb2\.pyi?|\.generated\.\w+)$"
)
_PROSE = (".md", ".rst", ".txt", ".adoc")


@dataclass(frozen=True, slots=True)
class FilePatch:
    path: str
    """Relative to the workspace."""
    text: str


@dataclass(slots=True)
class BranchDiff:
    subject: str
    """For example "the uncommitted work"."""
    patches: list[FilePatch] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The cause, by path."""
    commits: list[str] = field(default_factory=list)
    """The subject line of each commit that the diff takes in, newest first."""


@dataclass(frozen=True, slots=True)
class _Span:
    subject: str
    base: str
    tip: str = ""
    """Empty for the files as they are on disk."""


@dataclass(frozen=True, slots=True)
class _Changed:
    """A changed file. Its paths start at the top of the repository."""

    path: str
    source: str
    is_tracked: bool = True


def branch_diff(root: Path, ref: str) -> BranchDiff:
    """With no `ref`, the uncommitted work, or this branch if there is none. It blocks, and may raise `TreadleError`."""
    if repository_root(root) is None:
        raise TreadleError(f"{root} is not in a git repository, so there is no diff to review.")
    git = Git.around(root)
    span = _span_of(git, ref)
    files = _changed_files(git, span)
    if not files:
        raise TreadleError(f"There is nothing to review in {span.subject}. To compare with a branch, type /review REF.")
    if len(files) > MAX_FILES:
        raise TreadleError(f"{len(files):,} files differ, and /review takes {MAX_FILES:,}. Name a nearer commit.")
    generated = _generated(git, [file.path for file in files])
    files.sort(key=lambda file: (file.path in generated, file.path.lower().endswith(_PROSE), file.path))
    diff = BranchDiff(span.subject, commits=_commit_subjects(git, span))
    for file in files:
        name = os.path.relpath(git.root / file.path, root)
        text, cause = _patch(git, span, file)
        if not cause and file.path in generated and len(text) > _SHORT_PATCH:
            cause = "generated"
        if cause:
            diff.left_out[name] = cause
        else:
            diff.patches.append(FilePatch(name, text))
    return diff


def _span_of(git: Git, ref: str) -> _Span:
    if ".." in ref:
        base, tip = re.split(r"\.{2,3}", ref, maxsplit=1)
        return _between(git, base or "HEAD", tip or "HEAD")
    default = _default_branch(git)
    is_on_default = branch(git.root) == default.removeprefix("origin/")
    if not ref:
        if git.uncommitted() or is_on_default or not default:
            return _Span("the uncommitted work", git.head() or git.text("hash-object", "-t", "tree", "--stdin"))
        ref = default
    base = _merge_base(git, ref, "HEAD")
    # Seen from the main branch, one that has commits of its own is what is to be reviewed.
    if is_on_default and base != _commit(git, ref):
        return _between(git, branch(git.root), ref)
    return _Span(f"the changes since {ref}", base)


def _between(git: Git, base: str, tip: str) -> _Span:
    return _Span(f"the changes of {tip} since {base}", _merge_base(git, base, tip), _commit(git, tip))


def _default_branch(git: Git) -> str:
    """Empty if the repository has none of the usual names."""
    of_remote = git.text("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD", may_exit=1)
    for name in (of_remote.removeprefix("origin/"), of_remote, *_DEFAULT_BRANCHES):
        if name and _find_commit(git, name):
            return name
    return ""


def _find_commit(git: Git, ref: str) -> str:
    return git.text("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}", may_exit=1)


def _commit(git: Git, ref: str) -> str:
    commit = _find_commit(git, ref)
    if not commit:
        raise TreadleError(f"git knows no branch or commit {ref!r}. Give one such as main, or leave it out.")
    return commit


def _merge_base(git: Git, one: str, other: str) -> str:
    base = git.text("merge-base", _commit(git, one), _commit(git, other), may_exit=1)
    if not base:
        raise TreadleError(f"{one} and {other} share no commit. In a shallow clone, run git fetch --unshallow.")
    return base


def _changed_files(git: Git, span: _Span) -> list[_Changed]:
    files = []
    fields = iter(git.text(*_DIFF, "--name-status", "-z", *_commits(span), "--").split("\0")[:-1])
    for letter in fields:
        source = path = next(fields)
        if letter.startswith(("R", "C")):
            path = next(fields)
        files.append(_Changed(path, source))
    if not span.tip:
        for path in git.text("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]:
            files.append(_Changed(path, path, is_tracked=False))
    return files


def _commits(span: _Span) -> list[str]:
    return [commit for commit in (span.base, span.tip) if commit]


def _commit_subjects(git: Git, span: _Span) -> list[str]:
    tip = span.tip or git.head()
    if not tip:
        return []
    options = ("--no-merges", "--no-show-signature", "--encoding=utf-8", "--format=%s")
    return git.run("log", *options, f"{span.base}..{tip}", "--").decode(errors="replace").splitlines()


def _generated(git: Git, paths: list[str]) -> set[str]:
    """Those that a tool made, to judge by their names, their folders or `.gitattributes`."""
    names = b"".join(os.fsencode(path) + b"\0" for path in paths)
    marks = git.text("check-attr", "-z", "--stdin", "linguist-generated", stdin=names).split("\0")[2::3]
    found = set()
    for path, mark in zip(paths, marks, strict=True):
        folders = PurePosixPath(path).parent.parts
        is_built = not GENERATED.isdisjoint(folders) or not BUILD_OUTPUT.isdisjoint(folders[:1])
        if mark in ("set", "true") or is_built or _MADE_BY_A_TOOL.search(path):
            found.add(path)
    return found


def _patch(git: Git, span: _Span, file: _Changed) -> tuple[str, str]:
    """The file's patch, or else the cause for which it is left out."""
    place = git.root / file.path
    if is_secret(file.source) or is_secret(file.path, small_text(place).encode(errors="replace")):
        return "", "may hold secrets"
    if file.is_tracked:
        patch = git.run(*_DIFF, *_commits(span), "--", f":(literal){file.source}", f":(literal){file.path}")
    elif place.is_dir():
        return "", "a folder that git does not look into"
    elif place.lstat().st_size > MAX_PATCH_BYTES:
        return "", "over 1 MB"
    else:
        patch = git.run(*_DIFF, "--no-index", "--", os.devnull, f"./{file.path}", may_exit=1)
    if is_secret(file.path, patch):
        return "", "may hold secrets"
    if len(patch) > MAX_PATCH_BYTES:
        return "", "over 1 MB"
    if re.search(rb"^Binary files .* differ$", patch, re.MULTILINE):
        return "", "binary"
    return _without_file_names(patch.decode(errors="replace").replace("\r\n", "\n")), ""


def _without_file_names(patch: str) -> str:
    """git's heading names the file three times. What it says of a new file, a move or a mode is kept."""
    heading, mark, hunks = patch.partition("\n@@")
    kept = [line for line in heading.split("\n") if not line.startswith(("diff --git ", "index ", "--- ", "+++ "))]
    return ("\n".join(kept) + mark + hunks).strip("\n")
