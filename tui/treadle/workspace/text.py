"""A file's bytes as text, and back, without loss."""

import codecs
import re
from dataclasses import dataclass

import webencodings

from treadle.errors import Refusal
from treadle.messages import wellformed

_BINARY = "It is a binary file, and treadle works on text only. Leave it as it is."
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True, slots=True)
class Codec:
    """How one file's text is stored."""

    name: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        try:
            return self.bom + _known(self.name).codec_info.encode(text, "surrogateescape")[0]
        except UnicodeEncodeError as error:
            raise Refusal(
                f"{wellformed(text[error.start])!r} cannot be stored in {self.name}. "
                "Use an escape sequence, unless treadle's `encoding` setting is wrong for this file."
            ) from None


def decode(data: bytes, encoding: str = "utf-8") -> tuple[str, Codec]:
    """A file's text, and the codec that stores it again. A BOM overrides `encoding`.

    Undecodable bytes become lone surrogates, which `Codec.encode` restores.
    """
    try:
        text, used = webencodings.decode(data, encoding, "surrogateescape")
    except UnicodeDecodeError:
        raise Refusal(_BINARY) from None
    if "\0" in text:
        raise Refusal(_BINARY)
    bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
    return text, Codec(used.name, bom)


def _known(name: str) -> webencodings.Encoding:
    encoding = webencodings.lookup(name)
    assert encoding is not None, name
    return encoding


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed, a lone CR or U+2028 ends nothing."""
    return _LINE.findall(text)


def line_end(text: str) -> str:
    """The line end that most of `text` uses."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_end(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", end)
