"""Noticing a comment such as "rest of the code unchanged" where code should be.

A model that rewrites a file may skip lines and leave such a placeholder. Applied as it is, that would delete the
skipped code. Real comments use the same words, so the evidence is weighed: some phrases always count, some only beside
an ellipsis, and some only where the code at that place has shrunk. The phrases cover English and several other
languages.
"""

import re
from collections.abc import Iterator

from treadle.changes.edit import FileEdit
from treadle.code.languages import is_stub, language_of

_LONGEST = 160
_COMMENT = re.compile(
    r"""(?:\{\s*/\*+|/\*+|//+|\#+|<!--|<%\#|--(?=\s)|;+|%+|\(\*|\*|REM\b|\"{3}|'{3}|'(?=\s))(?P<words>.*?)"""
    r"""(?:\*+/\s*\}?|-->|%>|\*\)|\"{3}|'{3})?"""
)
_REMARK = re.compile(r"#(?![a-z])|//|/\*|<!--")
_STUB = re.compile(r"\bProtocol\b|abstractmethod|overload")
_AFTER_CODE = re.compile(r"(?:pass|\.\.\.|…|.*\{)\s*((?:#|//|/\*).*?)\s*\}?[;,]?")
_DOTS = re.compile(r"^[\[(<\s]*(?:\.{3}|…)|(?:\.{3}|…)[\])>\s]*$")
_SPACED_DOTS = re.compile(r"[\[(]?(?:\.{3}|…)\s")
_PUNCTUATION = re.compile(r"[.…\[\]()<>:,;!*=_。，（）—-]")

_CODE = (
    r"(?:code|file|functions?|methods?|class(?:es)?|implementations?|logic|imports?|contents?|lines|body|script|module"
    r"|styles?|rules|tests?|cases|routes|handlers|fields|props|properties|config(?:uration)?|settings|sections?|html|css"
    r"|markup|components?|definitions|helpers|entries|items|options|dependencies|document|page|program|parts?|stuff|text)"
)
_OTHER = r"(?:rest|remainder|remaining|existing|previous|original|other|unchanged|same|prior|old)"
_THE_OTHER = rf"(?:(?:all|the|your|keep|insert|include) )*{_OTHER}(?: of)?(?: (?:the|your|this))?(?: [\w()-]+){{0,3}}?"
_SAME = (
    r"(?:(?:is|are|remains?|stays?|left|kept|exactly|all) )*(?:unchanged|unmodified|untouched|omitted|elided|truncated"
    r"|(?:the )?same(?: as (?:before|above|the original|original))?|as (?:before|is|it (?:is|was)|they (?:are|were))"
    r"|(?:go(?:es)? )?here|continues?|follows?|not shown)(?: (?:here|below|above|for brevity))?"
)
# The whole comment says that something was left out, and nothing else.
_ELISION = re.compile(
    rf"{_THE_OTHER} {_CODE}(?: and \w+)? {_SAME}"
    rf"|(?:the )?(?:rest|remainder) of (?:the |your |this )?(?:\w+ )?{_CODE}"
    rf"|(?:(?:keep|your|the) )*(?:existing|remaining|unchanged|previous|original) (?:code|implementation|contents?)"
    rf"|keep {_THE_OTHER}(?: {_CODE})? {_SAME}|keep (?:the |all )?(?:existing|rest of the) (?:\w+ )?{_CODE}"
    rf"|(?:(?:the )?rest|everything (?:else|below|above)|all else|(?:the )?others|{_CODE}(?: below| above)?) {_SAME}"
    r"|unchanged|same as before|no (?:other |further )?changes?(?: (?:here|below|above|needed))*|snip"
    r"|.*\b(?:omitted|truncated|removed|skipped|elided|not shown) for (?:brevity|space)"
)
_FOREIGN_OTHER = (
    r"其余|其他|其它|剩余|剩下|原有|现有|其餘|以下|以上|残り|既存|以降|他の|나머지|기존|\brest[eo]?\b|restante"
    r"|restlich|übrig|bestehend"
    r"|existente|existant|dem[aá]s|остальн|существующ"
)
_FOREIGN_CODE = (
    r"代码|代碼|函数|方法|内容|部分|コード|関数|코드|c[oó]digo|\bcodes?\b|codice|archivo|arquivo|fichier|datei|код"
)
_FOREIGN_SAME = (
    r"不变|不變|省略|同上|原样|変更なし|そのまま|同じ|동일|생략|그대로|sin cambios|\bigual|inalterad"
    r"|sem altera|inchang|unverändert"
    r"|wie (?:zuvor|bisher|vorher)|invariat|без изменений|не измен"
)
_FOREIGN_ELISION = re.compile(
    rf"(?:{_FOREIGN_OTHER}).{{0,20}}(?:{_FOREIGN_CODE}).{{0,20}}(?:{_FOREIGN_SAME})"
    rf"|(?:{_FOREIGN_OTHER}|{_FOREIGN_CODE})\W?(?:保持|[はも]|는|bleibt |reste |queda )?(?:{_FOREIGN_SAME})"
    rf"|省略.{{0,6}}(?:{_FOREIGN_CODE})|^(?:此处|以下|中)?(?:省略|略)$"
    rf"|^(?:{_FOREIGN_OTHER})\w{{0,2}} ?(?:d\w+ )?(?:{_FOREIGN_CODE})$"
)
# These could describe what code does, so they count only where the code at that place has shrunk.
_LIKELY_ELISION = re.compile(
    r"(?:the )?(?:rest of|remaining|other) (?:\w+ ){1,3}(?:(?:remains?|stays?) )?(?:unchanged|the same|as before)"
    r"|(?:\w+ ){1,6}(?:method|function|class|handler)s? "
    r"(?:(?:is|are|remains?|stays?) )?(?:unchanged|the same|as before)"
)
_NAMED_ELISION = re.compile(r"(?:\w+\(\),? (?:and )?)+(?:(?:is|are|remains?|stays?) )?(?:unchanged|as before)\W*")
# After an ellipsis, one such word is enough.
_HINT = re.compile(
    rf"\b(?:{_OTHER}|omitted|truncated|snip|etc|and so on|as before|more {_CODE})\b|{_FOREIGN_OTHER}|{_FOREIGN_SAME}"
)
# Real comments trail off too, so before an ellipsis it takes more.
_TRAILING_HINT = re.compile(rf"{_THE_OTHER} {_CODE}$|(?:the )?rest\b|unchanged|same as|{_FOREIGN_OTHER}")


def placeholder(edit: FileEdit) -> str | None:
    """A new line that stands in for lines that the edit drops."""
    old = {line.strip() for line in edit.old_lines}
    new = {line.strip() for line in edit.new_lines}
    # Most edits have no such line anywhere, which is quick to see.
    if not any(map(stands_in, new - old)):
        return None
    language = language_of(edit.path)
    has_dots_for_bodies = language is not None and language.dots_as_body and is_stub(edit.path)
    if has_dots_for_bodies or any(_STUB.search(line) for line in new - old):
        old.add("...")  # In a stub, that is a function's whole body.
    for line, shrinks in _added_lines(edit, new):
        if line not in old and _is_placeholder(line, shrinks):
            return line
    return None


def stands_in(line: str) -> bool:
    """Whether a line that is known to be new says that lines were skipped."""
    return _is_placeholder(line, shrinks=True)


def _added_lines(edit: FileEdit, new: set[str]) -> Iterator[tuple[str, bool]]:
    """The lines that are added where code is dropped, each with whether the code in its own hunk has shrunk."""
    added = []
    dropped = []
    for hunk in edit.hunks:
        added.append([line.strip() for line in edit.new_lines[hunk.new_start : hunk.new_end]])
        dropped.append(_code_lines(edit.old_lines[hunk.old_start : hunk.old_end]))
    # Blank lines that happen to agree can part a placeholder from what it replaces, so the whole edit counts too.
    edit_shrinks = sum(map(len, dropped)) > sum(len(_code_lines(lines)) for lines in added)
    for lines, gone in zip(added, dropped, strict=True):
        loses_code = any(line not in new for line in gone)
        if loses_code or edit_shrinks:
            hunk_shrinks = len(gone) > len(_code_lines(lines))
            for line in lines:
                yield line, hunk_shrinks


def _code_lines(lines: list[str]) -> list[str]:
    """The lines that are neither blank nor comments, stripped."""
    return [line for line in map(str.strip, lines) if line and not _REMARK.match(line)]


def _is_placeholder(line: str, shrinks: bool) -> bool:
    """`shrinks` says that there is less code at the line's place than before."""
    if len(line) > _LONGEST:
        return False
    comment = _comment_in(line)
    text = line if comment is None else comment
    text = text.strip().lower()
    if comment is None and not text.startswith(("[", "(", "<", ".", "…")):
        return False
    words = " ".join(_PUNCTUATION.sub(" ", text).split())
    if not words:
        return shrinks and text.strip("[]() ") in ("...", "…")
    if comment is not None:
        return _comment_elides(text, words, shrinks)
    # Outside a comment, `...rest` and `[...existing]` are code.
    if _SPACED_DOTS.match(text) and " " in words:
        return bool(_HINT.search(words))
    return " " in text and _always_elides(words)


def _comment_in(line: str) -> str | None:
    """The text of the comment that is the whole line, or that follows only `pass`, `...` or an opening brace."""
    if after_code := _AFTER_CODE.fullmatch(line):
        line = after_code[1]
    comment = _COMMENT.fullmatch(line)
    return comment["words"] if comment else None


def _always_elides(words: str) -> bool:
    return bool(_ELISION.fullmatch(words) or _FOREIGN_ELISION.search(words))


def _comment_elides(text: str, words: str, shrinks: bool) -> bool:
    """Whether a comment says that code was left out. `words` is its `text` without punctuation."""
    if _always_elides(words):
        return True
    if shrinks and (_LIKELY_ELISION.fullmatch(words) or _NAMED_ELISION.fullmatch(text)):
        return True
    if not _DOTS.search(text):
        return False
    trails_off = text[0].isalnum()
    if trails_off:
        return bool(_TRAILING_HINT.match(words))
    return bool(_HINT.search(words))
