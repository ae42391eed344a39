"""The two parts of Markdown that matter in a file for agents: its front matter, and which of its text is code."""

import re
from dataclasses import dataclass

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Not a YAML parser, which would refuse the many real files that have a colon or a `*.py` without quotes.
_FIELD = re.compile(r"^([\w-]+)[ \t]*:[ \t]*(?:[>|][-+]?[ \t]*$)?(.*(?:\n+(?:[ \t]|- ).*)*)", re.MULTILINE)
_QUOTED = re.compile(r"""(["'])(.*)\1(?: #.*)?""")
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_ITEM = re.compile(r""""[^"]*"|'[^']*'|(?:\{[^{}]*\}|[^,\s])(?:\{[^{}]*\}|[^,\n])*""")
_BULLET = re.compile(r"^[ \t]*- ", re.MULTILINE)
_SPAN_OR_COMMENT = re.compile(r"(?<!`)(`+)(?!`)(?:[^\n]|\n(?!\n))+?(?<!`)\1(?!`)|<!--(?:(?!<!--).)*?-->", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Document:
    fields: dict[str, str]
    """The front matter's values as they are written, by their keys in lower case."""
    body: str

    @classmethod
    def parse(cls, text: str) -> "Document":
        front = _FRONT_MATTER.match(text)
        if not front:
            return cls({}, text)
        fields = {key.lower().replace("_", "-"): value for key, value in _FIELD.findall(front[1])}
        return cls(fields, text[front.end() :].strip())

    def text(self, key: str) -> str:
        """A field on one line, without its quotes."""
        text = " ".join(self.fields.get(key, "").split())
        quoted = _QUOTED.fullmatch(text)
        if not quoted:
            return text
        quote, inside = quoted.groups()
        if quote == "'":
            return inside.replace("''", "'")
        return inside.replace('\\"', '"')

    def items(self, key: str) -> list[str]:
        """A field that is a list, whether it is written `[a, b]`, `a, b` or with a `-` on each line."""
        text = _COMMENT.sub("", self.fields.get(key, "")).strip()
        if text.startswith("[") and text.endswith("]"):
            text = text[1:-1]
        items = [item.strip().strip("\"'") for item in _ITEM.findall(_BULLET.sub("", text))]
        return [item for item in items if item]

    def is_on(self, key: str) -> bool:
        return "".join(self.items(key)).lower() in ("true", "yes", "on", "1")


def prose_of(text: str) -> str:
    """`text` with its code and its comments blanked out. Every other character keeps its place."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    for token in MarkdownIt().disable("inline").parse(text):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            lines[start:end] = [" " * len(line) for line in lines[start:end]]
    return _SPAN_OR_COMMENT.sub(lambda code: " " * len(code[0]), "\n".join(lines))
