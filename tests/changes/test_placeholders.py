import pytest

from treadle.changes.edit import FileEdit
from treadle.changes.placeholders import placeholder

BODY = "first()\nsecond()\nthird()\n"

STAND_INS = [
    "// ... rest of code unchanged ...",
    "# rest of the file remains the same",
    "# Rest of the code",
    "/* existing code */",
    "{/* ... other components ... */}",
    "<!-- The rest of the page stays the same -->",
    "-- remaining queries unchanged",
    "; other settings as before",
    "# (previous methods go here)",
    "// Keep existing implementation",
    "// keep the other functions as they are",
    "# shipping() and label() unchanged",
    "// Implementation omitted for brevity",
    "// your existing code here",
    "# [unchanged]",
    "# same as before",
    "// ...",
    "// other methods...",
    "# The shipping function stays the same",
    "...",
    "pass  # existing logic unchanged",
    "function next() { /* ... */ }",
    "function next() { /* unchanged */ }",
    "... rest of the file ...",
    "[Rest of the document remains unchanged]",
    "# 其他函数保持不变",
    "// 此处省略部分代码",
    "// 残りのコードは変更なし",
    "// 나머지 코드는 동일",
    "# el resto del código sin cambios",
    "// le reste du code reste inchangé",
    "// Rest des Codes bleibt unverändert",
    "# restante do código permanece igual",
    "# остальной код без изменений",
]

REAL_LINES = [
    "# Existing keys are left unchanged by put().",
    "# The rest of the file is parsed lazily.",
    "// Skip the rest of the line",
    "// The input remains unchanged",
    "# Other callers get the same result",
    "# Keep the original order",
    "# Remaining items go to the next page",
    "// Wait for the other threads...",
    "// Loading...",
    "# Other kinds of failure...",
    "# Call the error function here",
    "# ........",
    "# TODO: handle errors here",
    "# Other settings",
    "# 输入列表保持不变",
    "# 其他情况返回空值",
    "# Fetch from the REST API...",
    "...rest,",
    "[...existing, item]",
    'print("... rest of code unchanged ...")',
    "* Other options",
    "--unchanged",
]


def found(old, new, path="a.py"):
    return placeholder(FileEdit.of(path, old and old.encode(), "utf-8").to(new))


@pytest.mark.parametrize("line", STAND_INS)
def test_a_stand_in_for_dropped_code_is_found(line):
    assert found(f"top()\n{BODY}", f"top(1)\n    {line}\n") == line


@pytest.mark.parametrize("line", REAL_LINES)
def test_a_real_line_passes_even_where_code_is_dropped(line):
    assert found(f"top()\n{BODY}", f"top(1)\n{line}\n") is None


def test_nothing_stands_in_where_nothing_is_lost():
    assert found(None, "# ... existing code ...\n") is None
    assert found(BODY, f"{BODY}# ... more code here ...\n") is None


def test_a_comment_that_the_file_already_had_passes():
    assert found(f"# ... existing code ...\n{BODY}", "top()\n# ... existing code ...\n") is None


def test_a_stand_in_is_found_although_the_file_grows():
    assert found(BODY, "".join(f"new{number}()\n" for number in range(9)) + "# rest unchanged\n")


def test_a_stub_may_have_an_ellipsis_for_a_body():
    assert found(f"def f():\n{BODY}", "def f() -> int:\n    ...\n", "a.pyi") is None
    assert found(f"def f():\n{BODY}", "def f() -> int:\n    ...\n", "a.d.ts") == "..."
    assert found(f"class A:\n{BODY}", "class A(Protocol):\n    def f(self):\n        ...\n") is None
