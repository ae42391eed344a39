"""Patches in every form, with what each should do to `FILES`. They are model-labelled."""

import json
import textwrap

FILES = {
    "kiln.py": "HEAT = 900\n\n\nclass Gas:\n    def ramp(self):\n        return 5\n\n\n"
    "class Wood:\n    def ramp(self):\n        return 5\n",
    "clay.txt": "ball\nstone\nterra\n",
    "docs/use.md": "# Use\n\n```sh\nfire\n```\n\nDone.\n",
    "dos.txt": "a\r\nb\r\n",
    "q.sql": "-- old\nselect 1;",
}
HOTTER = {"kiln.py": FILES["kiln.py"].replace("900", "950")}
WOOD = {"kiln.py": FILES["kiln.py"].removesuffix("5\n") + "2\n"}
RAKU = {"clay.txt": "ball\nraku\nterra\n"}
GROG = {"clay.txt": "ball\nstone\ngrog\nterra\n"}
BAKED = {"docs/use.md": FILES["docs/use.md"].replace("Done", "Baked")}


def block(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def diff(path, hunks):
    return f"--- a/{path}\n+++ b/{path}\n{hunks}"


def envelope(parts):
    return f"*** Begin Patch\n{parts}*** End Patch\n"


def fence(text, info="diff"):
    return f"```{info}\n{text}```\n"


def hermes(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>\n"


def shell(command, **others):
    return hermes("execute_command", command=command, **others)


BLOCK, HOT_BLOCK = block("stone\n", "raku\n"), block("HEAT = 900\n", "HEAT = 950\n")
DIVIDED = BLOCK.replace(">>>>>>> REPLACE", "=======")
QUOTED = textwrap.indent(HOT_BLOCK, "    ")
HUNK = "@@ -1,3 +1,3 @@\n ball\n-stone\n+raku\n terra\n"
DIFF = diff("clay.txt", HUNK)
UPDATE = "*** Update File: clay.txt\n@@\n-stone\n+raku\n"
ENVELOPE = envelope(UPDATE)
STALE = "@@\n-glass\n+sand\n"
IN_DOCS = envelope("*** Update File: use.md\n@@\n-Done.\n+Baked.\n")

# A reply, and the files that it changes. None stands for a file that goes.
APPLIED = {
    "blocks, name in a heading": (f"### `clay.txt`\n\n{fence(BLOCK, '')}", RAKU),
    "blocks, name after a label": (f"**File:** clay.txt\n{BLOCK}", RAKU),
    "blocks, name on the fence": (fence(BLOCK, "text:clay.txt"), RAKU),
    "blocks, name in a comment": (fence(f"# kiln.py\n{HOT_BLOCK}", "python"), HOTTER),
    "blocks, name in the sentence": (f"In `clay.txt`, swap the clay:\n\n{fence(BLOCK, '')}Anything else?", RAKU),
    "blocks, no name": (f"Here is the change:\n{fence(BLOCK, '')}", RAKU),
    "blocks, two files in one fence": (fence(f"clay.txt\n{BLOCK}\nkiln.py\n{HOT_BLOCK}", ""), RAKU | HOTTER),
    "blocks, one name for two": (
        f"clay.txt\n{fence(BLOCK, '')}\nAnd then:\n\n" + fence(block("raku\n", "raku\ngrog\n"), ""),
        {"clay.txt": "ball\nraku\ngrog\nterra\n"},
    ),
    "blocks, in a list": (
        "1. Edit:\n\n" + "".join(f"   {line}\n" for line in fence(f"clay.txt\n{BLOCK}", "").split("\n")),
        RAKU,
    ),
    "blocks, CRLF": (f"clay.txt\n{fence(BLOCK, '')}".replace("\n", "\r\n"), RAKU),
    "blocks, of a fence": (
        "docs/use.md\n" + fence(block("fire\n```\n", "fire\n```\n<think>\n"), "markdown"),
        {"docs/use.md": FILES["docs/use.md"].replace("```\n\n", "```\n<think>\n\n")},
    ),
    "blocks, of a call": (
        "clay.txt\n" + block("stone\n", "<delete_file><path>q.sql</path></delete_file>\n") + "<|im_end|>",
        {"clay.txt": "ball\n<delete_file><path>q.sql</path></delete_file>\nterra\n"},
    ),
    "blocks, a line hint": (
        "kiln.py\n" + block(":start_line:11\n-------\n        return 5\n", "        return 2\n"),
        WOOD,
    ),
    "blocks, in tags": (f"clay.txt\n<source>text\n{BLOCK}</source>\n", RAKU),
    "blocks, a divider too many": ("clay.txt\n" + block("stone\n", "=======\n"), {"clay.txt": "ball\nterra\n"}),
    "blocks, ended by a divider": (
        "clay.txt\n" + fence(DIVIDED, "") + "kiln.py\n" + fence(HOT_BLOCK, "python"),
        RAKU | HOTTER,
    ),
    "blocks, that quote a block": (
        "clay.txt\n" + block("stone\n", QUOTED),
        {"clay.txt": f"ball\n{QUOTED}terra\n"},
    ),
    "blocks, explained in git's words": (
        f"Here is the change:\nclay.txt\n{BLOCK}It runs git diff on the commit, so the filter is not applied.",
        RAKU,
    ),
    "blocks, after an example": (
        f"For example:\n\nkiln.py\n{HOT_BLOCK}\nNow I'll make the real change.\n\nclay.txt\n{BLOCK}",
        RAKU,
    ),
    "diff, explained": (f"Here's the fix:\n\n{fence(DIFF)}\nIf you would like more, say so.", RAKU),
    "diff, bare, then a list": (f"{DIFF}\n- It swaps the clay.\n", RAKU),
    "diff, stamps": (f"--- clay.txt.orig\t2024-01-01 10:00:00\n+++ clay.txt\t2024-01-02 10:00:00\n{HUNK}", RAKU),
    "diff, only hunks under a name": (f"clay.txt\n{fence(HUNK)}", RAKU),
    "diff, only rows under a name": ("**clay.txt**\n" + fence("-stone\n+raku\n"), RAKU),
    "diff, two files": (
        fence(DIFF + diff("kiln.py", "@@\n-HEAT = 900\n+HEAT = 950\n\n\n class Gas:\n")),
        RAKU | HOTTER,
    ),
    "diff, context without its space": (fence(diff("clay.txt", "@@\nball\n-stone\n+raku\nterra\n")), RAKU),
    "diff, numbers settle": (diff("kiln.py", "@@ -11 +11 @@\n-        return 5\n+        return 2\n"), WOOD),
    "diff, order settles": (
        diff("kiln.py", "@@\n-class Wood:\n+class Oak:\n@@\n-        return 5\n+        return 2\n"),
        {"kiln.py": WOOD["kiln.py"].replace("Wood", "Oak")},
    ),
    "diff, heading settles": (
        diff("kiln.py", "@@ -40 +40 @@ class Wood:\n-        return 5\n+        return 2\n"),
        WOOD,
    ),
    "diff, handed over": (f"I found the fault, and here is the change in diff format:\n{fence(DIFF)}", RAKU),
    "diff, after a diagnosis": (f"The list has the wrong clay.\n{fence(DIFF)}", RAKU),
    "diff, after words about the code": (f"The second clay needs to be raku:\n{fence(DIFF)}", RAKU),
    "diff, for the user to apply": (f"You can apply this patch:\n{fence(DIFF)}", RAKU),
    "diff, under a caption": (f"Proposed diff for the list:\n{fence(DIFF)}", RAKU),
    "diff, after the user's log": (f"The log that you pasted names raku. Here's the fix:\n{fence(DIFF)}", RAKU),
    "diff, pointed to": (f"The patch is below:\n{fence(DIFF)}", RAKU),
    "diff, with its outcome": (f"With this change, the list has raku:\n{fence(DIFF)}", RAKU),
    "diff, said to do something": (f"This puts raku in the list:\n{fence(DIFF)}", RAKU),
    "diff, in another language": (f"Voici la correction :\n{fence(DIFF)}", RAKU),
    "diff, no context": (diff("clay.txt", "@@ -2,0 +3 @@\n+grog\n"), GROG),
    "diff, of a fence": (fence(diff("docs/use.md", "@@\n fire\n ```\n \n-Done.\n+Baked.\n"), ""), BAKED),
    "diff, of CRLF": (diff("dos.txt", "@@\n a\n+c\n b\n"), {"dos.txt": "a\r\nc\r\nb\r\n"}),
    "diff, rows like a header": (diff("q.sql", "@@\n--- old\n+++ new\n select 1;\n"), {"q.sql": "++ new\nselect 1;"}),
    "diff, adds the last newline": (
        diff("q.sql", "@@\n-select 1;\n\\ No newline at end of file\n+select 1;\n"),
        {"q.sql": "-- old\nselect 1;\n"},
    ),
    "diff, adds a file": (
        'diff --git "a/caf\\303\\251" "b/caf\\303\\251"\nnew file mode 100644\n--- /dev/null\n+++ "b/caf\\303\\251"\n'
        "@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n",
        {"café": "x"},
    ),
    "diff, deletes": ("--- a/clay.txt\n+++ /dev/null\n@@ -1,3 +0,0 @@\n-ball\n-stone\n-terra\n", {"clay.txt": None}),
    "diff, renames two": (
        fence(
            "diff --git a/q.sql b/r.sql\nsimilarity index 100%\nrename from q.sql\nrename to r.sql\n"
            "diff --git a/clay.txt b/mud.txt\nrename from clay.txt\nrename to mud.txt\n"
            f"--- a/clay.txt\n+++ b/mud.txt\n{HUNK}"
        ),
        {"q.sql": None, "r.sql": FILES["q.sql"], "clay.txt": None, "mud.txt": RAKU["clay.txt"]},
    ),
    "diff, twice": (2 * fence(diff("clay.txt", "@@\n stone\n+grog\n")), GROG),
    "diff, then its call": (
        fence(diff("clay.txt", "@@\n stone\n+grog\n"))
        + hermes("edit", path="clay.txt", old="stone", new="stone\ngrog"),
        GROG,
    ),
    "envelope, everything": (
        envelope(
            "*** Update File: clay.txt\n*** Move to: mud/a.txt\n@@\n-stone\n+raku\n"
            "*** Delete File: q.sql\n*** Add File: new.txt\n+a\n+\n+b\n"
        ),
        {"clay.txt": None, "mud/a.txt": RAKU["clay.txt"], "q.sql": None, "new.txt": "a\n\nb\n"},
    ),
    "envelope, nested headings": (
        envelope(
            "*** Update File: kiln.py\n@@ class Wood\n@@     def ramp(self):\n-        return 5\n+        return 2\n"
        ),
        WOOD,
    ),
    "envelope, end of file": (
        envelope("*** Update File: kiln.py\n@@\n-        return 5\n+        return 2\n*** End of File\n"),
        WOOD,
    ),
    "envelope, adds under a heading": (envelope("*** Update File: clay.txt\n@@ stone\n+grog\n"), GROG),
    "envelope, appends": (
        envelope("*** Update File: q.sql\n@@\n+select 2;\n"),
        {"q.sql": "-- old\nselect 1;\nselect 2;"},
    ),
    "envelope, deletes and adds": (
        envelope("*** Delete File: clay.txt\n*** Add File: clay.txt\n+x\n"),
        {"clay.txt": "x\n"},
    ),
    "envelope, in a shell block": (fence(f"apply_patch <<'EOF'\n{ENVELOPE}EOF\n", "bash"), RAKU),
    "envelope, then a token": (ENVELOPE.strip() + "<|end|>", RAKU),
    "call, in tags": (f"<apply_patch>\n<input>\n{ENVELOPE}</input>\n</apply_patch>", RAKU),
    "call, one tag": (f"<apply_patch>\n{ENVELOPE}</apply_patch>", RAKU),
    "call, bare in harmony": (f"<|channel|>commentary to=functions.apply_patch<|message|>{ENVELOPE}<|call|>", RAKU),
    "call, bare in a wrapper": (f"<tool_call>apply_patch\n{ENVELOPE}</tool_call>", RAKU),
    "call, a text for arguments": (json.dumps({"name": "apply_patch", "arguments": ENVELOPE}), RAKU),
    "call, as words": (hermes("apply_patch", command=["apply_patch", ENVELOPE]), RAKU),
    "call, an operation": (
        hermes("apply_patch", operation={"type": "update_file", "path": "clay.txt", "diff": "@@\n-stone\n+raku\n"}),
        RAKU,
    ),
    "call, twice in two spellings": (
        "".join(hermes("edit", path=path, old="stone", new="stone\ngrog") for path in ("clay.txt", "./clay.txt")),
        GROG,
    ),
    "command, with no tool": (json.dumps({"cmd": ["apply_patch", ENVELOPE]}), RAKU),
    "call, a diff": (hermes("apply_patch", patch=DIFF), RAKU),
    "call, named blocks": (hermes("apply_diff", diff=f"clay.txt\n{BLOCK}"), RAKU),
    "call, only rows": (hermes("edit_file", path="clay.txt", diff="-stone\n+raku"), RAKU),
    "call, twice": (2 * hermes("apply_patch", patch=diff("clay.txt", "@@\n stone\n+grog\n")), GROG),
    "call, after a write": (
        hermes("write", path="new.txt", content="a\n") + hermes("apply_patch", patch=diff("new.txt", "@@\n-a\n+b\n")),
        {"new.txt": "b\n"},
    ),
    "content, a diff": (hermes("write_to_file", path="clay.txt", content=DIFF), RAKU),
    "content, fenced blocks": (hermes("write_to_file", path="clay.txt", content=fence(BLOCK, "")), RAKU),
    "content, of another file": (hermes("write_to_file", path="fixture", content=DIFF), {"fixture": DIFF}),
    "content, a list": (hermes("write_to_file", path="a.md", content="- a\n+ b\n"), {"a.md": "- a\n+ b\n"}),
    "command, here-document": (shell(f"apply_patch <<'PATCH'\n{ENVELOPE}PATCH"), RAKU),
    "command, piped": (shell(f'cat <<"X" | apply_patch\n{ENVELOPE}X\n'), RAKU),
    "command, words": (shell(["apply_patch", ENVELOPE]), RAKU),
    "command, through bash": (shell(["bash", "-lc", f"apply_patch <<EOF\n{ENVELOPE}EOF"]), RAKU),
    "command, git": (shell(f"git apply - <<'EOF'\n{DIFF}EOF"), RAKU),
    "command, after cd": (shell(f"cd docs && apply_patch <<EOF\n{IN_DOCS}EOF"), BAKED),
    "command, in a folder": (shell(["apply_patch", IN_DOCS], workdir="docs"), BAKED),
}

# A reply that changes nothing, and a part of what the model is told.
REFUSED = {
    "one stale hunk": (fence(DIFF + STALE), "Edit 2 of 2"),
    "one stale file": (fence(DIFF) + "And:\n" + fence(diff("kiln.py", STALE)), "In kiln.py"),
    "a stale file after a new one": (envelope(f"*** Add File: a\n+a\n*** Update File: clay.txt\n{STALE}"), "not in"),
    "a missing file": (envelope(f"{UPDATE}*** Delete File: gone.txt\n"), "no file"),
    "a stale deletion": ("--- a/clay.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-glass\n", "not in"),
    "a move onto a file": (envelope("*** Update File: clay.txt\n*** Move to: q.sql\n"), "exists already"),
    "two places": (diff("kiln.py", "@@ -40 +40 @@\n-        return 5\n+        return 2\n"), "more than one"),
    "part of a line": (diff("kiln.py", "@@\n-900\n+950\n"), "not in"),
    "a heading that is missing": (envelope("*** Update File: clay.txt\n@@ glass\n-stone\n+raku\n"), "`glass`"),
    "above its heading": (envelope("*** Update File: clay.txt\n@@ terra\n-stone\n+raku\n"), "below `terra`"),
    "no place": (diff("clay.txt", "@@ ... @@\n+grog\n"), "next to its place"),
    "outside": (envelope("*** Add File: ../a.txt\n+a\n"), "outside the workspace"),
    "a mode": (f"diff --git a/clay.txt b/clay.txt\nold mode 100644\nnew mode 100755\n{DIFF}", "use a command"),
    "no end": (ENVELOPE.removesuffix("*** End Patch\n"), "End Patch"),
    "a block without its start": (f"clay.txt\n{BLOCK}\nkiln.py\n" + HOT_BLOCK.partition("\n")[2], "no SEARCH line"),
    "a block without its end": ("clay.txt\n" + fence(BLOCK.removesuffix(">>>>>>> REPLACE\n"), ""), "no REPLACE line"),
    "no name and no fit": (block("glass\n", "sand\n"), "which file"),
    "a placeholder": ("kiln.py\n" + block(FILES["kiln.py"], "HEAT = 1\n# ... rest of the code\n"), "stands in"),
    "too many hunks": (DIFF + 500 * STALE, "at most 500"),
    "no patch": (hermes("apply_patch", patch="Make it hotter."), "no change"),
    "words, then a diff, as content": (hermes("write", path="clay.txt", content=f"The diff:\n{DIFF}"), "not a patch"),
    "another file's diff as content": (hermes("write", path="q.sql", content=DIFF), "not a patch"),
    "a diff as a new module": (hermes("write", path="new.py", content=DIFF), "not a patch"),
    "a patch as new text": (hermes("edit", path="clay.txt", old="stone", new=BLOCK), "not a patch"),
    "content numbered as Codex does": (
        hermes("write", path="clay.txt", content="L1: ball\nL2: stone\n"),
        "line number",
    ),
    "numbered content": (hermes("write", path="clay.txt", content="1\tball\n2\traku\n3\tterra\n"), "line number"),
}

# Each stays prose, whole, at the latest when the model says that it means no patch.
SHOWN = {
    "an example": f"A unified diff looks like this:\n{fence(DIFF)}",
    "an example of an envelope": f"The format is:\n\n{ENVELOPE}",
    "a suggestion": f"If you wanted raku, you could change it like so:\n{fence(DIFF)}",
    "an offer": f"I'll propose this:\n\nclay.txt\n{BLOCK}\nShall I apply it?",
    "choices": f"Option 1:\n{fence(DIFF)}Option 2:\n" + fence(diff("clay.txt", "@@\n-stone\n+grog\n")),
    "history": f"This is what the commit did.\n{fence(DIFF)}",
    "output": f"`git diff` prints:\n{fence(DIFF)}",
    "a refusal": f"I won't apply this:\n{ENVELOPE}",
    "denied afterwards": f"{fence(DIFF)}I have not applied it.",
    "history afterwards": f"{fence(DIFF)}That change was reverted in May.",
    "a draft": f"An earlier draft did this.\n\nclay.txt\n{BLOCK}",
    "a warning": f"Don't do this:\n\nclay.txt\n{BLOCK}",
    "a second thought": f"I considered this, and decided against it:\n{ENVELOPE}",
    "a question": f"Do you want this?\n{fence(DIFF)}",
    "a promise": f"{fence(DIFF)}Say the word and I'll apply it.",
    "a lesson": f"Removed lines have a minus:\n{fence(DIFF)}I made no changes.",
    "someone else's": f"The maintainer sent this to the mailing list:\n{ENVELOPE}",
    "a comparison": f"Here is the diff between the two branches:\n{fence(DIFF)}",
    "under review": f"Here is the patch from the pull request:\n{fence(DIFF)}It looks right.",
    "a quotation": f"Let me quote what the reporter's patch does:\n{fence(DIFF)}",
    "a supposition": f"Imagine that the clay changed.\n{fence(DIFF)}",
    "a failed attempt": f"I tried this, but the tests broke.\n{fence(DIFF)}",
    "a report": f"Someone on the forum suggested the following:\n{fence(DIFF)}",
    "a manner": f"Other agents write their edits like so:\n{ENVELOPE}",
    "in the past": f"The reviewer's suggestion was:\n{fence(DIFF)}",
    "a cause": f"The bug was introduced by this change:\n\nclay.txt\n{BLOCK}",
    "a condition": f"If you confirm, I will apply the following:\n{fence(DIFF)}",
    "denied before": f"I haven't changed anything. Aider writes its edits so.\n\nclay.txt\n{BLOCK}",
    "the user's own": f"Your patch swaps the clay:\n{fence(DIFF)}",
    "advised against": f"A colleague sent this:\n{ENVELOPE}Do not apply it.",
    "a block quote": "".join(f"> {line}\n" for line in f"clay.txt\n{BLOCK}".splitlines()),
    "in a document": f"````markdown\nSend this.\n\nclay.txt\n{fence(BLOCK, '')}````",
    "in a program": fence(f'PATCH = """\n{ENVELOPE}"""\n', "python"),
    "rows of no file": "The idea:\n" + fence("-stone\n+raku\n"),
    "a marker": "Each block begins with\n<<<<<<< SEARCH\nand so on.",
    "a conflict": "clay.txt\n" + fence("<<<<<<< HEAD\nstone\n=======\nraku\n>>>>>>> main\n", ""),
}
