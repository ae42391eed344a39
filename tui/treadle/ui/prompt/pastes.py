"""Long pastes, each folded to a label in the prompt."""

import re

_MOST_LINES = 6
_MOST_CHARACTERS = 1000
_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Pastes:
    """The long pastes of this run, by the label that stands for each in the prompt."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        label = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def unfold(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def refold(self, text: str) -> str:
        """A prompt that comes back to the box, with its pastes folded again."""
        for label, paste in self._texts.items():
            if paste in text:
                text = text.replace(paste, label)
            elif paste.strip():
                # A paste at either end of a prompt lost its outer white space when that was sent.
                text = text.replace(paste.strip(), label)
        return text

    def label_ending(self, text: str) -> str:
        """The label that `text` ends with, if any."""
        return next((label for label in self._texts if text.endswith(label)), "")
