"""What treadle knows about the place of work, and tells the model so that it need not find out.

Each fact has a topic. The system prompt states the facts as they are when a session begins, and is never rewritten for
them, since the server would have to read the whole conversation again. A fact that changes later is said at the end.
Messages record a digest of each fact that they state, so the conversation itself shows what the model has been told.
"""

import hashlib
import platform
import shutil
from dataclasses import dataclass

from treadle.project.check_suggestion import suggested_check
from treadle.project.project import Project
from treadle.tools.read import listing

_FILES_BUDGET = 600
_PLAN_MODE = "Plan mode: you can read but not change anything. Look around, then propose a plan."


@dataclass(frozen=True, slots=True)
class Fact:
    topic: str
    text: str
    """How the system prompt states it. Empty where there is nothing to say."""
    news: str
    """How it is said when it has changed during a session."""
    identity: str = ""
    """What counts as a change, where that is less than the text."""

    @property
    def digest(self) -> str:
        return digest(self.identity or self.text)


def digest(text: str) -> str:
    if not text:
        return ""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def standing_facts(project: Project, instructions: str) -> list[Fact]:
    """The facts that a system prompt states, in its order."""
    return [
        _system(),
        _branch(project.branch()),
        _check(project),
        _replaceable("instructions", instructions),
        _replaceable("skills", project.skills_prompt()),
        _folder(project),
        _repository(project),
        _added_folders(project),
    ]


def mcp_fact(instructions: str) -> Fact:
    """What the MCP servers say about the use of their tools."""
    return _replaceable("notes from MCP servers", instructions)


def mode_fact(planning: bool) -> Fact:
    """The mode is only ever said at the end, so that leaving it costs nothing."""
    if planning:
        return Fact("mode", _PLAN_MODE, _PLAN_MODE)
    return Fact("mode", "", "Plan mode is over. You may change files now.")


def _system() -> Fact:
    system = platform.system()
    shell = shutil.which("bash")
    if shell is None:
        text = f"Commands run in sh on {system}."
    elif system == "Darwin" and shell == "/bin/bash":
        text = "Commands run in bash 3.2 on macOS."
    else:
        text = f"Commands run in bash on {system.replace('Darwin', 'macOS')}."
    if system == "Darwin":
        # There the sandbox cannot give a command a /tmp of its own.
        text += " Put temporary files in $TMPDIR."
    return Fact("system", text, text)


def _branch(branch: str) -> Fact:
    if not branch:
        return Fact("branch", "", "No git branch is checked out now.")
    return Fact("branch", f"Git branch: {branch}.", f"The git branch is now {branch}.")


def _check(project: Project) -> Fact:
    if command := project.checks.command:
        text = f"The check `{command}` is run for you on each change."
    elif command := suggested_check(project.buffers.disk) or "":
        text = f"Run the tests with `{command}`."
    else:
        return Fact("check", "", "No check is run on your changes any more.")
    return Fact("check", text, text)


def _replaceable(topic: str, text: str) -> Fact:
    if not text:
        return Fact(topic, "", f"The {topic} that you were given no longer apply.")
    return Fact(topic, text, f"The {topic} have changed. From here on, these hold:\n{text}")


def _folder(project: Project) -> Fact:
    """The list of files is left to age. It is given again only when the session goes on in another folder."""
    workspace = project.buffers
    files = "\n".join(listing(workspace, ".", _FILES_BUDGET)) or "(none)"
    news = f"You now work in another folder, {workspace.root}. Earlier paths may not apply. Its files:\n{files}"
    return Fact("folder", f"Files at the start:\n{files}", news, identity=str(workspace.root))


def _repository(project: Project) -> Fact:
    top = project.door.repository
    if top == project.buffers.root:
        return Fact("repository", "", "You no longer work in a subfolder of a repository.")
    text = f"This is a subfolder of the repository {top}. You may read all of it. To edit more, ask for /add-dir."
    return Fact("repository", text, text)


def _added_folders(project: Project) -> Fact:
    folders = ", ".join(map(str, project.buffers.added))
    if not folders:
        return Fact("added folders", "", "You can no longer change files in the folders that were added.")
    text = f"The file tools also read and change files in: {folders}. Give their full paths."
    return Fact("added folders", text, text)
