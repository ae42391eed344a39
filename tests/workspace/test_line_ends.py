"""A file is read by its own lines, and an edit keeps their ends."""

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.guided import Respondent, block
from tests.support.server import call


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_lines_that_end_in_a_carriage_return_are_read_searched_and_edited(project, server, encoding):
    write(project, {"a.csv": "name,total\rCafé,1\rTea,5\r".encode(encoding)})
    server.play(
        call("read_file", path="a.csv"),
        call("search_files", pattern="^Tea"),
        call("replace_in_file", path="a.csv", old_text="Café,1\nTea,5", new_text="Café,2\nMilk,3\nTea,5"),
    )
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [each.result for each in driver.results][:2] == ["name,total\nCafé,1\nTea,5\n", "a.csv:3: Tea,5"]
    assert contents(project) == {"a.csv": "name,total\rCafé,2\rMilk,3\rTea,5\r".encode(encoding)}


async def test_a_rewritten_line_keeps_its_own_end_where_they_are_mixed(project, server):
    write(project, {"a.ini": b"a = 1\nb = 2\r\nc = 3\n"})
    server.otherwise = Respondent()
    server.otherwise.says(block("a = 1\nb = 5\nc = 3", "ini"))
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask("Set b to 5 in a.ini")
    assert contents(project) == {"a.ini": b"a = 1\nb = 5\r\nc = 3\n"}
