"""`/undo`. Where undo is not sure that it loses nothing, the user is asked."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, finish_in_thread, path_in

if TYPE_CHECKING:
    from treadle.agent.agent import Agent
    from treadle.journal.history import Answer, History


_ANSWERS: "dict[str, Answer]" = {"--keep": "keep", "--all": "all"}


async def run(agent: "Agent", argument: str, user: User) -> None:
    from treadle.journal.history import Undecided

    path, answer = _path_and_answer(argument)
    try:
        await _undo(agent.history, path, answer, user)
    except Undecided as undecided:
        detail = undecided.reasons
        if undecided.has_choice:
            detail += " To undo those files too, answer no and use /undo --all."
        if await user.confirm("Leave that as it is, and undo the rest?", detail):
            await _undo(agent.history, path, "keep", user)
        else:
            await user.say("Nothing was undone.")


async def _undo(history: "History", path: str, answer: "Answer | None", user: User) -> None:
    with user.working("Undoing", stoppable=False):
        await user.say(await finish_in_thread(lambda: history.undo(path, answer)))


def _path_and_answer(argument: str) -> "tuple[str, Answer | None]":
    """The option may stand before or after the file, as in `--all notes.md`."""
    for option, answer in _ANSWERS.items():
        if argument == option or argument.startswith(f"{option} "):
            return path_in(argument.removeprefix(option).strip()), answer
        if argument.endswith(f" {option}"):
            return path_in(argument.removesuffix(option).strip()), answer
    return path_in(argument), None


COMMAND = Command("undo", "take back the last turn's changes", run, hint="[FILE]", needs_idle=True, needs_session=True)
