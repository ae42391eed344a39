"""An edit is written in the file's one encoding, or refused with the cause and the fix."""

import subprocess

import pytest

from tests.support.driver import Driver, contents, treadle, write
from tests.support.guided import Respondent, block
from tests.support.server import call

MENU = 'title = "Café"\nprice = 1\n'
DECLARATIONS = {
    "a.py": "# -*- coding: latin-1 -*-\n",
    "b.py": "#!/usr/bin/env python\n# vim: set fileencoding=cp1252 :\n",
    "a.rb": "# encoding: ISO-8859-15\n",
    "a.xml": "<?xml version='1.0' encoding='ISO-8859-1'?>\n",
    "a.html": '<!DOCTYPE html>\n<head><meta http-equiv="Content-Type" content="text/html; charset=windows-1252">\n',
    "a.tex": "\\documentclass{article}\n%\\usepackage[utf8]{inputenc}\n\\usepackage[latin1]{inputenc}\n",
    "a.css": '@charset "iso-8859-1";\n',
}
SAMPLES = {"a.xml": "<a>Zoe</a>\n", "a.css": "/* Zoe */\n"}


@pytest.fixture
def edit(project, server, home):
    """Have the model replace a text in a file that holds `data`. Gives the file's bytes then, and the call's result."""

    async def edit(data, old, new, name="a.py", encoding="utf-8"):
        write(project, {name: data})
        write(home, {"config.toml": f'encoding = "{encoding}"\n'})
        server.play(call("replace_in_file", path=name, old_text=old, new_text=new))
        async with Driver(project, server) as driver:
            await driver.ask()
        return (project / name).read_bytes(), server.told

    return edit


@pytest.mark.parametrize("name", DECLARATIONS)
async def test_an_edit_is_written_in_the_encoding_that_the_file_declares(edit, name):
    text = DECLARATIONS[name] + SAMPLES.get(name, "# Zoe\n")
    after, _ = await edit(text.encode(), "Zoe", "Zoë", name)
    assert after == text.replace("Zoe", "Zoë").encode("latin-1")


@pytest.mark.parametrize(
    "start",
    ['<?xml version="1.0" encoding="utf-16"?>\n', "# coding: klingon\n", "x\n# coding: latin-1\n", "# coding: hex\n"],
)
async def test_what_cannot_be_a_declaration_is_passed_over(edit, start):
    after, _ = await edit(f"{start}Zoe\n".encode(), "Zoe", "Zoë", "a.txt")
    assert after == f"{start}Zoë\n".encode()


async def test_a_character_that_the_declared_encoding_lacks_is_refused(edit):
    before = b"# coding: latin-1\nunit = 'EUR'\n"
    after, told = await edit(before, "EUR", "€")
    assert after == before
    assert "cannot be stored in iso8859-1, which the file declares" in told


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (f"# coding: latin-1\n{MENU}".encode("latin-1"), "latin-1", "utf-8", f"# coding: utf-8\n{MENU}".encode()),
        (f"# coding: latin-1\n{MENU}".encode(), "latin-1", "utf-8", f"# coding: utf-8\n{MENU}".encode()),
        (f"# a\n{MENU}".encode(), "# a", "# coding: latin-1", f"# coding: latin-1\n{MENU}".encode("latin-1")),
        (f"# a\n{MENU}".encode("latin-1"), "# a", "# coding: l1", f"# coding: l1\n{MENU}".encode("latin-1")),
    ],
)
async def test_after_a_change_of_the_declaration_the_file_is_what_it_declares(edit, before, old, new, after):
    assert (await edit(before, old, new))[0] == after


async def test_a_new_file_is_written_in_the_encoding_that_it_declares(project, server):
    text = f"# coding: latin-1\n{MENU}"
    server.play(call("write_to_file", path="a.py", content=text))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {"a.py": text.encode("latin-1")}


async def test_a_utf8_file_in_a_latin1_project_never_gets_a_second_encoding(edit):
    after, told = await edit(MENU.encode(), "price = 1", "name = 'Zoë'", encoding="latin1")
    assert after == MENU.encode()
    assert "holds UTF-8 but is read as windows-1252" in told and "`encoding`" in told
    after, _ = await edit(MENU.encode(), "price = 1", "price = 2", encoding="latin1")
    assert after == MENU.replace("1", "2").encode()


@pytest.mark.parametrize("word", ["Café", "Caf\ufffd"])
async def test_a_line_with_an_undecodable_byte_can_be_edited(edit, word):
    after, _ = await edit(MENU.encode("cp1252"), f'title = "{word}"', f'name = "{word} Noir"')
    assert after == 'name = "Café Noir"\nprice = 1\n'.encode("cp1252")


@pytest.mark.parametrize(("old", "new"), [("fé", "fe"), ("Café", "Cafè"), ("price", "prix_à")])
async def test_an_edit_that_needs_the_real_encoding_names_the_cause_and_the_fix(edit, old, new):
    after, told = await edit(MENU.encode("cp1252"), old, new)
    assert after == MENU.encode("cp1252")
    assert "a.py is not valid utf-8" in told and "`encoding`" in told


@pytest.mark.parametrize("word", ["Café", "Caf\ufffd"])
@pytest.mark.parametrize("change", [("1", "2"), ('",', ' Noir",')])
async def test_a_guided_answer_keeps_an_undecodable_byte(project, server, word, change):
    text = 'def menu():\n    return (\n        "Café",\n        1,\n    )\n'
    write(project, {"a.py": text.encode("latin-1")})
    server.otherwise = Respondent()
    server.otherwise.says(block(text.replace(*change).replace("Café", word)))
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask("Change menu in a.py")
    assert contents(project) == {"a.py": text.replace(*change).encode("latin-1")}


async def test_a_search_names_the_files_in_which_an_accent_cannot_match(project, server):
    write(project, {"a.py": MENU.encode("latin-1"), "b.py": f"# coding: latin-1\n{MENU}".encode("latin-1")})
    server.play(call("search_files", pattern="Café"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert 'b.py:2: title = "Café"' in server.told
    assert "a.py is not valid utf-8" in server.told and "`encoding`" in server.told


@pytest.mark.parametrize(
    ("encoding", "word"), [("latin-1", "é"), ("cp932", "①"), ("cp936", "中"), ("utf-8-sig", "é"), ("CP437", "é")]
)
async def test_any_usual_name_of_an_encoding_is_taken(edit, encoding, word):
    after, _ = await edit(b"name = 'x'\n", "x", word, encoding=encoding)
    assert after == f"name = '{word}'\n".encode(encoding.removesuffix("-sig"))


async def test_the_diff_of_a_utf16_file_can_be_read_and_applied(edit, project):
    before = "Café\r\none\r\n".encode("utf-16")
    after, _ = await edit(before, "one", "two", "a.txt")
    patch = treadle("diff", cwd=project).stdout
    assert "-one\n" in patch and "+two\n" in patch
    for options, wanted in ((["--reverse"], before), ([], after)):
        subprocess.run(["git", "apply", *options], cwd=project, input=patch, text=True, check=True)
        assert contents(project) == {"a.txt": wanted}
