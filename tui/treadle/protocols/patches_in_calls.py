"""Calls to other tools that really carry a patch. Each becomes a call to `apply_patch`."""

import posixpath
import re
import shlex
from contextlib import suppress
from typing import Any

from treadle.changes.patches.files import named_in
from treadle.changes.patches.passages import PATCH_SUFFIXES, is_patch, passages

# With any other option, git and patch do something else than apply the patch.
_PROGRAM = (
    r"(?P<program>apply_?patch"
    r"|(?:git apply|patch)(?: +(?:-|-p ?[01]|-u|-v|--recount|--unidiff-zero|--ignore-whitespace|--whitespace=nowarn))*)"
)
_WORD = r"""<<(?P<tabs>-?) *\\?["']?(?P<word>\w+)["']?"""
_HERE_DOCUMENTS = [
    re.compile(rf"{head}(?P<rest>[^\n]*)\n") for head in (rf"{_PROGRAM} *{_WORD}", rf"cat *{_WORD} *\| *{_PROGRAM}")
]
# OpenAI's own patch tool sends each file as an operation.
_VERBS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
_CD = re.compile(r"""cd +(["']?)(?P<folder>[\w./ -]+?)\1 *(?:&&|;|\n)\s*""")


def patch_in(tool: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments for `apply_patch`, if this call is a patch. Those that it has no use for are passed on."""
    match tool, arguments:
        case "execute_command", {"command": str(command), **rest}:
            return _in_command(command.strip(), rest)
        case "apply_patch", {"operation": {"type": str(kind), "path": str(path), **given}, **rest} if kind in _VERBS:
            body = str(given.pop("diff", None) or "")
            others = {str(key): value for key, value in given.items()} | rest
            return others | {"patch": f"*** {_VERBS[kind]} File: {path}\n{body}"}
        case "apply_patch", {"patch": [*_, str(patch)]}:
            return arguments | {"patch": patch}
        case "write_to_file", {"path": str(path), "content": str(content), **rest} if _is_patch_of(path, content):
            return rest | {"path": path, "patch": content}
        case "replace_in_file", _ if "new_text" not in arguments:
            return _in_edit(arguments)
    return None


def _in_edit(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments for `apply_patch`, if an edit without `new_text` has a patch for its one text."""
    key = next((key for key in ("diff", "content", "old_text") if isinstance(arguments.get(key), str)), None)
    if key is None:
        return None
    text = arguments[key]
    others = {name: value for name, value in arguments.items() if name != key}
    if key == "diff":
        lacks_header = not passages(text, alone=True) and re.search(r"(?m)^[-+]", text)
        if lacks_header:
            text = f"@@\n{text}"
        if passages(text, alone=True):
            return others | {"patch": text}
    if is_patch(text):
        return others | {"patch": text}
    return None


def _is_patch_of(path: str, content: str) -> bool:
    """Whether `content` is a patch of the file `path`. A patch of some other file may well be what is to be saved."""
    if path.lower().endswith(PATCH_SUFFIXES) or not is_patch(content):
        return False
    names = {posixpath.basename(name) for name in named_in(passages(content, alone=True))}
    return not names or posixpath.basename(path) in names


def _in_command(command: str, others: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments for `apply_patch`, if this shell command only applies a patch. `others` are passed on."""
    if "patch" not in command and "git apply" not in command:
        return None
    cd = _CD.match(command)
    if cd:
        others = others | {"cwd": posixpath.join(str(others.get("cwd") or ""), cd["folder"])}
        command = command[cd.end() :]
    for pattern in _HERE_DOCUMENTS:
        head = pattern.match(command)
        if head:
            return _in_here_document(head, command[head.end() :], others)
    if not command.startswith(("apply", "bash", "sh")):
        return None
    with suppress(ValueError):
        match shlex.split(command):
            case ["apply_patch" | "applypatch", patch]:
                return others | {"patch": patch}
            case ["bash" | "sh", "-c" | "-lc", inner] if not inner.lstrip().startswith(("bash", "sh")):
                return _in_command(inner.strip(), others)
    return None


def _in_here_document(head: re.Match[str], body: str, others: dict[str, Any]) -> dict[str, Any] | None:
    """`head` is a line such as `git apply <<'EOF'`, and `body` is all that follows it."""
    if head["tabs"]:
        body = re.sub(r"(?m)^\t+", "", body)
    patch, *after = re.split(rf"(?m)^{head['word']}[ \t\r]*$", body, maxsplit=1)
    rest = "".join([head["rest"], *after]).strip()
    if not rest:
        return others | {"patch": patch}
    if head["program"].startswith("apply"):
        # No shell has this program, so the patch is taken out, and the model is told that the rest was ignored.
        return others | {"patch": patch, "rest_of_command": rest}
    return None
