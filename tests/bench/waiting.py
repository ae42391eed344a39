"""How long the user waits for a real model, from Enter to the first token."""

import json
import time
from pathlib import Path

from tests.bench.figures import table
from tests.bench.programs import scratch_desk
from tests.bench.tap import PATIENCE, WINDOW, chill, tapped

MEASURES = ("first-token",)
SOURCE = (Path(__file__).parents[1] / "cases" / "orders.py.txt").read_text()
KEYS_A_SECOND = 200 / 60
"""Forty words a minute."""
SENTENCE = "read_orders should report an order as too long only when it has more than 500 lines"


def measure(figures, host, model):
    for run in range(figures.runs):
        for warm in (False, True):
            with figures.attempt(f"first token, warm = {warm}, run {run + 1}"):
                chill(host, model)
                figures.add("first token", **{"warmed" if warm else "unwarmed": _first_token(host, model, warm)})


def _first_token(host, model, warm):
    """Of the code, so the time for the multiple choice before it is included."""
    with scratch_desk() as desk, tapped(host) as tap:
        (desk.project / "orders.py").write_text(SOURCE)
        (desk.home / "config.toml").write_text(f"warm = {json.dumps(warm)}\nnum_ctx = {WINDOW}\n")
        with desk.launch("treadle", tap.url, model, "--protocol", "plain") as terminal:
            terminal.first_key()
            if warm:
                _first(terminal, tap, lambda exchange: exchange.is_warming)
            for key in SENTENCE:
                terminal.type(key)
                if warm:
                    time.sleep(1 / KEYS_A_SECOND)
            terminal.wait(SENTENCE)
            entered = terminal.press("Enter")
            return _first(terminal, tap, lambda exchange: not exchange.is_warming and not exchange.is_choice) - entered


def _first(terminal, tap, wanted):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if moment := next((each.first_token for each in tap.exchanges if wanted(each)), 0):
            return moment
        time.sleep(0.2)
    raise terminal.stuck("The model did not answer")


def report(figures):
    warmed, unwarmed = (figures.median(state, "first token") for state in ("warmed", "unwarmed"))
    if not (warmed and unwarmed):
        return ""
    row = ["a function of 40 lines", f"{unwarmed:.1f}", f"{warmed:.1f}", f"{warmed / unwarmed:.2f}×"]
    return table(["Enter to first token, s", "unwarmed", "warmed", "ratio"], [row])
