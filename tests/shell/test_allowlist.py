import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle.shell.allowlist import is_allowed, prefix_of

ALLOWED = ["ls", "git status", "printf", "test"]
CHAINED = [
    "ls; touch x",
    "ls;touch x",
    "ls && touch x",
    "ls missing || touch x",
    "ls | tee x",
    "ls |& tee x",
    "ls & touch x",
    "ls > x",
    "ls >> x",
    "ls 2>x",
    "ls <> x",
    "ls <<< x",
    "ls <(touch x)",
    "ls $(touch x)",
    'ls "$(touch x)"',
    "ls `touch x`",
    'ls "`touch x`"',
    "ls ${HOME:+x}",
    "ls $HOME",
    "ls\ntouch x",
    "ls\rtouch x",
    "ls \\\n; touch x",
    "ls a#b; touch x",
    "ls #\ntouch x",
    "ls \\'; touch x; echo \\'",
    'ls "\\\\"; touch x; echo "\\\\"',
    "ls $'\\''; touch x; echo '",
    "ls 'unclosed; touch x",
    "ls () (touch x); ls",
    "(ls; touch x)",
    "{ ls; touch x; }",
    "test -v 'a[$(touch x)]'",
    "printf -v 'a[$''(touch x)]' y",
]


@pytest.mark.parametrize("command", CHAINED)
def test_no_chained_form_is_allowed_or_offered(command):
    assert not is_allowed(command, ALLOWED)
    assert prefix_of(command) == ""


@pytest.mark.parametrize(
    "command",
    ["lsof", "git statuses", "git", "git -C .. status", "./ls", "LS", "PATH=. ls", "ls\xa0-l", "ls \u202e", ""],
)
def test_only_whole_leading_words_match(command):
    assert not is_allowed(command, ALLOWED)


@pytest.mark.parametrize(
    "command", ["ls", " ls\t-l ", "git  status -s", "ls *.py ~/é", "ls 'a; b' \"c | d\"", "'ls' 'end$'", 'ls "a\\|b"']
)
def test_plain_commands_with_an_allowed_prefix_pass(command):
    assert is_allowed(command, ALLOWED)


def test_an_empty_or_chained_prefix_allows_nothing():
    assert not is_allowed("ls; rm x", ["ls; rm x"])
    assert not is_allowed("rm x", ["", " ", "'"])


@given(st.lists(st.sampled_from([*"'\"\\ ;|&$`#()!<>{}\n=", "a", "'a;b'", '"a|b"', '"\\a"', "''"]), max_size=5))
def test_bash_reads_an_allowed_command_as_the_same_words(pieces):
    command = f"printf '[%s]' first {''.join(pieces)}"
    if is_allowed(command, ["printf"]):
        printed = subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
        assert printed == "".join(f"[{word}]" for word in shlex.split(command)[2:])


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("git status --short", "git status"),
        ("pytest -q tests", "pytest"),
        (".venv/bin/pytest -x", ".venv/bin/pytest"),
        ("python3 -m pytest -q", "python3 -m pytest"),
        ("python -m pip list", "python -m pip list"),
        ("python report.py --all", "python report.py"),
        ("uv run pytest -q", "uv run pytest"),
        ("npm run lint -- --fix", "npm run lint"),
        ("npx tsc --noEmit", "npx tsc"),
        ("make test", "make test"),
    ],
)
def test_the_offered_prefix_allows_the_command_next_time(command, prefix):
    assert prefix_of(command) == prefix
    assert is_allowed(command, [prefix])


@pytest.mark.parametrize(
    "command",
    [
        *("sh", "bash -c ls", "python", "/usr/bin/python3.12 -c pass", "node -e 1", "uv run python", "npm run"),
        *("env ls", "sudo ls", "xargs ls", "timeout 5 ls", "A=1 ls", "git -c a=b log", "rm x", "find . -name x"),
    ],
)
def test_no_prefix_is_offered_that_would_allow_anything(command):
    assert prefix_of(command) == ""


@pytest.mark.parametrize(
    "command",
    [
        "ls && git status",
        "ls|ls -l",
        "ls 'a;b' || ls é; ls;",
        "ls\nls\n",
        "ls 2>&1 | ls >/dev/null",
        "ls &&\n  ls",
        "ls 2>&1",
    ],
)
def test_a_chain_of_allowed_commands_passes(command):
    assert is_allowed(command, ALLOWED)


@pytest.mark.parametrize(
    "command",
    [
        *(
            "ls && ls > x",
            "ls | ls `ls`",
            "ls & ls",
            "ls; ls # x",
            "ls && A=1 ls",
            "A=1; ls",
            "ls >/dev/null x",
            "ls &&",
        ),
        *("ls >/dev/nullx", "ls >&x", "printf -v PATH . && ls", "ls; ls <<A\nx\nA", "! ls", "ls;" * 4000),
    ],
    ids=lambda command: command[:30],
)
def test_a_chain_with_anything_else_in_it_asks(command):
    assert not is_allowed(command, ALLOWED)


@given(st.lists(st.sampled_from([*"'\"\\ ;|&`#\n", " && ", "; ", " 2>&1", "true", "true ", " other "]), max_size=7))
def test_bash_runs_nothing_else_for_an_allowed_chain(pieces):
    command = f"true {''.join(pieces)}"
    if is_allowed(command, ["true"]):
        assert subprocess.run(["bash", "-c", command], capture_output=True).stderr == b""
