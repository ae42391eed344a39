"""The keys that can be rebound, gathered from the bindings themselves."""

from collections.abc import Mapping
from itertools import chain

from textual.binding import Binding, BindingType
from textual.keys import Keys

from treadle.errors import TreadleError

_MODIFIERS = {"ctrl", "alt", "shift", "super", "meta"}
_SPELLINGS = {
    "control": "ctrl",
    "esc": "escape",
    "return": "enter",
    "pgup": "pageup",
    "pgdn": "pagedown",
    "del": "delete",
}
_ESSENTIAL = {"approve", "reject", "send", "stop", "quit"}
NO_KEY = "none"
ANYWHERE = "Anywhere"
_NAMED = {key.value for key in Keys} | {"space", "comma", "plus", "minus"}


def named(bindings: list[BindingType]) -> list[Binding]:
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.id]


def keymap(wanted: Mapping[str, str], known: Mapping[str, list[Binding]]) -> dict[str, str]:
    """The `[keys]` table, checked and in Textual's spelling. `known` has the bindings of each part of the screen.

    An action gives up its usual key if the user has chosen that key for another, unless treadle cannot do without it.
    """
    chosen = _chosen_keys(wanted, known)
    result = dict(chosen)
    for bindings in known.values():
        taken: set[str] = set()
        for rival in (*bindings, *known.get(ANYWHERE, ())):
            if rival.id in chosen:
                taken.update(chosen[rival.id].split(","))
        for binding in bindings:
            action = binding.id or ""
            usual = binding.key.split(",")
            if action not in chosen and action not in _ESSENTIAL and taken.intersection(usual):
                result[action] = ",".join(key for key in usual if key not in taken) or NO_KEY
        _refuse_shared_keys(bindings, result)
    return result


def _chosen_keys(wanted: Mapping[str, str], known: Mapping[str, list[Binding]]) -> dict[str, str]:
    actions = [binding.id or "" for binding in chain(*known.values())]
    chosen = {}
    for name, keys in wanted.items():
        action = name.strip().lower().replace("-", "_")
        if action not in actions:
            raise TreadleError(f"config.toml: [keys] has no action {name!r}. The actions are: {', '.join(actions)}.")
        chosen[action] = ",".join(_key(key, name) for key in keys.split(","))
    return chosen


def _refuse_shared_keys(bindings: list[Binding], rebound: Mapping[str, str]) -> None:
    owners: dict[str, str] = {}
    for binding in bindings:
        action = binding.id or ""
        for key in rebound.get(action, binding.key).split(","):
            owner = owners.setdefault(key, action)
            if owner != action and key != NO_KEY:
                raise TreadleError(f"config.toml: [keys] gives {key} to both {owner} and {action}. Move one.")


def _key(spelling: str, action: str) -> str:
    """A key in Textual's spelling: `Control-PgUp` gives `ctrl+pageup`."""
    text = "".join(spelling.split())
    if len(text) == 1:
        return text
    *modifiers, key = (_SPELLINGS.get(part, part) for part in text.lower().replace("-", "+").split("+"))
    if not (set(modifiers) <= _MODIFIERS and (len(key) == 1 or key in _NAMED)):
        raise TreadleError(
            f'config.toml: {spelling!r} is not a key, for {action} in [keys]. Write it like "ctrl+g" or "f2".'
        )
    return "+".join([*sorted(modifiers), key])
