"""Measures the installed treadle in tmux against a scripted server, beside a bare Textual app and, if asked, its peers.

The tables go to standard output as Markdown, and progress to standard error.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.bench import day, index, installs, recording, sandbox, side_by_side, sizes, waiting
from tests.bench.figures import Figures
from tests.bench.isolation import http_url, isolate
from tests.bench.programs import PEERS, PROGRAMS
from tests.bench.tap import ask
from tests.bench.terminal import COLUMNS, ROWS, Stuck
from treadle.cli.options import at_least

MEASURES = (*side_by_side.MEASURES, *sizes.MEASURES, "index", "recording", "sandbox", "day", *waiting.MEASURES)


def names_among(known):
    def names(text):
        chosen = [name.strip().lower() for name in text.split(",") if name.strip()]
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"no such name: {', '.join(unknown)}. Choose from {', '.join(known)}")
        return chosen

    return names


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    add, known = parser.add_argument, (*MEASURES, *PROGRAMS)
    add("--peers", action="store_true", help="install pi, mistral-vibe and aider, and run with loopback only")
    add("--runs", metavar="N", type=at_least(1), default=5, help="take medians of this many (default: 5)")
    add("--thorough", action="store_true", help="give the peers' slow steps and the largest inputs all the runs")
    add("--only", metavar="NAME,…", type=names_among(known), default=[], help=", ".join(known))
    add("--tokens", action="store_true", help="fetch SmolLM2's tokenizer, which later runs then use unasked")
    add("--host", metavar="URL", type=http_url, help="a real Ollama, for first-token")
    add("--model", metavar="NAME", help="its model")
    options = parser.parse_args()
    wants_model = options.host or options.model or set(options.only) & set(waiting.MEASURES)
    if wants_model and not (options.host and options.model):
        parser.error("first-token needs both --host and --model")
    offered = [name for name in PROGRAMS if options.peers or name not in PEERS]
    options.programs = [name for name in PROGRAMS if name in options.only] or offered
    options.measures = {name for name in MEASURES if name in options.only} or set(MEASURES)
    if "treadle" not in options.programs:
        options.measures &= set(side_by_side.MEASURES)
    return options


def conditions(peers, server):
    versions = [f"{name} {version(name)}" for name in ("treadle", "textual")]
    versions += [f"Python {platform.python_version()}", _output("tmux", "-V")]
    versions += [f"{peer} {installs.version(peer)}" for peer in peers]
    versions += [f"Node {_output('node', '--version')}"] if "pi" in peers else []
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"Versions: {', '.join(versions + server)}.\n"
        f"Hardware: {named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()} {platform.release()}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main():
    options = parse()
    installs.require("tmux", "git")
    if options.tokens:
        installs.install_tokenizer()
    peers = [name for name in options.programs if name in PEERS]
    for peer in peers:
        installs.install(peer)
    host = isolate(options.host) if peers else options.host
    real = host and options.measures & set(waiting.MEASURES)
    if real:
        ask(host, "/api/show", model=options.model)
    server = [f"{options.model} on Ollama {ask(host, '/api/version')['version']}"] if real else []
    footer, began, figures = conditions(peers, server), time.monotonic(), Figures(options.runs)

    if shared := options.measures & set(side_by_side.MEASURES):
        side_by_side.measure(figures, options.programs, shared, options.thorough)
    sizes.measure(figures, options.measures, options.thorough)
    if "index" in options.measures:
        index.measure(figures)
    if real:
        waiting.measure(figures, host, options.model)

    tables = [side_by_side.report(figures, options.programs), sizes.report(figures), index.report(figures)]
    tables += [recording.report(options.runs)] if "recording" in options.measures else []
    tables += [sandbox.report()] if "sandbox" in options.measures else []
    tables += [day.report()] if "day" in options.measures else []
    tables.append(waiting.report(figures))
    method = (
        f'`make bench ARGS="{shlex.join(sys.argv[1:])}"` took {time.monotonic() - began:.0f} s, in tmux at '
        f"{COLUMNS}×{ROWS}. Medians of {options.runs}, unless a cell gives its own n."
    )
    failed = [f"Did not finish: {'; '.join(figures.failures)}."] if figures.failures else []
    print(*filter(None, tables), f"{method}\n{footer}", *failed, sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Stuck as stuck:
        sys.exit(str(stuck))
    except KeyboardInterrupt:
        sys.exit(130)
