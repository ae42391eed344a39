"""The commands that only the app can run, which it does in `ui/commands/`.

They are named here so that the other front ends can say why they refuse them.
"""

from treadle.commands.base import Command

SCREEN_ONLY = (
    Command("copy", "copy the last reply, or one of its code blocks", None, hint="[code]"),
    Command("find", "search the log", None, hint="[TEXT]"),
    Command("help", "keys and commands", None),
    Command("new", "start a new session", None, other_names=("clear",), needs_idle=True),
    Command("quit", "leave treadle", None, other_names=("exit",)),
    Command("rewind", "go back to an earlier prompt: files, conversation or both", None, needs_idle=True),
    Command("sessions", "switch, search, rename, fork or delete sessions", None, needs_idle=True),
    Command("theme", "change the colours", None, hint="[NAME]"),
)
