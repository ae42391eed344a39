"""The second step of "always": choosing how far the permission reaches."""

from dataclasses import dataclass

from treadle.events import ActionProposal, CommandProposal, Reach
from treadle.printable import revealed


@dataclass
class GrantMenu:
    """It opens with nothing chosen and only an arrow key chooses, so no typed sentence can get through it."""

    question: str
    choices: dict[Reach, str]
    chosen: Reach | None = None

    @classmethod
    def of(cls, proposal: object) -> "GrantMenu":
        if isinstance(proposal, ActionProposal):
            question = f"Make this call, and let later calls of {proposal.tool} through unasked?"
            return cls(question, {"conversation": "In this conversation"})
        if not isinstance(proposal, CommandProposal):
            return cls("Approve this, and let later edits through unasked?", {"conversation": "In this conversation"})
        choices: dict[Reach, str] = {
            "conversation": "In this conversation",
            "project": "In this project, saved in config.toml",
            "everywhere": "Everywhere, saved in config.toml",
        }
        return cls(f"Run this, and allow commands that start with `{revealed(proposal.prefix)}`?", choices)

    def move(self, by: int) -> None:
        """The narrowest reach comes first, whichever arrow is pressed."""
        reaches = list(self.choices)
        at = 0
        if self.chosen:
            at = reaches.index(self.chosen) + by
        self.chosen = reaches[max(0, min(at, len(reaches) - 1))]
