"""What `/init` asks of the model."""

from fnmatch import fnmatchcase

from treadle.workspace.folder import Workspace

DESCRIPTION = "Draft an AGENTS.md for this project"

_PURPOSE = (
    "It tells a coding agent how to work in this project: what the project is, the commands that build, test "
    "and lint it, where things are, and its conventions. Keep it under 40 lines, and write only what the "
    "project's files show. Change no other file."
)
_MOST_SOURCES = 5
# The files that say most about how a project is built and tested, the most useful first.
_SOURCES = (
    *("claude.md", "readme", "readme.md", "readme.rst", "readme.txt", "makefile", "justfile", "pyproject.toml"),
    *("package.json", "cargo.toml", "go.mod", "pom.xml", "build.gradle*", "cmakelists.txt", "rakefile", "gemfile"),
    *("composer.json", "*.csproj", "setup.py", "contributing.md", ".cursorrules"),
)


def init_prompt(workspace: Workspace, wishes: str) -> str:
    """The prompt that `/init WISHES` stands for. It is an ordinary one, so the file is reviewed like any other."""
    names = sorted(workspace.files(depth=1))
    existing = next((name for name in names if name.lower() == "agents.md"), None)
    if existing:
        prompt = f"Improve @{existing}, keeping what is still true. {_PURPOSE}"
    else:
        prompt = f"Create the file AGENTS.md. {_PURPOSE}"
    sources = []
    for pattern in _SOURCES:
        sources += [f"@{name}" for name in names if fnmatchcase(name.lower(), pattern)]
    if sources:
        prompt += f" Start from {' '.join(sources[:_MOST_SOURCES])}"
    return f"{prompt.strip()}\n\n{wishes}".strip()
