"""The section of a data file that an answer's keys belong to, when the answer does not say.

An answer to "set the web port to 81" may be just `port: 81`. Its home is the section that has its keys, and of several
such the one that the request names. If that leaves more than one, or names a section without them, the model is asked.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from treadle.code.definition import qualified
from treadle.guided.merge.target import Choices, Target, label, words_in

TOP = ""
"""The name of the section that is the file itself."""


def choose_home(
    sections: Mapping[str, Collection[str]], keys: Sequence[str], answer: str, target: Target, choices: Choices
) -> str:
    """The section for the answer's outermost `keys`. `sections` has the keys of each, by its qualified name."""
    # A section that the answer spells out is among its keys or values, and so is not the one around them.
    target = replace(target, words=target.words - words_in(answer))
    named = target.most_named([name for name in sections if target.names(name)])
    overlaps = {name: len(set(keys).intersection(sections[name])) for name in sections}
    most = max(overlaps.values())
    if most == 0:
        homes = named or _chosen(list(sections), keys[0], target) or list(sections)
        return homes[choices.pick([_addition(keys[0], home) for home in homes])]
    having = [name for name in sections if overlaps[name] == most]
    homes = target.most_named(having)
    if TOP in homes:
        homes = [TOP]
    homes = _chosen(homes, keys[0], target) or homes
    lacking = [name for name in named if not overlaps[name] and not _holds_any(name, homes)]
    is_copy_of_file = homes == [TOP] and most == len(sections[TOP]) > 1
    if is_copy_of_file:
        return TOP
    additions = {home: _addition(keys[0], home) for home in lacking}
    replacements = {home: f"replace {label(qualified(home, keys[0]))}" for home in homes}
    # Several keys in common show more than a word of the request does.
    options = replacements | additions if most > 1 else additions | replacements
    return list(options)[choices.pick(list(options.values()))]


def _chosen(homes: list[str], key: str, target: Target) -> list[str]:
    """The homes that were chosen for the model to see, or whose key was."""
    return [home for home in homes if home in target.chosen or qualified(home, key) in target.chosen]


def _holds_any(section: str, others: list[str]) -> bool:
    return any(other.startswith(f"{section}.") for other in others)


def _addition(key: str, home: str) -> str:
    return f"add {label(key)} to {label(home) or 'top level'}"
