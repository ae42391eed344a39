"""`rename_symbol`, in the real loop."""

from tests.support.driver import Driver, contents, write
from tests.support.renames import marked, unmarked
from tests.support.server import Reply, call

USER = "from shop import «calc»\n\nprint(«calc»([1]), {}.get('calc'))\n"
FILES = {"shop.py": "def «calc»(items):\n    return sum(items)\n", **{f"user{n}.py": USER for n in range(9)}}


def rename(path, name, new_name):
    return Reply(calls=[("rename_symbol", {"path": path, "name": name, "new_name": new_name})])


RENAME = rename("shop.py", "calc", "total")


def texts(project):
    return {path: data.decode() for path, data in contents(project).items()}


async def test_a_rename_in_ten_files_is_one_review_and_one_undo(project, server):
    write(project, unmarked(FILES))
    server.play(RENAME)
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
        assert [len(each.files) for each in driver.proposals] == [10]
        assert texts(project) == marked(FILES, "total")
        driver.agent.history.undo()
    assert texts(project) == unmarked(FILES)


async def test_a_rename_builds_on_the_earlier_writes_of_its_reply(project, server):
    write(project, {"a.py": "def f():\n    pass\n\n\ndef g():\n    pass\n", "b.py": "from a import f, g\n"})
    calls = [
        ("write_to_file", {"path": "c.py", "content": "import a\n\na.f()\n"}),
        ("rename_symbol", {"path": "a.py", "name": "f", "new_name": "h"}),
        ("rename_symbol", {"path": "a.py", "name": "g", "new_name": "f"}),
    ]
    server.play(Reply(calls=calls))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert texts(project) == {
        "a.py": "def h():\n    pass\n\n\ndef f():\n    pass\n",
        "b.py": "from a import h, f\n",
        "c.py": "import a\n\na.h()\n",
    }


async def test_a_rename_that_is_sent_for_each_file_is_made_once_and_does_not_fail(project, server):
    write(project, {"a.py": "def f():\n    pass\n", "b.py": "from a import f\n"})
    calls = [("rename_symbol", {"path": path, "name": "f", "new_name": "h"}) for path in ("a.py", "b.py")]
    server.play(Reply(calls=calls))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert texts(project) == {"a.py": "def h():\n    pass\n", "b.py": "from a import h\n"}
    assert [result.status for result in driver.results] == ["ok", "ok"]
    assert driver.proposals[0].note == ""


async def test_the_model_is_told_of_a_collision(project, server):
    write(project, unmarked(FILES))
    server.play(rename("shop.py", "calc", "items"), RENAME)
    write(project, {"bill.py": "from shop import calc\n\n\ndef bill(items):\n    return calc(items)\n"})
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert "line 4 of bill.py has another items" in driver.results[0].result
    assert len(driver.proposals) == 1


async def test_the_model_is_told_of_a_use_that_was_left_unticked(project, server):
    files = {"a.js": "class Cart {\n  «sum»() {}\n}\n\nfunction f(other) {\n  other.‹sum›();\n}\n"}
    write(project, unmarked(files))
    server.play(rename("a.js", "Cart.sum", "Cart.total"))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert texts(project) == marked(files, "total")
    assert "other.sum" in driver.results[0].result


async def test_a_rename_does_not_count_as_reading_the_files(project, server):
    write(project, unmarked(FILES))
    server.play(RENAME, call("write_to_file", path="user1.py", content="print(1)\n"))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert texts(project) == marked(FILES, "total")


async def test_unattended_a_rename_with_an_uncertain_use_is_not_written_in_part(project, server):
    files = {"a.js": "class Cart {\n  sum() {}\n}\n\nfunction f(other) {\n  other.sum();\n}\n"}
    write(project, files)
    server.play(rename("a.js", "Cart.sum", "Cart.total"))
    async with Driver(project, server, approve="edits") as driver:
        ending = await driver.ask()
    assert texts(project) == files
    assert ending.reason == "unchanged"
    assert "other.sum" in ending.message


ERROR = "// An Oops is thrown.\nexport class Oops extends Error {\n  name = 'Oops';\n  isOops() { return true; }\n}\n"


async def test_the_model_is_told_where_the_old_name_remains_after_its_whole_reply(project, server):
    use = "import {Oops} from './Oops.js';\n\nthrow new Oops();\n"
    write(project, {"Oops.ts": ERROR, "use.ts": use, "readme.md": "Oops\n", ".env": "A=Oops\n"})
    mend_readme = ("replace_in_file", {"path": "readme.md", "old_text": "Oops", "new_text": "Fault"})
    server.play(Reply(calls=[*rename("Oops.ts", "Oops", "Fault").calls, mend_readme]))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert driver.results[0].result.endswith(
        "The word Oops remains 3 times in 2 files, perhaps in comments, strings or import paths: "
        "Oops.ts (2), use.ts (1). Oops is still in the path of Oops.ts."
    )
