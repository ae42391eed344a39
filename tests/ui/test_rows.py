"""Which rows a reply's calls get, in the app and in `treadle run`."""

import re

from tests.support.driver import treadle, write
from tests.support.screen import running
from tests.support.server import Reply
from treadle.changes.edit import FileEdit
from treadle.changes.risks import assess

CHECK = "echo a.txt is wrong; false"
CHANGES = Reply(
    calls=[
        ("update_plan", {"task_progress": "- [x] Edit"}),
        ("replace_in_file", {"path": "a.txt", "old_text": "one", "new_text": "1"}),
        ("replace_in_file", {"path": "a.txt", "old_text": "two", "new_text": "2"}),
        ("write_to_file", {"path": "b.txt", "content": "b\n"}),
    ]
)
ROWS = [("●", "edit", "a.txt"), ("●", "write", "b.txt"), ("✗", "check", "echo")]


def rows_in(text):
    return re.findall(r"([●✗○◐]) (\w+):? +(\S*?):?\s", text)


async def test_each_file_has_one_row_and_so_has_the_check_also_in_a_reopened_session(project, server):
    write(project, {"a.txt": "one\ntwo\n"})
    server.play(CHANGES, "It fails.")
    async with running(project, server, approve="edits", check_command=CHECK) as user:
        await user.says("Edit")
        await user.sees("Done.")
        await user.idle()
        live = user.screen
        await user.app.main.conversation.show_session()
        await user.sees(lambda: "Asking the model to go on" not in user.screen)
        for screen in (live, user.screen):
            assert rows_in(screen) == ROWS
            assert "│ a.txt is wrong" in screen


def test_a_run_prints_the_same_rows(project, server, home):
    write(project, {"a.txt": "one\ntwo\n"})
    write(home, {"config.toml": f'check_command = "{CHECK}"'})
    server.play(CHANGES)
    assert rows_in(treadle("run", "--host", server.url, "--approve", "edits", "Edit", cwd=project).stderr) == ROWS


async def test_a_heading_that_is_reworded_is_not_said_to_be_removed():
    old = b"# Click\n\n## Install\n\npip\n\n## Use\n\nrun\n"
    reworded = old.replace(b"Click", b"Click!")
    assert (await assess(FileEdit("README.md", old, reworded))).warnings == ()
    (warning,) = (await assess(FileEdit("README.md", old, old.replace(b"## Use\n", b"")))).warnings
    assert re.fullmatch(r"Removes .*Use", warning)
