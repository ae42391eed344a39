"""`/commit`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", message: str, user: User) -> None:
    from treadle.project.commits import CommitFailed

    commits = agent.project.commits
    with user.working("Drafting the commit message"):
        plan = await agent.plan_commit()
        if plan.shared and not user.is_present:
            opening = "Nothing was committed, since work of your own would go in unseen."
            advice = "Run /commit in the app, which shows the diff first, or commit with git."
            raise TreadleError("\n".join([opening, *plan.shared, advice]))
        suggested = message or await agent.draft_commit(plan)
        edited = await user.edit_commit_message(suggested, plan.changes, commits.notes(plan))
        if not edited:
            await user.say("Nothing was committed. To use other words, type /commit and your message.")
            return
        try:
            await user.say(await commits.commit(plan, edited))
        except CommitFailed as failed:
            agent.tell_model(f"The user tried to commit your changes, and it failed. git said:\n{failed.output}")
            raise


COMMAND = Command(
    "commit", "commit what this session changed", run, hint="[MESSAGE]", needs_idle=True, needs_session=True
)
