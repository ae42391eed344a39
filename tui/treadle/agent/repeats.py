"""Noticing a model that goes round in circles."""

import json
import re
from collections import Counter

from treadle.messages import ToolCall
from treadle.tools.base import Result, own_arguments

WARN_AT, STOP_AT = 3, 5
_DURATION = re.compile(r"\d+(?:\.\d+)? ?m?s\b")


class Repeats:
    """A call repeats only if its result does too, since a new result shows that something has changed."""

    def __init__(self) -> None:
        self.looping = False
        self._times: Counter[int] = Counter()

    def clear(self) -> None:
        self._times.clear()

    def warning(self, call: ToolCall, result: Result) -> str:
        key = hash(json.dumps([call.name, own_arguments(call), _DURATION.sub("", result.text)], sort_keys=True))
        self._times[key] += 1
        if (times := self._times[key]) < WARN_AT:
            return ""
        self.looping |= times >= STOP_AT
        return f"\nWarning: you have made this same call {times} times with nothing changed. Do something else."
