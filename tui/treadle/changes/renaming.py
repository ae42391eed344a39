"""A definition's new name, and that of its uses, as one change set. A use that is not certain starts unticked."""

from collections import defaultdict
from dataclasses import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import Doubt, FileEdit
from treadle.changes.staging import Staging
from treadle.code.rename.sources import Use
from treadle.code.rename.uses import uses_to_rename
from treadle.code.syntax import syntax_error
from treadle.errors import Refusal


def renamed(staging: Staging, path: str, name: str, new_name: str) -> ChangeSet:
    """Blocks. Each edit starts from what `staging` reads. Raises `Refusal` with the cause if it cannot be done."""
    workspace = staging.workspace
    if path.startswith("/"):
        raise Refusal("A name in an added folder cannot be renamed in one step. Find its uses, and edit each.")
    files: dict[str, FileEdit] = {}

    def read(other: str) -> str | None:
        try:
            # A link is another name for a file, which is renamed under its own.
            if workspace.name(other) != other:
                return None
            files[other] = FileEdit.of(other, staging.read(other), workspace.encoding)
            return files[other].new_text
        except Refusal:
            if other == path:
                raise
            return None

    paths = [*workspace.files(), *(each for each in staging.changes.paths if not each.startswith("/"))]
    by_path: dict[str, list[Use]] = defaultdict(list)
    for use in uses_to_rename(workspace.root, paths, read, path, name, new_name):
        by_path[use.name.file.path].append(use)
    edits = tuple(_edit(files[each], uses, new_name) for each, uses in by_path.items())
    return ChangeSet(edits, old_name=name.replace("::", ".").rpartition(".")[2])


def _edit(file: FileEdit, uses: list[Use], new_name: str) -> FileEdit:
    lines = file.new_text.split("\n")
    reasons = {}
    for use in sorted(uses, key=lambda use: use.name.start, reverse=True):
        row, start = use.name.row, use.name.column
        end = start + len(use.name.text)
        written = f"{use.name.text}: {new_name}" if use.keeps_key else new_name
        lines[row] = lines[row][:start] + written + lines[row][end:]
        if use.doubt:
            reasons[row] = use.doubt
    edit = file.to("\n".join(lines))
    error = syntax_error(file.path, edit.new_text)
    if error and not syntax_error(file.path, file.new_text):
        raise Refusal(f"The name {new_name} would give {file.path} a syntax error, {error}. Choose another name.")
    doubts = [Doubt((edit.old_lines[row],), (edit.new_lines[row],), reason) for row, reason in reasons.items()]
    return replace(edit, doubts=tuple(doubts))
