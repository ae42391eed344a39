"""The lines of a file that a failed edit most likely meant. They are only shown, never edited."""

from collections import Counter

from treadle.workspace.text import split_lines

_PROBES = 5
_CONTEXT = 2
_MOST_LINES = 30
_WIDEST = 240


def nearest(text: str, wanted: str) -> str:
    """Advice for a model whose `wanted` is not in `text`: the most similar lines, for it to copy."""
    lines, wanted_lines = split_lines(text), split_lines(wanted)
    keys = [_key(line) for line in lines]
    wanted_keys = [_key(line) for line in wanted_lines]
    begin = _likeliest_start(keys, wanted_lines)
    if begin is None:
        return "Nothing in it is similar. Read the file, then copy old_text from it exactly."
    count = len(wanted_lines) + 2 * _CONTEXT
    if count > _MOST_LINES:
        # Not all can be shown, so begin just before the first difference.
        count = _MOST_LINES
        begin += _first_difference(wanted_keys, keys[max(0, begin) :])
    start = max(0, begin - _CONTEXT)
    shown = [_shortened(line.rstrip("\r\n")) for line in lines[start : start + count]]
    body = "\n".join(shown)
    return f"Copy it exactly from the nearest lines, {start + 1}-{start + len(shown)}:\n{body}"


def _key(line: str) -> str:
    """The part of a line that is compared."""
    return line.strip()[:_WIDEST]


def _likeliest_start(keys: list[str], wanted_lines: list[str]) -> int | None:
    """The row at which the wanted lines would begin. The longest of them each vote, by the lines that they resemble."""
    from rapidfuzz import fuzz, process  # 4 MB, which most sessions never need

    votes: Counter[int] = Counter()
    longest_first = sorted(enumerate(wanted_lines), key=lambda pair: -len(pair[1].strip()))
    for offset, line in longest_first[:_PROBES]:
        if not line.strip():
            continue
        for _, score, row in process.extract(_key(line), keys, scorer=fuzz.ratio, limit=5, score_cutoff=40):
            votes[row - offset] += round(score**2)
    return max(votes, key=votes.__getitem__, default=None)


def _first_difference(wanted_keys: list[str], keys: list[str]) -> int:
    for offset, (wanted_key, key) in enumerate(zip(wanted_keys, keys, strict=False)):
        if wanted_key != key:
            return offset
    return 0


def _shortened(line: str) -> str:
    if len(line) <= _WIDEST:
        return line
    return f"{line[:_WIDEST]}…"
