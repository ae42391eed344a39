"""All that a guided model is told. Small models follow the end of a message best, so each question stands there."""

from collections.abc import Sequence

from treadle.code.languages import language_of, suffix
from treadle.guided.merge.excerpt import LONG_LINES, FileExcerpt, leaves
from treadle.messages import Message, Request
from treadle.quoting import fenced

# The kinds are explained here and not in the question, since the server keeps this text from one prompt to the next.
INSTRUCTIONS = """You are a coding assistant. Be brief.

Each request is of one kind: "question" (the user only wants to know something), "change" (an order, a wish, a new \
value or a bug report) or "create" (a new file).
how are rows sorted Kind: "question"
Can you sort the rows by date? Kind: "change"
Is it safe to call load twice? Kind: "question"
limit 50 Kind: "change"
Describe the parser. Kind: "question"
The header shows the wrong year. Kind: "change"
Would it be faster if I used a set? Kind: "question"
Write a script that prints the time. Kind: "create"
Get rid of notes.txt Kind: "delete"
Rename a.py to b.py Kind: "move"
The tests fail, make them pass. Kind: "repair\""""
# A small model tells these two apart best when asked for them alone, but it then hardly ever picks another kind.
QUESTION_OR_CHANGE = 'Is that a question about the code as it is ("question") or a request to edit it ("change")? Kind:'
KIND = "Kind:"
KIND_WITH_REMOTES = 'If this is about the machine {names}, its kind is "remote". Kind:'
# For a prompt that quotes tests. Asked the question above, a small model takes "find the bug" for a question.
EXPLANATION_OR_EDIT = 'Does that ask for an explanation ("question") or for an edit ("change")? Kind:'
# The options of the second questions about a repair.
FIX_TESTS = "fix the failing tests"
OTHER_EDIT = "edit the code for another purpose"
EXPLAIN_FAILURE = "explain why they fail"
MAKE_PASS = "make failing tests pass"
EDIT = "edit the code"
EXPLAIN = "explain something"
PLAN = "Do not write the code yet: describe the steps."
ANSWER = "Answer in words."
FILE_NAME = "Which file should be written for this? Give its name, with the extension."
NOT_DONE = "That is not done yet. "
EXPLAIN_FIRST = "First say in one sentence which line must change, and how. "
UNNAMED = "other lines"
NONE = "none"

_TAGS = {".md": "markdown", ".txt": "text", ".yml": "yaml", "": "text"}


def tag(path: str) -> str:
    """The word after the opening fence of this file's code block."""
    language = language_of(path)
    if language:
        return language.name
    return _TAGS.get(suffix(path), suffix(path).removeprefix("."))


def code(excerpts: Sequence[FileExcerpt]) -> str:
    text = ""
    for each in excerpts:
        if each.shown:
            title = each.path if each.whole else f"Part of {each.path}"
            text += f"{title}:\n{fenced(each.text, tag(each.path))}\n\n"
    return text


def which_code(options: Sequence[tuple[str, str]], reading: bool) -> str:
    """Asks which of these definitions, each a path and a name, the model needs."""
    names: dict[str, list[str]] = {}
    for path, name in options:
        names.setdefault(path, []).append(name)
    listing = "\n".join(f"{path}: {', '.join(found)}" for path, found in names.items())
    purpose = f'must you read for that, or "{NONE}"' if reading else "must be edited for that"
    return f'The project has this code:\n{listing}\n\nWhich of it {purpose}? Answer with a list of "file: name".'


def one_of(options: Sequence[str]) -> str:
    return "Which does the request ask for: " + " or ".join(f'"{option}"' for option in options) + "?"


def write_code(excerpt: FileExcerpt, first_attempt: bool, started: bool) -> str:
    """Asks for a file's new code. An answer that is `started` for the model has the name and the fence already."""
    if not excerpt.shown and started:
        what = f"the content of {excerpt.path}"
    elif not excerpt.shown:
        what = "the file"
    elif first_attempt:
        what = _least_to_write(excerpt)
    else:
        what = "the new version"
    if started:
        return f"Write {what}."
    return f"Write {what} for {excerpt.path}, in one code block."


def _least_to_write(excerpt: FileExcerpt) -> str:
    shown = [each for each in leaves(excerpt.definitions) if excerpt.shows_head(each)]
    if any(each.end_line - each.head_line >= LONG_LINES for each in shown):
        return "only the lines that change, with one unchanged line above and below"
    functions = [each for each in shown if each.kind == "function"]
    if len(functions) > 1:
        return "only the new or changed code"
    return "the new version"


def start_of_answer(excerpt: FileExcerpt) -> str:
    """Where the server can continue an answer, this spares the model its opening words."""
    return f"{excerpt.path}:\n```{tag(excerpt.path)}\n"


def speed_probe() -> Request:
    """A few tokens that tell a model's speed. It starts as a guided request does, so nothing is read in vain."""
    messages = [Message("system", INSTRUCTIONS), Message("user", "Count to 9.")]
    return Request(messages, max_tokens=6, temperature=0, thinking=False)
