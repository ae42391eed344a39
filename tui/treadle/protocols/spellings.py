"""Looking up a name however it is spelt. The other names of each tool are in that tool's own file."""

import re
from collections.abc import Mapping


def folded(name: str) -> str:
    """`name` in lower case and without separators, so that `filePath`, `file_path` and `File-Path` are one name."""
    return re.sub(r"[\s_-]", "", name).lower()


def lookup_table(spellings: Mapping[str, str]) -> dict[str, str]:
    """Our name for each folded spelling: `{"path": "file_name"}` gives `{"path": "path", "filename": "path"}`."""
    table = {}
    for name, others in spellings.items():
        for spelling in (name, *others.split()):
            table[folded(spelling)] = name
    return table


# One tool for several jobs, which its `command` argument tells apart.
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "text_editor", "file_editor")
EDITORS = frozenset(map(folded, _EDITORS))
