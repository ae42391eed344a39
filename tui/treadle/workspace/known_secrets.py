"""Knowing the values in the project's secret files, and copies of those files, wherever else they turn up.

Most of a `.env` is no secret, and hiding `true` or `localhost` everywhere would ruin ordinary code. So a value is known
by itself only if it could hardly be anything else: it looks random, or it is a password or the like that is no plain
word. A weak one is known only with its name before it, as in `DB_PASSWORD=postgres`.
"""

import re
from collections.abc import Iterable, Iterator

import webencodings

_SETTING = re.compile(
    r"""(?<![\w.-]) (?P<name>[A-Za-z_][\w.-]{0,80}+)
        (?: ["']?[ \t]*(?:=>|[=:]) | ["'],(?=[ \t]*["']) | (?<=\bpassword)[ ] ) [ \t]*
        (?= "(?P<double>[^"\n]{1,4000})" | '(?P<single>[^'\n]{1,4000})' | (?P<bare>[^\s"'{\[(|>\#]\S{0,500}) )""",
    re.VERBOSE,
)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = ("secret", "token", "password", "passwd", "passphrase", "pass", "pwd", "credential", "apikey")
_VAGUE_WORDS = ("key", "auth", "salt", "pin", "credentials")
# `TOKEN_URL` and `PASSWORD_FILE` say something about a secret, and are none.
_ABOUT_A_SECRET = re.compile(
    "url|uri|endpoint|host|domain|port|file|path|dir|name|user|username|id|mode|type|method|provider|header|prefix|"
    "algorithm|alg|issuer|audience|region|version|ttl|expiry|expiration|lifetime|in|length|enabled|model"
)
_NO_SECRET = re.compile(
    r"(?i)true|false|none|null|\d{1,5}|.{1,3}|(.)\1*|\$[{(].*|(?-i:\$[A-Z_]+)|<.*>|[.~]*/[\w./-]*\.\w+|https?://.*"
    r"|.*(\byour[_ -]|[_-]here\b|change.?me|replace.?me|placeholder|xxxx|\.\.\.).*"
)
_WORDS = re.compile(r"[A-Za-z_. -]+")
_ADDRESS_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_PIECE = re.compile(r"[\w+/-]{16,}=*", re.ASCII)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*")
_SHORTEST_ALONE = 8
_SHORTEST_WORDS_ALONE = 12
_SHORTEST_COPY = 8


class KnownSecrets:
    def __init__(self, secret_files: Iterable[bytes] = ()) -> None:
        self._copies: list[set[bytes]] = []
        self._values: dict[str, str] = {}
        """Each value, by the text that gives it away: the value itself, with its name before it if it is weak."""
        for data in secret_files:
            self.learn(data)

    def learn(self, data: bytes) -> None:
        """Take in a secret file. What it held before stays known."""
        lines = _telling_lines(data)
        if sum(map(len, lines)) >= _SHORTEST_COPY and lines not in self._copies:
            self._copies.append(lines)
        # A new dictionary, since another thread may be reading the old one.
        self._values = self._values | dict(_values_in(text_of(data)))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each known value in `text`."""
        for telltale, value in self._values.items():
            start = text.find(telltale)
            while start >= 0:
                end = start + len(telltale)
                yield end - len(value), end
                start = text.find(telltale, end)

    def found_in(self, data: bytes, but_not_in: bytes = b"") -> bool:
        """Whether `data` holds a secret value, or all the lines of a secret file, and `but_not_in` does not."""
        if not self._copies:
            return False
        text, earlier_text = text_of(data), text_of(but_not_in)
        if any(telltale in text and telltale not in earlier_text for telltale in self._values):
            return True
        lines = _telling_lines(data)
        earlier = _telling_lines(but_not_in)
        return any(copy <= lines and not copy <= earlier for copy in self._copies)


def holds_quoted_secret(data: bytes) -> bool:
    """Whether code or JSON sets a password or the like to a string that is more than words."""
    for setting in _SETTING.finditer(text_of(data)):
        value = setting["double"] or setting["single"]
        if value and _name_words(setting["name"]) and not _NO_SECRET.fullmatch(value):
            is_code_word = value.isascii() and " " not in value and _has_letter_and_digit(value)
            if is_code_word and len(value) >= _SHORTEST_ALONE:
                return True
    return False


def text_of(data: bytes) -> str:
    """A secret file's text, as far as it can be read."""
    text: str = webencodings.decode(data, "utf-8", "replace")[0]
    return text


def _values_in(text: str) -> Iterator[tuple[str, str]]:
    """Each secret value of a file, after the text that gives it away."""
    text = _CERTIFICATE.sub("", text)
    for piece in _PIECE.findall(text):
        if any(map(_has_letter_and_digit, _LONG_RUN.findall(piece))):
            yield piece, piece
    for address in _ADDRESS_PASSWORD.finditer(text):
        if not _NO_SECRET.fullmatch(address[1]):
            yield _telltale(address[0].removesuffix("@"), address[1], is_surely_secret=True)
    for setting in _SETTING.finditer(text):
        words = _name_words(setting["name"])
        value = setting["double"] or setting["single"] or setting["bare"].rstrip(",;")
        if words and value and not _NO_SECRET.fullmatch(value):
            with_name = text[setting.start() : setting.start(setting.lastgroup or 0)] + value
            is_surely_secret = "api" in words or any(word.endswith(_SECRET_WORDS) for word in words)
            yield _telltale(with_name, value, is_surely_secret)


def _name_words(name: str) -> list[str]:
    """The words of a setting's name, if it is that of a secret. Otherwise there are none."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    has_secret_word = any(word.endswith(_SECRET_WORDS + _VAGUE_WORDS) for word in words)
    if not has_secret_word or _ABOUT_A_SECRET.fullmatch(words[-1]):
        return []
    return words


def _telltale(with_name: str, value: str, is_surely_secret: bool) -> tuple[str, str]:
    if _WORDS.fullmatch(value):
        stands_alone = is_surely_secret and len(value) >= _SHORTEST_WORDS_ALONE
    else:
        stands_alone = len(value) >= _SHORTEST_ALONE and not value.isdigit()
    if stands_alone:
        return value, value
    return with_name, value


def _has_letter_and_digit(text: str) -> bool:
    return any(map(str.isalpha, text)) and any(map(str.isdigit, text))


def _telling_lines(data: bytes) -> set[bytes]:
    """The lines that are neither blank nor comments."""
    stripped = (line.strip() for line in data.splitlines())
    return {line for line in stripped if line and not line.startswith(b"#")}
