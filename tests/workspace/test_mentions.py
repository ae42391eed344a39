import pytest

from tests.support.driver import write
from treadle.workspace.folder import Workspace
from treadle.workspace.mentions import mentions

FILES = ["calc.py", "my notes.txt", "notes.txt", "run", ".gitignore", "Makefile", "笔记.md", "README.md"]
FILES += ["src/deep/tax.py", "a/index.js", "b/index.js", "app/[id].tsx"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Fix calc.py.", ["calc.py"]),
        ("See (./calc.py:12), `.gitignore` and calc.py's Makefile", ["calc.py", ".gitignore", "Makefile"]),
        ("Read @my notes.txt and @run, please", ["my notes.txt", "run"]),
        ('Read @"my notes.txt"', ["my notes.txt"]),
        ("Read 'my notes.txt' or notes.txt", ["my notes.txt", "notes.txt"]),
        ("@app/[id].tsx", ["app/[id].tsx"]),
        ("把calc.py和笔记.md里的字改掉", ["calc.py", "笔记.md"]),
        ("In tax.py, deep/tax.py and @tax.py", ["src/deep/tax.py"]),
        ("Update readme.md", ["README.md"]),
        ("index.js is ambiguous; b/index.js is not", ["b/index.js"]),
        ("run it, mail me@run, see missing.py and @src", []),
        ("@../outside.txt ../outside.txt @\0 " + "x" * 5000 + ".py", []),
    ],
)
def test_a_prompt_names_files(project, prompt, expected):
    write(project, dict.fromkeys([*FILES, "../outside.txt"], "x"))
    found = mentions(Workspace(project), prompt)
    files = [mention.path for mention in found if not mention.folder and not mention.path.startswith("/")]
    assert list(dict.fromkeys(files)) == expected
