"""A file's bytes as text, and back, without loss.

A file's encoding is never guessed. It is the one that its byte order mark or its first lines declare, or else the one
in the settings. That may still be wrong for the file. Its bytes then pass through an edit as they are, and an edit
that would add a second encoding to them is refused.
"""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import webencodings
from webencodings import Encoding

from treadle.charsets import named_exactly, named_in_settings
from treadle.errors import Refusal
from treadle.messages import wellformed

_BINARY = "It is a binary file, and treadle works on text only. Leave it as it is."
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECLARATION = re.compile(
    rb"""(?: (?:[ \t]*(?:\#[^\n]*)?\r?\n)? [ \t]*\#[^\n]*? \b(?:fileen|en)?coding[:=][ \t]*     # Python and Ruby
           | <\?xml\b[^>]*? \bencoding\s*=\s*["']
           | @charset[ ]"                                                                      # CSS
           | (?:[ \t]*(?:[%\\][^\r\n]*)?\r?\n)*? \\usepackage\[ (?=\w+\]\{inputenc\})          # LaTeX
           | (?is: \s*<(?:!doctype|html|head|meta)\b .*? \bcharset\s*=\s*["']? (?=[^<>]*>) )
         ) ([\w.-]+)""",
    re.VERBOSE,
)
_DECLARED_WITHIN = 1024
_WORD = re.compile(r"[\w\ufffd\udc80-\udcff]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_UNREAD_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Codec:
    """How one file's text is stored."""

    encoding: Encoding
    bom: bytes = b""
    declared: bool = False
    """The file's first lines name the encoding."""
    bare_returns: bool = False
    """Every line ends in CR alone, as in Excel's CSV for the Macintosh. The text has LF in their place."""

    @property
    def name(self) -> str:
        return self.encoding.name

    def with_stored_line_ends(self, text: str) -> str:
        return with_line_end(text, "\r") if self.bare_returns else text

    def encode(self, text: str) -> bytes:
        text = self.with_stored_line_ends(text)
        try:
            return self.bom + self.encoding.codec_info.encode(text, "surrogateescape")[0]
        except UnicodeEncodeError as error:
            cause = f"{wellformed(text[error.start])!r} cannot be stored in {self.name}"
            if self.declared:
                cause += ", which the file declares. Use an escape sequence, or change the declaration to utf-8."
            else:
                cause += ". Use an escape sequence, unless treadle's `encoding` setting is wrong for this file."
            raise Refusal(cause) from None


def decode(data: bytes, encoding: str = "utf-8") -> tuple[str, Codec]:
    """A file's text, and the codec that stores it again. What the file itself declares overrides `encoding`.

    Undecodable bytes become lone surrogates, which `Codec.encode` restores.
    """
    codec = _codec_without_bom(data, encoding)
    try:
        text, used = webencodings.decode(data, codec.encoding, "surrogateescape")
    except UnicodeError:
        raise Refusal(_BINARY) from None
    if "\0" in text:
        raise Refusal(_BINARY)
    for bom in _BOMS:
        if data.startswith(bom):
            codec = Codec(used, bom)
    if "\r" in text and "\n" not in text:
        return text.replace("\r", "\n"), replace(codec, bare_returns=True)
    return text, codec


def encode(name: str, text: str, old: bytes, encoding: str) -> bytes:
    """`text` as the new bytes of the file `name`, which holds `old`. They are in one encoding: the one it declares."""
    old_text, old_codec = decode(old, encoding)
    if old_codec.encode(old_text) != old:
        raise Refusal(f"{name} would not survive being saved as {old_codec.name}. Ask the user to edit it.")
    if "\0" in text:
        raise Refusal("The text holds a NUL character. Write it as an escape sequence.")
    text = old_codec.with_stored_line_ends(with_unread_bytes(text, old_text))
    if _is_misread_utf8(old, old_codec):
        return _encode_misread_utf8(name, text, old_codec)
    codec = _codec_without_bom(_start_of(text), encoding)
    if old_codec.bom:
        was_declared = _codec_without_bom(_start_of(old_text), encoding).declared
        if codec.declared and not was_declared and codec.name != old_codec.name:
            raise Refusal(f"{name} starts with the mark of {old_codec.name}, so it cannot declare {codec.name}.")
        codec = old_codec
    new = codec.encode(text)
    if has_unread_bytes(old_text):
        if codec.name == old_codec.name:
            is_mixed = not set(_NOT_ASCII.findall(text)) <= set(_NOT_ASCII.findall(old_text))
        else:
            is_mixed = has_unread_bytes(decode(new, encoding)[0])
        if is_mixed:
            raise Refusal(f"{name} is not valid {old_codec.name}, so only ASCII can be added to it. {_fix(old_codec)}")
    return new


def _encode_misread_utf8(name: str, text: str, codec: Codec) -> bytes:
    with suppress(Refusal):
        new = codec.encode(text)
        if _is_utf8(new):
            return new
    raise Refusal(f"{name} holds UTF-8 but is read as {codec.name}, so only ASCII can be added to it. {_fix(codec)}")


def misreading(data: bytes, encoding: str) -> str:
    """Why some of a file's characters are not shown as they are meant, to follow its name. Empty if they all are."""
    if data.isascii():
        return ""
    text, codec = decode(data, encoding)
    if _is_misread_utf8(data, codec):
        return f"holds UTF-8 but is read as {codec.name}"
    if has_unread_bytes(text):
        return f"is not valid {codec.name}"
    return ""


def has_unread_bytes(text: str) -> bool:
    return not text.isascii() and bool(_UNREAD_BYTE.search(text))


def with_unread_bytes(text: str, original: str) -> str:
    """`text`, in which each word that was copied from `original` has its undecodable bytes again.

    A model is shown Latin-1's `Café` as `Caf�`, and copies it like that or with the letter that the byte stands for.
    A word that could be either of two is left alone.
    """
    if text.isascii() or not has_unread_bytes(original):
        return text
    readable = set()
    stored: dict[str, set[str]] = {}
    for word in set(_WORD.findall(original)):
        if not has_unread_bytes(word):
            readable.add(word)
            continue
        spelled_out = word.encode(errors="surrogateescape").decode("cp1252", "replace")
        for copy in (wellformed(word), spelled_out):
            stored.setdefault(copy, set()).add(word)

    def as_stored(match: re.Match[str]) -> str:
        words = stored.get(match[0], set())
        if len(words) == 1 and match[0] not in readable:
            return min(words)
        return match[0]

    return _WORD.sub(as_stored, text)


def _codec_without_bom(data: bytes, encoding: str) -> Codec:
    declaration = _DECLARATION.match(data[:_DECLARED_WITHIN])
    if declaration:
        declared = named_exactly(declaration[1].decode())
        # The declaration was just read as ASCII, so it cannot be true of an encoding such as UTF-16.
        if declared and declared.codec_info.encode("<?#", "replace")[0] == b"<?#":
            return Codec(declared, declared=True)
    from_settings = named_in_settings(encoding)
    assert from_settings is not None, encoding
    return Codec(from_settings)


def _start_of(text: str) -> bytes:
    return text[:_DECLARED_WITHIN].encode("ascii", "replace")


def _is_misread_utf8(data: bytes, codec: Codec) -> bool:
    return codec.name != "utf-8" and not data.isascii() and _is_utf8(data)


def _is_utf8(data: bytes) -> bool:
    return not has_unread_bytes(data.decode(errors="surrogateescape"))


def _fix(codec: Codec) -> str:
    if codec.declared:
        return "Keep to ASCII until the file declares the encoding that it really has."
    return "Keep to ASCII until the user sets `encoding` in treadle's config.toml to the file's encoding."


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed, a lone CR or U+2028 ends nothing."""
    return _LINE.findall(text)


def line_end(text: str) -> str:
    """The line end that most of `text` uses."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_end(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", end)
