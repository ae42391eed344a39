from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.app import App

from tests.support.screen import until
from treadle.changes.edit import FileEdit
from treadle.config import Folders
from treadle.ui.lines.rows import wrap, wrap_code
from treadle.ui.lines.streams import MarkdownStream
from treadle.ui.lines.view import BlockView
from treadle.ui.review.diff import diff_blocks
from treadle.ui.review.ticks import Diff
from treadle.ui.theme import load_theme

PALETTE = load_theme(Folders.find(), "dark")
WORDS = st.sampled_from(["a", "word ", " ", "日本語のテキスト", "中文，", "🌱", "👩‍💻", "é", "x" * 30])
MARKDOWN = st.sampled_from(
    ["\n", "\n\n", "```", "```py\n", "# ", "- ", "| a ", "|---|", "**b**", "`c`", "text", "\r\n", "> "]
)


def drawn(blocks, width=40):
    return [row for block in blocks for row in block.layout(width, PALETTE)]


def rendered(*chunks):
    blocks = []
    stream = MarkdownStream(blocks)
    for chunk in (*chunks, "\n"):
        stream.feed(chunk)
    return [row.text.rstrip() for row in drawn(blocks)]


@given(st.lists(WORDS), st.integers(6, 40), st.booleans())
def test_wrapping_loses_nothing_and_fits(words, width, by_words):
    rows = wrap([Segment(word) for word in words], width, [Segment("> ")], words=by_words)
    assert "".join(row.text[row.margin :] for row in rows) == "".join(words)
    assert all(cell_len(row.text.rstrip(" ")) <= width for row in rows)


@given(st.lists(MARKDOWN, max_size=25).map("".join))
def test_markdown_looks_the_same_however_it_was_chunked(text):
    assert rendered(*text) == rendered(text)


def test_markdown_is_drawn_without_its_markup():
    text = "# Title\n\n\nSome **bold** `code`\n1. one\n- [x] two\n```py\n# not a title\n```\n"
    text += "| 名前 | b |\n|-|-|\n| x | y |"
    expected = ["Title", "", "Some bold code", "1. one", "✓ two", "  # not a title", "名前 │ b", "─────┼──", "x    │ y"]
    assert rendered(text) == expected


def test_a_wide_table_keeps_its_columns_and_a_wider_one_becomes_records():
    table = "| name | what it does | n |\n|-|-|-:|\n| vat | adds the tax to the net price of a cart | 7 |\n| x | | 12 |"
    assert rendered(table) == [
        "name │ what it does                 │  n",
        "─────┼──────────────────────────────┼───",
        "vat  │ adds the tax to the net      │  7",
        "     │ price of a cart              │",
        "─────┼──────────────────────────────┼───",
        "x    │                              │ 12",
    ]
    assert rendered("|heading" * 6 + "\n" + "|-" * 6 + "\n" + "|contents" * 6) == ["heading: contents"] * 6


def test_a_word_too_long_for_a_line_breaks_at_its_punctuation():
    rows = wrap([Segment("see source/accounting/invoices/totals.py")], 20)
    assert [row.text for row in rows] == ["see source/", "accounting/invoices/", "totals.py"]


def test_wrapped_code_keeps_its_indentation_and_is_copied_as_one_line():
    line = "        return total(first, second, third)"
    rows = wrap_code([Segment(line)], 34, [Segment("7 ")])
    assert [row.text.rstrip() for row in rows] == ["7         return total(first,", "          second, third)"]
    assert "".join(row.text[row.margin :] for row in rows) == line


def test_the_diff_colours_code_and_marks_only_the_changed_words():
    edit = FileEdit("a.py", b"def f():\n    return price * 15\n", b"def f():\n    return price * 20\n")
    segments = [
        segment
        for row in drawn(diff_blocks([Diff(edit, True)], False, False))
        for segment in row.segments
        if segment.style
    ]
    marks = (PALETTE["removed_word"].bgcolor, PALETTE["added_word"].bgcolor)
    assert [segment.text for segment in segments if segment.style.bgcolor in marks] == ["15", "20"]
    assert any("def" in segment.text and segment.style == PALETTE["keyword"] for segment in segments)


def test_changed_words_are_found_against_the_most_alike_line_of_the_hunk():
    edit = FileEdit("a.py", b"tax = net * RATE\nreturn round(net + tax)\n", b"return round(net + vat)\n")
    segments = [segment for row in drawn(diff_blocks([Diff(edit, True)], False, False)) for segment in row.segments]
    marks = (PALETTE["removed_word"].bgcolor, PALETTE["added_word"].bgcolor)
    assert [each.text for each in segments if each.style and each.style.bgcolor in marks] == ["tax", "vat"]


def test_a_hunk_names_a_definition_only_from_inside_it():
    old = "def f():\n    return 1\n" + "\n" * 9 + "def g():\n    pass\n"
    edit = FileEdit("a.py", old.encode(), old.replace("1", "2").replace("g()", "h()").encode())
    rows = [row.text.strip() for row in drawn(diff_blocks([Diff(edit, False)], False, False))]
    assert [row for row in rows if "@@" in row] == ["@@ line 2 def f():", "@@ line 12"]


def test_the_diff_shows_a_change_of_line_end():
    rows = [row.text for row in drawn(diff_blocks([Diff(FileEdit("a", b"x\ny\n", b"x\r\ny"), True)], False, False))]
    assert rows[-2:] == ["    1 + x␍", "    2 + y  (no line end)"]


async def test_a_view_that_opens_between_a_scroll_and_the_next_layout_is_drawn():
    view = BlockView(PALETTE)
    view.display = False
    blocks = []
    MarkdownStream(blocks).feed("Hello\n")
    async with App().run_test() as pilot:
        screen = pilot.app.screen
        await screen.mount(view)
        await pilot.pause()

        # This is Textual's first step after a scroll. The order of events cannot be arranged from outside.
        screen._compositor.reflow_visible(screen, screen.size)
        view.display = True
        view.set_blocks(blocks)

        await until(pilot, "Hello")
