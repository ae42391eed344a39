import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle.shell.output import Printout, Tally, closing_line, tally, telling_lines, without_stale_frames


def printed(data, piece=4096, limit=2000):
    printout = Printout(limit)
    for at in range(0, len(data), piece):
        printout.add(data[at : at + piece])
    return printout.text()


def bar(name, frames=3000, start="\r"):
    return "".join(f"{start}{name} [{'#' * (at * 30 // frames):30}] {at}/{frames}" for at in range(1, frames + 1))


@pytest.mark.parametrize("start", ["\r", "\r\x1b[K", "\x1b[2K\x1b[1G"])
def test_each_bar_keeps_its_last_frame_and_the_warning_between_them_stays(start):
    output = f"{bar('fetch', start=start)}\n\x1b[33mwarning: old\x1b[0m\r\n{bar('build', start=start)}\r\x1b[?25h"
    assert printed(output.encode()) == f"fetch [{'#' * 30}] 3000/3000\nwarning: old\nbuild [{'#' * 30}] 3000/3000"


def test_lines_that_are_redrawn_in_place_appear_once():
    frames = [f"\x1b[2A\x1b[2Kweb {at}%\n\x1b[2Kdb {at}%\n" for at in range(1, 101)]
    frames.insert(50, "warning: slow\n")
    assert printed(f"web 0%\ndb 0%\n{''.join(frames)}".encode()) == "warning: slow\nweb 100%\ndb 100%"


def test_links_and_titles_lose_their_codes():
    assert printed(b"\x1b]0;title\x07see \x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x1b\\\x1b(B") == "see a.py"


@given(
    st.lists(st.sampled_from([b"a", b"b 1", b"\r", b"\n", b"\r\n", b"\x1b[1A", b"\x1b[0m", "é".encode()])),
    st.integers(1, 9),
)
def test_how_the_stream_is_cut_makes_no_difference(pieces, size):
    assert printed(b"".join(pieces), size) == printed(b"".join(pieces))


def test_the_log_is_told_when_a_piece_replaces_its_last_line():
    assert without_stale_frames(b"\r1%\r2%\ndone\r\n") == b"\r2%\ndone\n"
    assert without_stale_frames(b"1%\r") == b"1%\r"


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        (
            "F.\n==== FAILURES ====\n____ test_a ____\n>   assert a() == 2\nE   assert 1 == 2\n\n"
            "t.py:4: AssertionError\nlib.py:3: DeprecationWarning: old\nFAILED t.py::test_a - assert 1 == 2\n"
            "==== 1 failed, 1 passed in 0.1s ====\n",
            ["E   assert 1 == 2", "t.py:4: Assert", "FAILED t.py", "1 failed, 1 passed in 0.1s"],
        ),
        (
            'Traceback (most recent call last):\n  File "a.py", line 1\n    b()\nNameError: no b\n',
            ["NameError: no b"],
        ),
        (
            "running 1 test\nthread 'a' panicked at src/lib.rs:2:5:\nassertion `left == right` failed\n  left: 1\n"
            " right: 2\ntest result: FAILED. 0 passed; 1 failed\nerror: test failed, to rerun pass `--lib`\n",
            ["thread 'a' panicked", "assertion", "left: 1", "right: 2", "test result: FAILED"],
        ),
        (
            "--- FAIL: TestA (0.00s)\n    a_test.go:5: got 1, want 2\nFAIL\nFAIL\ta\t0.002s\nFAIL\n",
            ["--- FAIL: TestA", "a_test.go:5: got 1", "FAIL\ta"],
        ),
        (
            "cc a.c\na.c: In function 'main':\na.c:1:9: error: 'b' undeclared\n  1 | b;\nmake: *** [all] Error 1\n",
            ["a.c:1:9: error", "make: ***"],
        ),
        ("".join(f"line {at}\n" for at in range(50)), [f"line {at}" for at in range(45, 50)]),
        ("", []),
    ],
    ids=["pytest", "python", "cargo", "go", "make", "unknown", "nothing"],
)
def test_the_telling_lines_of_a_failure(output, lines):
    found = telling_lines(output)
    assert len(found) == len(lines) and all(map(str.startswith, map(str.strip, found), lines)), found


def test_a_pass_closes_with_the_tally_that_counts_something():
    output = "test result: ok. 3 passed; 0 failed\nDoc-tests a\ntest result: ok. 0 passed; 0 failed\n"
    assert closing_line(output) == "test result: ok. 3 passed; 0 failed"


MAVEN = """[ERROR] Tests run: 6, Failures: 3, Errors: 1, Skipped: 0, Time elapsed: 0.04 s <<< FAILURE! -- in CartTest
[ERROR] Tests run: 9, Failures: 3, Errors: 1, Skipped: 2
[INFO] BUILD FAILURE
"""
DOTNET = """Failed!  - Failed:     1, Passed:     4, Skipped:     0, Total:     5, Duration: 9 ms - Cart.dll (net8.0)
Failed!  - Failed:     3, Passed:     2, Skipped:     0, Total:     5, Duration: 7 ms - Tax.dll (net8.0)
"""


@pytest.mark.parametrize(
    ("output", "passed", "failed"),
    [
        (MAVEN, 3, 4),
        (DOTNET, 6, 4),
        ("== 2 failed, 7 passed in 0.1s ==", 7, 2),
        ("FAILED (failures=2, errors=1)", 0, 3),
        ("# pass 3\n# fail 1\n", 3, 1),
        ("--- FAIL: TestA (0.00s)\n--- FAIL: TestB (0.00s)\nFAIL\n", 0, 2),
        ("SyntaxError: invalid syntax", 0, 0),
    ],
)
def test_a_runners_counts_are_read(output, passed, failed):
    assert tally(output) == Tally(passed, failed)


def test_mavens_count_for_all_classes_is_its_closing_line():
    assert closing_line(MAVEN) == "[ERROR] Tests run: 9, Failures: 3, Errors: 1, Skipped: 2"
