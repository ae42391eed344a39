"""Putting a mask in the place of each secret in a text, and the secret back in the place of its mask.

A secret is a token of a well-known shape, or a value from one of the project's secret files. Its mask, such as
`[secret-1a2b]`, is made from the value alone, so the same text always reads the same and the server's cache holds. No
mask spans a line end, so line numbers hold too. The model server's own key becomes `[key]`, whatever the user permits.

The model copies masks into its edits. A mask turns into the secret again only in a file that holds that secret already.
Anywhere else it is refused, so that neither a mask nor the secret behind it is written where it does not belong.
"""

import hashlib
import re
from collections.abc import Iterable

from treadle.errors import Refusal
from treadle.printable import without_key
from treadle.token_shapes import token_spans
from treadle.workspace.known_secrets import KnownSecrets

_SECRET_MASK = r"\[secret-[0-9a-f]{4}\]"
# `[key]` is also ordinary code, so it counts as a mask only where a value would stand.
_KEY_MASK = r"""\[(?:(?<=["']\[)(?=key\]["'])|(?<=[A-Z_]=\[)|(?<=Bearer \[)|(?<=[Kk]ey: \[))key\]"""


class Masks:
    def __init__(self, key: str = "") -> None:
        self.known = KnownSecrets()
        self._key = key
        self._given: set[str] = set()
        self._mask = re.compile(_SECRET_MASK)
        if without_key(key, key) != key:
            self._mask = re.compile(f"{_SECRET_MASK}|{_KEY_MASK}")

    def masked(self, text: str) -> str:
        text = without_key(text, self._key)
        pieces = []
        done = 0
        for start, end in _joined(self._spans(text)):
            if text[start:end] not in self._given:
                pieces += [text[done:start], _mask_for(text[start:end])]
                done = end
        return "".join([*pieces, text[done:]])

    def secrets_in(self, text: str) -> set[str]:
        spans = self._spans(text)
        return {text[start:end] for start, end in [*spans, *_joined(spans)]}

    def give(self, secrets: Iterable[str]) -> None:
        """Leave these as they are from now on, since the user lets the model have them."""
        self._given.update(secrets)

    def take_back_given(self) -> None:
        self._given.clear()

    def restored(self, text: str, original: str) -> str:
        """`text`, which is to be written to a file that holds `original`, with that file's secrets for their masks."""
        masks = self._masks_in(text, but_not_in=original)
        if not masks:
            return text
        behind: dict[str, list[str]] = {}
        for secret in self.secrets_in(original) - {self._key}:
            behind.setdefault(_mask_for(secret), []).append(secret)
        if self._key in original:
            behind["[key]"] = [self._key]
        secrets = {}
        for mask in masks:
            if len(behind.get(mask, ())) != 1:
                raise _refusal(mask)
            secrets[mask] = behind[mask][0]
        return self._mask.sub(lambda mask: secrets.get(mask[0], mask[0]), text)

    def refuse_masks(self, text: str, but_not_in: str = "") -> None:
        """Raises `Refusal` if `text` holds a mask."""
        if masks := self._masks_in(text, but_not_in):
            raise _refusal(masks[0])

    def _masks_in(self, text: str, but_not_in: str) -> list[str]:
        masks = set(self._mask.findall(text))
        if masks:
            masks -= set(self._mask.findall(but_not_in))
        return sorted(masks)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return sorted([*token_spans(text), *self.known.spans(text)])


def _mask_for(secret: str) -> str:
    """Its four digits tell secrets apart, and are too few to find one by."""
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return f"[secret-{digest[:4]}]"


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorted spans, with those that overlap made into one."""
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _refusal(mask: str) -> Refusal:
    return Refusal(
        f"{mask} only stands for a secret that is kept from you, so it cannot be used here. "
        "Take the secret from its file or variable when the code runs, or ask the user to put it in."
    )
