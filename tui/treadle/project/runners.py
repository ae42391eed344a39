"""Telling whether a command only runs tests. Such a command may be run for what it shows, and any other may not."""

import re

from treadle.code.places import is_test

_ARGUMENTS = r"(?: [^;&|<>$`\n]*)?"
_LAUNCHER = r"(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm) exec|npx|bunx|yarn"
_BEFORE = rf"(?:cd [\w./-]+ && )?(?:\w+=[\w./:-]* )*(?:(?:{_LAUNCHER}) )?"
_AFTER = r"(?: 2>&1)?(?: ?\| ?(?:head|tail)(?: -?\w+)*)?"
_FOLDER = r"(?:[\w./-]*/)?"
_RUNNER = re.compile(
    rf"{_BEFORE}{_FOLDER}(?:(?:python[\d.]*(?: -\w+)* -m )?(?:pytest|unittest)|node --test"
    r"|jest|vitest|mocha|rspec|phpunit|python[\d.]* manage\.py test|(?:npm|yarn|pnpm|bun) run test:(?:ci|run|once|unit)"
    rf"|(?:npm|npm run|yarn|pnpm|bun|bun run|deno|cargo|go|make|rake|mvnw?|ng|gradlew?|dotnet) test)"
    rf"{_ARGUMENTS}{_AFTER}"
)
_SCRIPT = re.compile(rf"{_BEFORE}{_FOLDER}(?:python[\d.]*|node|ruby)(?: -\w+)* ([\w./-]+){_ARGUMENTS}{_AFTER}")


def only_runs_tests(command: str) -> bool:
    """True of `pytest -q tests/test_a.py 2>&1 | tail -20` and of `node a.test.js`, but not of `make test; ls`."""
    if _RUNNER.fullmatch(command):
        return True
    script = _SCRIPT.fullmatch(command)
    return script is not None and is_test(script[1])
