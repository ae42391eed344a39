"""What is known about where an answer is meant to go, and the questions that remain.

Code alone cannot tell `Dog.speak` from `Cat.speak`, or a new row from a changed one. The merge looks to its `Target`
first. Where that does not decide, it notes a question and goes on with the first option. The caller puts the question
to the model, and merges again with the answer.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MAX_OPTIONS = 8
_LABEL_CHARACTERS = 60

Question = tuple[str, ...]
"""The options of a multiple choice, the likeliest first."""


@dataclass(frozen=True, slots=True)
class Target:
    chosen: frozenset[str] = frozenset()
    """The qualified names of the definitions that were chosen for the model to see."""
    words: frozenset[str] = frozenset()
    """The words of the request, among which are the classes, sections and keys that it names."""

    def names(self, name: str) -> bool:
        """Whether the request has the last part of this qualified name, as "set the web port" has `services.web`."""
        return name.rpartition(".")[2].casefold() in self.words

    def quotes(self, old: str, new: str) -> bool:
        """Whether the request has a word that would go if `new` replaced `old`, as "use .venv for .env" has."""
        lost = [word for word in words_in(old) - words_in(new) if len(word) > 1]
        # Chinese and Japanese put no spaces between words.
        unspaced = " ".join(word for word in self.words if not word.isascii())
        return any(word in self.words or word in unspaced for word in lost)

    def most_named(self, names: Sequence[str]) -> list[str]:
        """Those of the qualified names of which the request has the most parts."""
        counts = {name: len(self.words.intersection(name.casefold().split("."))) for name in names}
        most = max(counts.values(), default=0)
        return [name for name in counts if counts[name] == most]


@dataclass
class Choices:
    """The choices that one merge has to make."""

    target: Target
    answers: Mapping[Question, str]
    unanswered: list[Question] = field(default_factory=list)

    def pick(self, options: Sequence[str]) -> int:
        """The index of the option that the model chose, or 0 until it has been asked."""
        question = tuple(_distinct(options[:MAX_OPTIONS]))
        if question in self.answers:
            return question.index(self.answers[question])
        if len(question) > 1 and question not in self.unanswered:
            self.unanswered.append(question)
        return 0

    def replace_or_add(self, replacements: Sequence[str], addition: str, add_first: bool) -> int | None:
        """The index of the replacement that is meant, or None for the addition."""
        replacements = replacements[: MAX_OPTIONS - 1]
        outcomes: list[int | None] = list(range(len(replacements)))
        options = list(replacements)
        position = 0 if add_first else 1
        outcomes.insert(position, None)
        options.insert(position, addition)
        return outcomes[self.pick(options)]

    def entry_to_replace(self, entries: Sequence[str], add_first: bool) -> int | None:
        """Which of these rows, items or sections a new one takes the place of. None if it is added to them."""
        labels = [label(entry) for entry in entries]
        replacements = [f"replace {each}" for each in labels]
        return self.replace_or_add(replacements, f"add another, keep {labels[0]}", add_first)


def words_in(text: str) -> frozenset[str]:
    """The words of a text in lower case. A hyphen joins, so `dev-dependencies` is one word."""
    return frozenset(re.findall(r"[\w$]+(?:-[\w$]+)*", text.casefold()))


def label(text: str) -> str:
    """Some code on one short line, to stand in an option. Options are quoted, so it has no double quotes."""
    return " ".join(text.replace('"', "").split())[:_LABEL_CHARACTERS].rstrip()


def _distinct(options: Sequence[str]) -> list[str]:
    """The options, with a number after each that reads like an earlier one."""
    distinct = []
    for index, option in enumerate(options):
        earlier = options[:index].count(option)
        distinct.append(f"{option} ({earlier + 1})" if earlier else option)
    return distinct
