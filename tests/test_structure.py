"""The rule of style that ruff cannot check. It needs mypy and is slow, so only `make lint` runs it."""

from pathlib import Path

import pytest

from tests.support.truth_values import arithmetic_on_truth_values

ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".cache" / "truth-values"

BANNED = [
    "text * flag",
    "flag * [text]",
    "(text,) * is_long(text)",
    "text * text.isdigit()",
    "f'é {text * flag}'",
    "'é' + text * flag",
    "text * (count and flag)",
    "count += flag",
    "count - (unknown < 3)",
    "-flag",
    "(text, count)[flag]",
    "text[flag:]",
    "sum(is_long(word) for word in text.split())",
    "int(flag)",
]
ALLOWED = ["text * count", "count += 1", "flag |= is_long(text)", "sum(1 for word in text.split() if is_long(word))"]
HEADER = """\
def is_long(text: str) -> bool:
    return len(text) > 9
def sample(text: str, count: int, flag: bool, unknown) -> None:
"""


def test_the_check_tells_truth_values_from_numbers(tmp_path):
    sample = tmp_path / "sample.py"
    sample.write_text(HEADER + "".join(f"    {line}\n" for line in BANNED + ALLOWED), encoding="utf-8")
    lines = sample.read_text(encoding="utf-8").splitlines()

    places = arithmetic_on_truth_values([sample], CACHE)

    numbers = [int(place.split(":")[1]) for place in places]
    assert [lines[number - 1].strip() for number in numbers] == BANNED


@pytest.mark.timeout(600)
def test_the_source_does_no_arithmetic_on_truth_values():
    places = arithmetic_on_truth_values([ROOT / "tui"], CACHE)
    assert not places, "Write an `if` instead:\n" + "\n".join(places)
