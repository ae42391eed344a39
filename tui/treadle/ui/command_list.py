"""The slash commands, as the app lists them."""

from treadle.commands import SUMMARIES

COMMANDS = SUMMARIES
