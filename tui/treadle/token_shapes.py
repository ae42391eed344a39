"""The well-known shapes of access tokens and private keys.

Each shape begins with a fixed text, which keeps the search fast and keeps it from taking ordinary code for a token.
"""

import re
from collections.abc import Iterator

_SHAPES = (
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}",
    r"sk-(?:(?<![A-Za-z]sk-)|(?<=\\[nrt]sk-))"
    r"(?:(?:proj|ant|or|svcacct|admin)-[\w-]{20,}|[a-z\d-]{0,12}[A-Za-z0-9]{20}[\w-]*)",
    r"sk_(?:live|test)_[A-Za-z0-9]{16,}",
    r"rk_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9+/=]{24,}",
    r"xox[abeoprs]-[A-Za-z0-9-]{16,}",
    r"xapp-\d-[A-Za-z0-9-]{16,}",
    r"A(?<![A-Z\d]A)[KS]IA[A-Z\d]{16}(?![A-Za-z\d])",
    r"AIza[\w-]{35}(?![\w+/-])",
    r"GOCSPX-[\w-]{24,}",
    r"ya29\.[\w-]{30,}",
    r"hf_[A-Za-z0-9]{30,}",
    r"gsk_[A-Za-z0-9]{40,}",
    r"xai-[A-Za-z0-9]{40,}",
    r"npm_[A-Za-z0-9]{30,}",
    r"pypi-Ag[\w-]{30,}",
    r"dckr_pat_[\w-]{20,}",
    r"do[opr]_v1_[a-f\d]{40,}",
    r"shp(?:at|ca|pa|ss)_[A-Fa-f\d]{32}",
    r"hv[sb]\.(?=[\w-]{0,40}\d)[\w-]{24,}",
    r"SG\.[\w-]{20,24}\.[\w-]{40,}",
    r"AGE-SECRET-KEY-1[A-Z\d]{50,}",
    r"eyJ(?:(?<![\w-]eyJ)|(?<=\\[nrt]eyJ))[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
    # In these, only the group is the secret.
    r"hooks\.slack\.com/services/(T[A-Za-z0-9/]{30,})",
    r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})",
    r"aws_secret_access_key[\"' =:]{1,6}([A-Za-z0-9+/]{40})",
    r"AWS_SECRET_ACCESS_KEY[\"' =:]{1,6}([A-Za-z0-9+/]{40})",
    r"AccountKey=([A-Za-z0-9+/]{60,}=*)",
    r"Bearer (?=[\w.+/-]{0,40}\d)(?=[\w.+/-]{0,40}[a-z])([\w.+/-]{24,}=*)",
    r": [Bb]asic (?=[A-Za-z+/]{0,40}\d)([A-Za-z0-9+/]{20,}=*)",
    # A password or a token in an address. One without a digit is most likely an example.
    r"://[^\s:/@\"']{0,80}:(?!\$)(?=[^\s/@]{0,80}\d)(?=[^\s/@]{0,80}[A-Za-z])([^\s/@\"'`<>{}()\[\]]{8,200})@",
    r"://(?=[\w-]{0,40}\d)([\w-]{20,200})(?::x-oauth-basic|:)?@",
)
_TOKEN = re.compile("|".join(_SHAPES), re.ASCII)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# A key's line may stand in a string, after an escaped line end, or after the file's name in the output of grep.
_KEY_LINE = re.compile(
    r"""(?:\\[nr]|[\s"'])++
        (?:[^\n\\]{0,200}?[-:>\#"'\s])??
        ([A-Za-z0-9+/]++=*)
        (?=\\[nr]|["'\r\n]|\Z)""",
    re.VERBOSE,
)
_KEY_HEADERS = re.compile(r"(?:\r?\n(?:Proc-Type|DEK-Info|Version|Comment): .*)*")
_SHORTEST_KEY_LINE = 16


def token_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each token in `text`. None spans a line end: a private key has one for each line."""
    for token in _TOKEN.finditer(text):
        yield token.span(token.lastindex or 0)
    for opening in _PRIVATE_KEY.finditer(text):
        yield from _key_lines(text, opening.end())


def _key_lines(text: str, start: int) -> Iterator[tuple[int, int]]:
    headers = _KEY_HEADERS.match(text, start)
    assert headers
    line = _KEY_LINE.match(text, headers.end())
    if not line or len(line[1]) < _SHORTEST_KEY_LINE:
        return
    while line and len(line[1]) >= _SHORTEST_KEY_LINE:
        yield line.span(1)
        line = _KEY_LINE.match(text, line.end())
    is_last_line = line and "-----END" in text[line.end() : line.end() + 80]
    if line and is_last_line:
        yield line.span(1)
