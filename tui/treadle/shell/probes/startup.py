"""Becomes `sitecustomize.py`, which each Python of a trial imports as it starts. Any version must parse it."""

import os
import sys

if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("treadle_probe").start()

# The project's Python may have a module of this name itself, which must still run.
sys.path.remove(os.path.dirname(__file__))  # noqa: PTH120
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this
