"""A notebook is read, searched and edited as its cells."""

import json

import pytest

from tests.support.driver import Driver, write
from tests.support.server import call

PLOT = "iVBORw0K" * 5700
SOURCES = [
    'rain = load("Köln")\nprint("wet")',
    "if rain:\n    plot(rain)\n",
    f"![map](data:image/png;base64,{PLOT})\nA map.",
]


def notebook(printed=("wet\n",)):
    outputs = [
        {"name": "stdout", "output_type": "stream", "text": list(printed)},
        {"data": {"image/png": PLOT, "text/plain": ["<Figure>"]}, "metadata": {}, "output_type": "display_data"},
    ]
    cells = []
    for at, source in enumerate(SOURCES):
        cell = {"cell_type": "markdown", "id": f"c{at}", "metadata": {}, "source": source.splitlines(keepends=True)}
        if at < 2:
            cell |= {"cell_type": "code", "execution_count": at, "outputs": outputs[at:]}
        cells.append(cell)
    return {"cells": cells, "metadata": {"kernelspec": {"name": "python3"}}, "nbformat": 4, "nbformat_minor": 5}


def saved(data):
    return json.dumps(data, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


async def run(project, server, stored, *calls, prompt="Go on."):
    """The calls' results, and the file afterwards."""
    write(project, {"rain.ipynb": stored})
    server.play(*calls)
    async with Driver(project, server, num_ctx=8192) as driver:
        await driver.ask(prompt)
    return [each.result for each in driver.results], (project / "rain.ipynb").read_bytes().decode()


def edit(old, new, **more):
    return call("replace_in_file", path="rain.ipynb", old_text=old, new_text=new, **more)


READ = call("read_file", path="rain.ipynb")


async def test_a_read_and_a_search_show_cells_and_no_base64(project, server):
    search = call("search_files", pattern=r'load\("K|iVBOR')
    (text, found), _ = await run(project, server, saved(notebook()), READ, search)
    assert f"--- cell 1: code ---\n{SOURCES[0]}\n--- output ---\n> wet\n> (image/png, 45 kB, not shown)\n" in text
    assert SOURCES[1] in text and "A map." in text and len(text) < 500
    assert found == 'rain.ipynb:2: rain = load("Köln")'


async def test_an_attachment_shows_cells(project, server):
    await run(project, server, saved(notebook()), prompt="Explain @rain.ipynb")
    assert SOURCES[0] in server.told and "A map." in server.told and "iVBOR" not in server.told


async def test_outputs_give_way_to_sources_in_a_small_window(project, server):
    data = notebook(printed=["word " * 30 + "\n"] * 500)
    data["cells"] = [data["cells"][0]] * 9 + data["cells"][1:]
    (text,), _ = await run(project, server, saved(data), READ)
    assert text.count(SOURCES[0]) == 9 and "A map." in text and "Outputs are left out" in text


@pytest.mark.parametrize(
    "save",
    [
        saved,
        json.dumps,
        lambda data: json.dumps(data, separators=(",", ":")),
        lambda data: "\ufeff" + json.dumps(data, indent="\t").replace("\n", "\r\n"),
        lambda data: saved(data).replace("\n", "\r"),
        lambda data: saved(data).replace("\n", " \n\n", 1),
    ],
)
async def test_an_edit_changes_only_the_source(project, server, save):
    data = notebook()
    edits = (
        edit(SOURCES[0], 'rain = load("Zürich")\nrain.sort()\nprint("wet")'),
        edit("wet", "dry"),
        edit("A map", "Map"),
    )
    _, after = await run(project, server, save(data), *edits)
    data["cells"][0]["source"] = ['rain = load("Zürich")\n', "rain.sort()\n", 'print("dry")']
    data["cells"][2]["source"][1] = "Map."
    assert after == save(data)


async def test_cells_are_added_and_deleted_by_their_headings(project, server):
    data = notebook()
    adding = edit('print("wet")', 'print("wet")\n--- cell 2: code ---\nrain.sort()')
    deleting = edit(f"--- cell 1: code ---\n{SOURCES[0]}\n", "")
    _, after = await run(project, server, saved(data), adding, deleting)
    new, *others = json.loads(after)["cells"]
    assert others == data["cells"][1:] and after == saved(json.loads(after))
    assert (new["source"], new["outputs"], len(new["id"])) == (["rain.sort()"], [], 8)


async def test_a_patch_lands_in_a_cell(project, server):
    data = notebook()
    patch = "--- a/rain.ipynb\n+++ b/rain.ipynb\n@@ -8,2 +8,2 @@\n if rain:\n-    plot(rain)\n+    bars(rain)\n"
    _, after = await run(project, server, saved(data), call("apply_patch", patch=patch))
    assert after == saved(data).replace("plot(", "bars(")


async def test_outputs_survive_an_edit_of_them_and_an_overwrite(project, server):
    stored = saved(notebook())
    overwrite = call("write_to_file", path="rain.ipynb", content=saved(notebook() | {"cells": []}))
    (_, edited, written), after = await run(project, server, stored, READ, edit("> wet", "> dry"), overwrite)
    assert "An output cannot be edited" in edited and "would lose" in written and after == stored


async def test_cells_can_be_written_whole(project, server):
    data = notebook()
    cells = f"--- cell 1: code ---\nrain = []\n--- cell 2: code ---\n{SOURCES[1]}\n"
    writes = [call("write_to_file", path=path, content=cells) for path in ("rain.ipynb", "new.ipynb")]
    _, after = await run(project, server, saved(data), READ, *writes)
    assert json.loads(after)["cells"] == [data["cells"][0] | {"source": ["rain = []"]}, data["cells"][1]]
    assert [cell["source"][0] for cell in json.loads((project / "new.ipynb").read_text())["cells"]] == [
        "rain = []",
        "if rain:\n",
    ]


async def test_metadata_and_a_broken_notebook_are_edited_as_json(project, server):
    stored = saved(notebook())
    _, after = await run(project, server, stored, edit('"name": "python3"', '"name": "julia"'))
    assert after == stored.replace("python3", "julia")
    (text, _), after = await run(project, server, '{"cells": [}\n', READ, edit("[}", "[]}"))
    assert (text, after) == ('{"cells": [}\n', '{"cells": []}\n')


async def test_a_line_number_counts_the_lines_that_were_shown(project, server):
    data = notebook(printed=["wet\n"] * 9)
    data["cells"][1]["source"] = ["step()\n", *["pass\n"] * 12, "step()"]
    (found, _), after = await run(
        project, server, saved(data), call("search_files", pattern="step"), edit("step()", "leap()", start_line=16)
    )
    data["cells"][1]["source"][0] = "leap()\n"
    assert "16: step()" in found and after == saved(data)


async def test_a_comment_cannot_stand_in_for_a_cells_code(project, server):
    stored = saved(notebook())
    (result,), after = await run(project, server, stored, edit(SOURCES[1], "# ... rest of the code unchanged ...\n"))
    assert "stands in for real code" in result and after == stored
