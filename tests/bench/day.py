"""What a server with one cache slot reads twice in a working day: `python -m tests.bench.day`."""

import asyncio
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from tests.bench.figures import table
from tests.support.cache import reading
from tests.support.server import ModelServer
from tests.support.working_day import work_a_day

CHARACTERS_PER_TOKEN = 4


def report():
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        project = Path(scratch, "project")
        project.mkdir()
        with patch.dict(os.environ, HOME=scratch, TREADLE_HOME=f"{scratch}/home"):
            requests = asyncio.run(work_a_day(project, server))
    counts = reading(server.chats[:requests])
    read = sum(characters for characters, _ in counts) // CHARACTERS_PER_TOKEN
    again = sum(characters for _, characters in counts) // CHARACTERS_PER_TOKEN
    heads = ["A working day, up to its compaction", "Requests", "Tokens read", "Read before"]
    return table(heads, [["One cache slot", str(requests), f"{read:,}", f"{again:,} ({again / read:.1%})"]])


if __name__ == "__main__":
    print(report())
