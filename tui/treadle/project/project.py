"""The folder that an agent works in: its files, index, check, jobs, instructions, skills, commands and git.

`Project` is the one way in for the agent, whichever conversation is open. Instructions, skills and commands
are read anew at each call, so an edit to `AGENTS.md` or a new skill takes effect the next time that it is asked for.
"""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from treadle.code.index import Index
from treadle.config import Config
from treadle.events import Notice
from treadle.messages import Message, Picture
from treadle.project import attachments, instructions, recipes, starter
from treadle.project.agent_files import AgentFiles
from treadle.project.attachments import Attachment
from treadle.project.checks import Checks
from treadle.project.commits import Commits
from treadle.shell.jobs import Jobs
from treadle.shell.view import repository_of
from treadle.slash import PROJECT_PREFIX, parse_slash
from treadle.tools.base import Tool
from treadle.tools.door import Door
from treadle.tools.skills import SKILL_TOOL_NAME, Skill, skill_tool
from treadle.workspace.buffers import Buffers
from treadle.workspace.folder import Workspace
from treadle.workspace.mentions import MAX_SEARCHED_FILES, mentions
from treadle.workspace.repository import branch
from treadle.workspace.secrets import is_secret

_LISTING_SECONDS = 5


class Project:
    """Each call reads the files as they are now. Budgets are in characters."""

    def __init__(self, config: Config, root: Path) -> None:
        self.config = config
        disk = Workspace(root, config.encoding)
        for folder in config.added_folders:
            disk.add_folder(folder)
        self.buffers = Buffers(disk)
        """The files as the model reads them, with an editor's unsaved text. Changes are made on its `disk`."""
        self.door = Door(self.buffers, config.api_key, repository_of(disk.root))
        self.index = Index(self.buffers, config.folders.cache)
        self.jobs = Jobs()
        sandbox = self.jobs.sandbox(config, disk.root, is_secret)
        sandbox.readable_folders = self._open_skill_folders
        self.checks = Checks(config, disk, sandbox)
        self._skill_folders: frozenset[Path] = frozenset()
        self._reader = AgentFiles(self.door, {})
        self.commits = Commits(self.door, config.command_timeout)
        self._files: list[str] = []
        self._listed_at = float("-inf")

    async def close(self) -> None:
        self.index.close()
        await self.jobs.close()

    def instructions(self, budget: int) -> tuple[str, list[Notice]]:
        """The text for the system prompt, and all that is wrong with any of the project's files read so far."""
        files = instructions.standing(self._reader, self.config.folders.config)
        text = instructions.joined(self._reader, files, budget)
        return text, self._reader.notices()

    @property
    def instruction_files(self) -> list[str]:
        # With a reader of its own, so that looking does not clear what `instructions` has found wrong.
        reader = AgentFiles(self.door, {})
        return [reader.shown(file.path) for file in instructions.standing(reader, self.config.folders.config)]

    def nested_instructions(self, paths: Iterable[str], history: Sequence[Message], budget: int = 4000) -> str:
        """The instructions of the subfolders that hold `paths`, less those that `history` has already."""
        files = instructions.nested(self._reader, paths, history)
        return instructions.joined(self._reader, files, budget)

    def skills_prompt(self, budget: int = 4000) -> str:
        """The list of skills for the system prompt. Empty if there are none."""
        found = self._skills()
        if not found:
            return ""
        lead = f"Skills. When one fits the task, first call {SKILL_TOOL_NAME} with its name:"
        return f"{lead}\n{recipes.catalogue(found, budget)}"

    def skill_tool(self) -> Tool:
        return skill_tool(self._skills_for_tool)

    def open_skills_read_in(self, history: Sequence[Message]) -> None:
        """Open the folders of the skills that a conversation has read, since it may have been resumed."""
        names = {message.summary for message in history if message.tool == SKILL_TOOL_NAME and message.status == "ok"}
        if not names:
            return
        for name, skill in self._skills().items():
            if name in names:
                self._open_folder_of(skill)

    def commands(self) -> dict[str, str]:
        """Each `/NAME` that `expand` knows, with its description. A skill can be called for by name too."""
        descriptions = {"init": starter.DESCRIPTION}
        for name, recipe in sorted(self._recipes().items()):
            descriptions[name] = recipe.description
        return descriptions

    def has_command(self, name: str) -> bool:
        return name == "init" or self._recipe(name) is not None

    def expand(self, prompt: str) -> str:
        """The text that `/NAME ARGUMENTS` stands for. Any other prompt comes back as it is."""
        slash = parse_slash(prompt)
        if not slash:
            return prompt
        recipe = self._recipe(slash.name)
        if recipe:
            self._open_folder_of(recipe)
            return recipe.template.filled(slash.argument)
        if slash.name == "init":
            return starter.init_prompt(self.door.workspace, slash.argument)
        return prompt

    def command_notices(self, prompt: str) -> list[Notice]:
        """A warning for a `/NAME` that `expand` does not know, or whose file expects shell commands to be run."""
        slash = parse_slash(prompt)
        if not slash or not slash.looks_like_command:
            return []
        recipe = self._recipe(slash.name)
        if recipe and recipe.inline_commands:
            listed = ", ".join(f"`{command}`" for command in recipe.inline_commands)
            text = f"{recipe.path} wants the output of {listed}. A file runs nothing, so that is left to the model."
            return [Notice(text, "warning")]
        if self.has_command(slash.name) or os.path.lexists(f"/{slash.word}"):
            return []
        text = f"/{slash.word} is none of this project's commands or skills, so it went to the model as it is."
        return [Notice(text, "warning")]

    def attachments(self, prompt: str, budget: int = 90_000) -> list[Attachment]:
        """What a draft would send. Nothing counts as seen, and the list of files may be a few seconds old."""
        named = mentions(self.door.workspace, prompt, self._recent_files)
        return attachments.plan(self.door, named, named, budget)[: attachments.MOST_ATTACHMENTS]

    def attach(
        self, prompt: str, budget: int, typed: str = "", refused: Collection[str] = ()
    ) -> tuple[list[str], tuple[Picture, ...], list[Notice]]:
        """The texts and pictures that `prompt` names, and a notice for each that could not be attached.

        `typed` is the prompt before `expand`: only there does `@` send a secret unasked. Raises `Closed` for a file
        that needs the user's word. Call again once it is permitted at the door, or is in `refused`.
        """
        named = mentions(self.door.workspace, prompt)
        named_by_user = named if typed == prompt else mentions(self.door.workspace, typed)
        self.door.permit_names(attachments.consented(self.door, named_by_user))
        planned = attachments.plan(self.door, named, named_by_user, budget)
        return attachments.attach(self.door, planned, budget, refused)

    def branch(self) -> str:
        return branch(self.door.workspace.root)

    def _skills(self) -> dict[str, recipes.Recipe]:
        return {name: skill for name, skill in recipes.skills(self._reader).items() if skill.for_model}

    def _skills_for_tool(self) -> dict[str, Skill]:
        return {
            name: Skill(recipe.path, recipe.template.text, partial(self._open_folder_of, recipe))
            for name, recipe in self._skills().items()
        }

    def _open_folder_of(self, recipe: recipes.Recipe) -> None:
        """Let the model and its commands read a skill's own files, for the rest of the conversation."""
        if recipe.folder:
            self.door.open_folder(recipe.folder)
            self._skill_folders |= {recipe.folder}

    def _open_skill_folders(self) -> list[Path]:
        return [folder for folder in self._skill_folders if self.door.is_in_open_folder(os.path.realpath(folder))]

    def _recipe(self, name: str) -> recipes.Recipe | None:
        found = self._recipes()
        return found.get(name) or found.get(name.removeprefix(PROJECT_PREFIX))

    def _recipes(self) -> dict[str, recipes.Recipe]:
        return recipes.skills(self._reader) | recipes.commands(self._reader)

    def _recent_files(self) -> list[str]:
        if time.monotonic() - self._listed_at > _LISTING_SECONDS:
            self._files = list(islice(self.door.workspace.files(), MAX_SEARCHED_FILES))
            self._listed_at = time.monotonic()
        return self._files
