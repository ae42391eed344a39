"""A command or another action, as it is shown for approval."""

from pathlib import Path

from treadle.events import ActionProposal, CommandProposal
from treadle.printable import revealed
from treadle.ui.lines.streams import text_blocks
from treadle.ui.lines.view import Block
from treadle.ui.plain import from_home


def request_blocks(proposal: CommandProposal | ActionProposal) -> list[Block]:
    if isinstance(proposal, ActionProposal):
        return text_blocks("\n".join(map(revealed, proposal.detail.split("\n"))))
    folder = revealed(from_home(Path(proposal.folder)))
    blocks = text_blocks(revealed(proposal.command), lead="$ ") + text_blocks(f"in {folder}", "muted")
    if proposal.warning:
        blocks += text_blocks(revealed(proposal.warning), "warning")
    return blocks
