"""The reading tools send the model what it asked for, and little else."""

import re
from pathlib import Path

from tests.support.driver import Driver, write
from tests.support.server import Reply, call


def long_class(name):
    attributes = "".join(f"    setting_{number} = {number}\n" for number in range(300))
    methods = "".join(f"    def step_{number}(self):\n        return {name!r}, {number}\n\n" for number in range(40))
    return f"class {name}:\n{attributes}\n{methods}\n"


async def result_of(project, server, name, /, **arguments):
    server.play(call(name, **arguments))
    async with Driver(project, server, num_ctx=16384) as driver:
        await driver.ask()
    return driver.results[0].result


async def test_a_long_file_gives_a_lean_outline(project, server):
    write(project, {"shop.py": "import os\n\n\n" + long_class("Cart") + long_class("Order")})
    text = await result_of(project, server, "read_file", path="shop.py")
    outline = text.partition("Lines 1-")[0]
    assert "Order" in outline
    assert " step_39\n" in outline
    assert "setting_" not in outline
    assert len(text) < 3500


async def test_a_long_document_gives_its_headings_and_its_top(project, server):
    releases = [f"## Version {number}\n\n" + "- A change.\n" * 30 for number in range(60, 0, -1)]
    write(project, {"CHANGES.md": "\n".join(releases)})
    text = await result_of(project, server, "read_file", path="CHANGES.md")
    assert "## Version 60\n\n- A change." in text
    assert len(text) < 3500


async def test_a_definition_is_read_by_its_name(project, server):
    write(project, {"shop.py": long_class("Cart") + long_class("Order")})
    text = await result_of(project, server, "read_file", path="shop.py", definition="Order.step_7")
    assert text.splitlines()[1:] == ["    def step_7(self):", "        return 'Order', 7"]
    both = await result_of(project, server, "read_file", path="shop.py", definition="step_7")
    assert "'Cart', 7" in both
    assert "'Order', 7" in both
    assert "defines no step_99" in await result_of(project, server, "read_file", path="shop.py", definition="step_99")


async def test_a_search_honours_context_and_letter_case_and_names_each_file_once(project, server):
    write(project, {"a.txt": "one\r\nNargs\r\nthree\r\nnargs\r\nfive\r\nsix\r\n", "b.txt": "NARGS\n"})
    assert await result_of(project, server, "search_files", pattern="nargs") == "a.txt:4: nargs"
    text = await result_of(project, server, "search_files", pattern="nargs", context=1, case_sensitive=False)
    assert text == "a.txt\n1- one\n2: Nargs\n3- three\n4: nargs\n5- five\nb.txt:1: NARGS"


async def test_an_exact_hit_stands_alone(project, server):
    names = ["parse_args", "parse_args_twice", "parse", "args_of"]
    write(project, {f"{name}.py": f"def {name}(args):\n    return parse_args(args)\n" for name in names})
    text = await result_of(project, server, "find_code", query="parse_args")
    assert [name for name in names if f"{name}.py" in text] == ["parse_args"]


async def test_replace_all_is_in_the_schema_and_in_the_error(project, server):
    write(project, {"a.txt": "x\nx\n"})
    edit = {"path": "a.txt", "old_text": "x", "new_text": "y"}
    assert "replace_all" in await result_of(project, server, "replace_in_file", **edit)
    assert "replace_all" in str(server.chats[0]["tools"])
    await result_of(project, server, "replace_in_file", **edit, replace_all=True)
    assert (project / "a.txt").read_text() == "y\ny\n"


async def test_the_whole_output_of_a_command_can_be_read_and_searched_unasked(project, server):
    def file():
        return re.search(r"output is in (\S+)\. Use", str(server.chats[1]))[1]

    write(project, {".env": "DB_PASSWORD=correct-horse-battery\n"})
    server.play(
        call("execute_command", command="seq 20000; cat .env; seq 20001 40000"),
        lambda _: call("read_file", path=file(), start_line=15000, end_line=15001),
        lambda _: call("search_files", path=file(), pattern="^25000$|PASSWORD"),
    )
    async with Driver(project, server, approve="none") as driver:
        await driver.ask()
    command, read, search = (each.result for each in driver.results)
    assert "\n15000\n" not in command
    assert "15000\n15001" in read
    assert "25001: 25000" in search
    assert "correct-horse" not in Path(file()).read_text()
    assert len(driver.proposals) == 1


async def test_a_command_has_the_time_that_its_call_gives_it(project, server):
    text = await result_of(project, server, "execute_command", command="sleep 600; touch late", timeout=1)
    assert text.startswith("Timed out after 1 s")


async def test_many_reads_share_the_free_window(project, server):
    long = "".join(f"line {number} of a file that is longer than its share\n" for number in range(173))
    write(project, {f"{number}.txt": "short\n" for number in range(7)} | {"long.txt": long})
    names = ["0.txt", "1.txt", "long.txt", *(f"{number}.txt" for number in range(2, 7))]
    server.play(Reply(calls=[("read_file", {"path": name}) for name in names]))
    async with Driver(project, server, num_ctx=32768) as driver:
        await driver.ask()
    assert driver.results[2].result == long


async def test_lines_that_are_in_view_are_not_sent_again_unless_they_changed(project, server):
    text = "".join(f"line number {number}\n" for number in range(100))
    write(project, {"a.txt": text, "b.txt": text})
    part = ("read_file", {"path": "a.txt", "start_line": 10, "end_line": 60})
    server.play(Reply(calls=[part, part, ("read_file", {"path": "b.txt"})]), "Read.", Reply(calls=[part]))
    async with Driver(project, server) as driver:
        await driver.ask()
        assert ["line number 30" in each.result for each in driver.results] == [True, False, True]
        write(project, {"a.txt": text.replace("number 30", "thirty")})
        await driver.ask()
    assert "line thirty" in server.told
