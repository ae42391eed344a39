"""The results so far, one JSON object to a line, so that a run that was stopped can go on."""

import json
from dataclasses import asdict

from tests.bench.scores.runs import CannotMeasure, Result

# The digest tells apart two states of a tree that has uncommitted changes.
KEY = ("commit", "digest", "model", "set", "case")


class Results:
    def __init__(self, path, subject, model):
        self.path = path
        self.subject = subject
        self.model = model
        self._known = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if line.strip():
                self._read(number, line)

    def _read(self, number, line):
        try:
            record = json.loads(line)
            key = tuple(record[name] for name in KEY)
            self._known[key] = Result(record["fault"], record["seconds"])
        except (ValueError, KeyError, TypeError):
            raise CannotMeasure(f"Line {number} of {self.path} is no result. Delete that line.") from None

    def find(self, case_set, case):
        return self._known.get(self._key(case_set, case))

    def add(self, case_set, case, result):
        key = self._key(case_set, case)
        self._known[key] = result
        record = dict(zip(KEY, key, strict=True)) | asdict(result)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def _key(self, case_set, case):
        model = ""
        if case_set.needs_model:
            model = self.model
        return self.subject.commit, self.subject.digest, model, case_set.name, case["id"]
