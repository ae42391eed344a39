"""A simulated model that knows a commit, and is right about whatever it is shown.

In a multiple choice it picks the options that name what the commit changed. Asked for code, it writes the commit's
new lines for each change whose old lines are in the request, and for no other. So its score is treadle's own: whether
the right code is found and shown, and whether a right answer is merged without harm.
"""

import json
import re
from difflib import SequenceMatcher

from tests.bench.scores.sight import around, has_text, sight_of, span_of
from tests.bench.scores.simulated import text_of

PATH = re.compile(r"[\w./-]+\.(?:py|js|ts|go|rs|rb|cs|php|cpp|h|md)\b")


class Change:
    """One definition or unnamed range of a commit. `old` and `new` are all the lines of its file."""

    def __init__(self, path, old, new, before, after, name=""):
        self.path = path
        self.old = old
        self.new = new
        self.name = name
        self.before = span_of(*before)
        self.after = span_of(*after)
        self.kept = {}  # For each new line that the commit left alone, its old number.
        self.needs = []  # Of each of these sets of old lines, one must be shown.
        old_lines = [old[number] for number in self.before]
        new_lines = [new[number] for number in self.after]
        matcher = SequenceMatcher(None, old_lines, new_lines, autojunk=False)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            old_span = self.before[old_start:old_end]
            if tag == "equal":
                self.kept.update(zip(self.after[new_start:new_end], old_span, strict=True))
            else:
                self.needs += self._needed_to_replace(old_span)

    def _needed_to_replace(self, span):
        """Each line that goes. Where lines are only added, either of their neighbours."""
        removed = [{number} for number in span if has_text(self.old[number])]
        if removed:
            return removed
        return [set(around(self.old, span, 1))]

    def rewritten(self, request):
        """The numbers of the new lines to answer with, or None if the change is out of sight.

        What is shown in part is rewritten in part.
        """
        sights = [sight_of(request, self.old, self.before, loosely) for loosely in (False, True)]
        sight = max(sights, key=lambda each: len(each.sure))
        if not all(need & sight.sure for need in self.needs):
            return None
        return {number for number in self.after if number not in self.kept or self.kept[number] in sight.alike}

    def fit(self, option):
        """How well an option's text names this change. Its own name counts most, then its class, then its file."""
        paths = PATH.findall(option)
        names_the_file = any(f"/{self.path}".endswith(f"/{path}") for path in paths)
        if paths and not names_the_file:
            return 0
        words = set(re.findall(r"\w+", PATH.sub(" ", option)))
        parts = re.findall(r"\w+", self.name)
        points = 0
        if parts and parts[-1] in words:
            points += 4
        if len(parts) > 1 and parts[-2] in words:
            points += 2
        if names_the_file:
            points += 1
        return points


class Oracle:
    def __init__(self, changes, prompt):
        self.changes = changes
        self.prompt = prompt

    def reply_to(self, body):
        # Code that the commit's message quotes was not shown by treadle.
        request = text_of(body).replace(self.prompt, "")
        schema = body.get("format")
        if isinstance(schema, dict):
            return json.dumps(self._fill(schema, request))
        return self._code(request)

    def _code(self, request):
        numbers_by_path = {}
        for change in self.changes:
            numbers = change.rewritten(request)
            if numbers is not None:
                numbers_by_path.setdefault(change.path, set()).update(numbers)
        if not numbers_by_path:
            return "I cannot see the code that has to change."
        return "\n".join(self._block(path, numbers) for path, numbers in numbers_by_path.items())

    def _block(self, path, numbers):
        changes = [change for change in self.changes if change.path == path]
        for change in changes:
            # What is wholly new has no old lines to be seen, and comes along with the rest of its file.
            if not change.before:
                numbers.update(change.after)
        starts = {change.after.start for change in changes}
        lines = []
        for number in sorted(numbers):
            if number in starts and number - 1 not in numbers:
                lines.append("")
            lines.append(changes[0].new[number])
        code = "\n".join(lines).strip("\n")
        fence = "```"
        while fence in code:
            fence += "`"
        language = path.rpartition(".")[2]
        return f"{path}\n{fence}{language}\n{code}\n{fence}\n"

    def _fill(self, schema, request):
        """A value that fits a JSON schema."""
        alternatives = schema.get("anyOf") or schema.get("oneOf")
        if alternatives:
            schema = alternatives[0]
        if "enum" in schema:
            return self._picks(schema["enum"], request)[0]
        if "properties" in schema:
            return {key: self._fill(part, request) for key, part in schema["properties"].items()}
        if "enum" in schema.get("items", {}):
            return self._picks(schema["items"]["enum"], request)[: schema.get("maxItems")]
        if schema.get("items"):
            return [self._fill(schema["items"], request)]
        if "const" in schema:
            return schema["const"]
        return {"string": self.changes[0].path, "boolean": True}.get(str(schema.get("type")), 0)

    def _picks(self, options, request):
        """The best option for each change, the surest first. If none names one, the option to make a change."""
        texts = {option: _text_of_option(option, request) for option in options}
        named = []
        for change in self.changes:
            fits = {option: change.fit(text) for option, text in texts.items()}
            best = max(fits, key=fits.get)
            if fits[best] > 0:
                named.append((fits[best], best))
        if named:
            named.sort(key=lambda pair: pair[0], reverse=True)
            return list(dict.fromkeys(option for _, option in named))
        verb_places = {}
        for option, text in texts.items():
            verb = re.search(r"(?i)\b(change|edit|modify)", text)
            if verb:
                verb_places[option] = verb.start()
        return [min(verb_places, key=verb_places.get, default=options[0])]


def _text_of_option(option, request):
    """A number or a letter stands for the line of the request that it begins."""
    if re.fullmatch(r"\d+|[A-Za-z]", str(option)):
        line = re.search(rf"^[ (\[*-]*{option}[.:)\] \t]+(.*)", request, re.MULTILINE)
        if line:
            return line[1]
    return str(option)
