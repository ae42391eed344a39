"""Taking off what a model puts around raw text only to carry it between tags: newlines, fences, CDATA, entities.

Any of these may also be the file's own text: a Markdown file may begin with a fence, and HTML holds entities. So each
is taken off only where the file's suffix, its parser and the text itself show that it cannot belong to the file.
"""

import html
import re
from pathlib import PurePosixPath
from typing import Any

from treadle.code.grammars import parse
from treadle.code.languages import language_of
from treadle.code.syntax import syntax_error
from treadle.quoting import Fence

BODIES = ("content", "old_text", "new_text", "diff", "patch")
"""The arguments that hold a file's text."""

_PROSE = frozenset(("md", "markdown", "mdx", "rmd", "qmd", "txt", "rst", "adoc"))
_MARKUP = frozenset(
    ("html", "htm", "xhtml", "xml", "svg", "xsl", "xslt", "plist", "vue", "svelte", "jsx", "tsx", "php")
)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#39|#34|#x27);")
_UNESCAPED = re.compile(r"<|&(?!#?\w+;)")


def unwrapped(values: dict[str, str]) -> dict[str, Any]:
    """The arguments that these texts between tags stand for."""
    arguments: dict[str, Any] = dict(values)
    for key, text in values.items():
        if key not in BODIES:
            arguments[key] = _without_cdata(text).strip()
    path = arguments.get("path", "")
    suffix = _suffix(path)
    bodies = {key: _inside(text, suffix, whole=key == "content") for key, text in values.items() if key in BODIES}
    has_cdata = any("<![CDATA[" in values[key] for key in bodies)
    if not has_cdata and _is_escaped("\n".join(bodies.values()), path):
        bodies = {key: _unescaped(text) for key, text in bodies.items()}
    arguments |= bodies
    if "content" in bodies:
        arguments["content"] = _with_one_line_end(bodies["content"], values["content"])
    if bodies.get("new_text") == "" and values.get("old_text", "").rstrip(" \t").endswith("\n"):
        # The newline before the closing tag may be layout or may be meant to go too. The file will tell.
        arguments["whole_lines"] = True
    if _is_escaped(arguments.get("command", ""), "command.sh"):
        arguments["command"] = _unescaped(arguments["command"])
    return arguments


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix[1:].lower()


def _with_one_line_end(text: str, as_written: str) -> str:
    """A whole file's text, ending in one line end of the kind that the model wrote. Blank text is an empty file."""
    if not text.strip():
        return ""
    end = "\r\n" if "\r\n" in as_written else "\n"
    return text.rstrip("\r\n") + end


def _inside(text: str, suffix: str, whole: bool) -> str:
    """A file's text without the CDATA, fence and newlines around it. `whole` says that it is all of the file.

    Part of a file may itself be a fence or a CDATA section, where the whole could not.
    """
    if whole or suffix not in _MARKUP:
        text = _without_cdata(text)
    if whole or suffix not in _PROSE:
        text = _without_fence(text, suffix)
    text = re.sub(r"\A\r?\n", "", text)
    # Blanks after the last newline are the closing tag's indentation.
    head, newline, tail = text.rpartition("\n")
    if newline and not tail.strip(" \t"):
        return head.removesuffix("\r")
    return text


def _without_cdata(text: str) -> str:
    solid = text.strip()
    if not (solid.startswith("<![CDATA[") and solid.endswith("]]>")):
        return text
    sections = solid.removeprefix("<![CDATA[").removesuffix("]]>").split("]]><![CDATA[")
    if any("]]>" in section for section in sections):
        return text
    return "".join(sections)


def _without_fence(text: str, suffix: str) -> str:
    solid = text.strip()
    first = solid.partition("\n")[0]
    opener = Fence.opened_by(first)
    if not opener or not solid.endswith(f"\n{opener.mark}"):
        return text
    inner = solid[len(first) : -len(opener.mark)]
    if suffix not in _PROSE and suffix:
        return inner
    # In a document, the first and last fences may belong to two blocks.
    labels = ("text", "txt", "plaintext") if suffix == "txt" else ("markdown", "md", suffix)
    label_fits = not suffix or opener.info.lower() in labels
    if label_fits and _holds_whole_blocks(inner, opener):
        return inner
    return text


def _holds_whole_blocks(text: str, outer: Fence) -> bool:
    """Whether the fences in `text` that could close `outer` come in pairs, a labelled one and then a bare one."""
    fences = filter(None, map(Fence.opened_by, text.split("\n")))
    labels = [fence.info for fence in fences if not fence.indent and fence.mark.startswith(outer.mark)]
    opening, closing = labels[::2], labels[1::2]
    return len(opening) == len(closing) and all(opening) and not any(closing)


def _is_escaped(text: str, path: str) -> bool:
    """Whether the model has escaped `text` as XML, writing `a &lt; b` for `a < b`.

    It has if no raw `<` or `&` is left, and the text parses only without its entities. Text in a language that treadle
    cannot parse is left as it is.
    """
    if not _ENTITY.search(text):
        return False
    if _UNESCAPED.search(re.sub(r"(?m)^<{3,9} ?SEARCH", "", text)):
        return False
    suffix = _suffix(path)
    if suffix in _MARKUP and re.match(r"\s*&lt;[!?\w]", text) and re.search(r"&lt;/|/&gt;|&lt;\?", text):
        return text.rstrip().endswith((">", "&gt;")) or suffix == "php"
    parses_as_written = syntax_error(path, text) is None
    parses_unescaped = syntax_error(path, _unescaped(text)) is None
    if parses_as_written != parses_unescaped:
        return parses_unescaped
    return _has_entity_in_code(text, path)


def _has_entity_in_code(text: str, path: str) -> bool:
    """Whether the grammar reads an entity's `&` as an operator, and not as part of a string, a pattern or a comment.

    Part of a file may parse in neither form. And `x = a &lt; b` parses in both, as `x = a & lt` followed by `b`.
    """
    language = language_of(path)
    if language is None:
        return False
    code = language.missing_opening(text) + text
    root = parse(path, code)
    if root is None:
        return False
    for entity in re.finditer(_ENTITY.pattern.encode(), code.encode(errors="replace")):
        token = root.descendant_for_byte_range(entity.start(), entity.start() + 1)
        if token and (token.is_error or not token.is_named):
            return True
    return False


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
