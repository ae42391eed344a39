"""Replies of every dialect and fault, with what each should be read as. They are model-labelled."""

import json
from pathlib import Path

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan import Scanner
from treadle.tools.arrange import DELETE_FILE, MOVE_FILE
from treadle.tools.base import spec
from treadle.tools.command import command_tools
from treadle.tools.find import find_tool
from treadle.tools.patch import APPLY_PATCH
from treadle.tools.read import LIST_FILES, READ_FILE
from treadle.tools.search import SEARCH_FILES
from treadle.tools.write import REPLACE_IN_FILE, WRITE_TO_FILE

CASES = Path(__file__).parents[1] / "cases"
BATCH = {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}}
TOOLS = (
    spec("read_file", "Read.", {"path": "string"}, {"start_line": "integer", "end_line": "integer"}),
    spec("list_files", "List.", {}, {"path": "string"}),
    spec("search_files", "Search.", {"pattern": "string"}, {"path": "string"}),
    WRITE_TO_FILE.spec,
    REPLACE_IN_FILE.spec,
    spec("execute_command", "Run.", {"command": "string"}),
    spec("run_batch", "Run several.", {"commands": BATCH}, {"dry": "boolean"}),
)
BUILT_IN = (
    READ_FILE,
    LIST_FILES,
    SEARCH_FILES,
    find_tool(None),
    WRITE_TO_FILE,
    REPLACE_IN_FILE,
    MOVE_FILE,
    DELETE_FILE,
)
KNOWN = [tool.spec for tool in (*BUILT_IN, APPLY_PATCH, *command_tools(None, None))]


def load(name):
    return [json.loads(line) for line in (CASES / name).read_bytes().splitlines()]


def scan(*chunks, truncated=False, workspace=None, answer=None):
    """The pieces shown, and the reading. `answer` is what the model says if it is asked what it meant."""
    scanner = Scanner(Toolbox(TOOLS, KNOWN))
    shown = [piece for chunk in chunks for piece in scanner.feed(chunk)] + scanner.close(truncated)
    reading = scanner.reading(workspace=workspace)
    if reading.ambiguity and answer:
        reading = reading.ambiguity.readings[answer]
    return shown, reading


def tagged(content, path="a.py"):
    return f"<write_to_file>\n<path>{path}</path>\n<content>\n{content}</content>\n</write_to_file>"


def qwen(content, path="a.py"):
    values = f"<parameter=path>\n{path}\n</parameter>\n<parameter=content>\n{content}</parameter>"
    return f"<tool_call>\n<function=write_to_file>\n{values}\n</function>\n</tool_call>"


def glm(content, path="a.py"):
    values = f"<arg_key>path</arg_key><arg_value>{path}</arg_value><arg_key>content</arg_key><arg_value>{content}"
    return f"<tool_call>write_to_file{values}</arg_value></tool_call>"


def written(content, path="a.py"):
    return ToolCall("write_to_file", {"path": path, "content": content})


def replaced(old, new, path="a.py"):
    return ToolCall("replace_in_file", {"path": path, "old_text": old, "new_text": new})


W, R = written("x = 1\n"), ToolCall("read_file", {"path": "b.py"})
W_ARGS, R_ARGS = json.dumps(W.arguments), json.dumps(R.arguments)
W_JSON = f'{{"name": "write_to_file", "arguments": {W_ARGS}}}'
R_JSON = f'{{"name": "read_file", "arguments": {R_ARGS}}}'
W_PYTHON, R_PYTHON = 'write_to_file(path="a.py", content="x = 1\\n")', "read_file(path='b.py')"
W_TAGS, R_TAGS = tagged("x = 1\n"), "<read_file>\n<path>b.py</path>\n</read_file>"
W_HERMES = f"<tool_call>\n{W_JSON}\n</tool_call>"
W_QWEN, R_QWEN = qwen("x = 1\n"), "<function=read_file>\n<parameter=path>\nb.py\n</parameter>\n</function>"
R_INVOKE = '<atem:invoke name="read_file"><atem:parameter name="path">b.py</atem:parameter></atem:invoke>'
BEGIN, SEP, FINISH = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"

# Each is nothing but calls.
DIALECTS = {
    "tags, two calls": (f"{W_TAGS}\n\n{R_TAGS}", [W, R]),
    "tags, content first": ("<write_to_file><content>x = 1</content><path>a.py</path></write_to_file>", [W]),
    "tags, indented": (
        "<write_to_file>\n  <path>a.py</path>\n  <content>\nx = 1\n  </content>\n</write_to_file>",
        [W],
    ),
    "tags, CRLF": (W_TAGS.replace("\n", "\r\n"), [written("x = 1\r\n")]),
    "tags, call left open": (W_TAGS.removesuffix("</write_to_file>"), [W]),
    "tags, content left open": (W_TAGS.replace("</content>", "") + R_TAGS, [W, R]),
    "tags, path left open": (W_TAGS.replace("</path>", ""), [W]),
    "tags, attribute and raw body": ('<write_to_file path="a.py">\nx = 1\n</write_to_file>', [W]),
    "tags, attribute and content": ('<write_file path="a.py">\n<content>\nx = 1\n</content>\n</write_file>', [W]),
    "tags, self-closing": ("<read_file path='b.py' />", [R]),
    "tags, bare value": ("<read_file>b.py</read_file>", [R]),
    "tags, no arguments": ("<list_files>\n</list_files>", [ToolCall("list_files", {})]),
    "tags, JSON body": (f"<write_to_file>\n{W_ARGS}\n</write_to_file>", [W]),
    "tags, in a wrapper": (f"<tool_call>\n{W_TAGS}\n</tool_call>", [W]),
    "tags, Roo's line count": (
        W_TAGS.replace("</content>", "</content>\n<line_count>1</line_count>"),
        [ToolCall("write_to_file", W.arguments | {"line_count": "1"})],
    ),
    "tags, typed arguments": (
        '<run_batch><commands>[{"name": "up"}]</commands><dry>True</dry></run_batch>',
        [ToolCall("run_batch", {"commands": [{"name": "up"}], "dry": True})],
    ),
    "tags, unknown tool": ("<delete_file>\n<path>b.py</path>\n</delete_file>", [ToolCall("delete_file", R.arguments)]),
    "tags, checklist after the call": (
        f"{R_TAGS}\n<task_progress>\n- [ ] Read\n</task_progress>",
        [ToolCall("read_file", R.arguments | {"task_progress": "- [ ] Read"})],
    ),
    "tags, list of edits": (
        "<edit_file><path>a.py</path><edits>\n<edit><old_text>a</old_text><new_text>b</new_text></edit>\n"
        "<edit><old_text>c</old_text><new_text>d</new_text></edit>\n</edits></edit_file>",
        [ToolCall("replace_in_file", replaced("a", "b").arguments | {"edits": [{"old_text": "c", "new_text": "d"}]})],
    ),
    "hermes, two wrappers": (f"{W_HERMES}\n<tool_call>{R_JSON}</tool_call>", [W, R]),
    "hermes, two in one wrapper": (f"<tool_call>\n{W_JSON}\n{R_JSON}\n</tool_call>", [W, R]),
    "hermes, first wrapper open": (f"<tool_call>\n{W_JSON}\n<tool_call>\n{R_JSON}\n</tool_call>", [W, R]),
    "longcat": (f"<longcat_tool_call>\n{W_JSON}\n</longcat_tool_call>", [W]),
    "internlm": (f"<|action_start|><|plugin|>\n{W_JSON}<|action_end|>", [W]),
    "apertus": (f'<|tools_prefix|>[{{"write_to_file": {W_ARGS}}}, {{"read_file": {R_ARGS}}}]<|tools_suffix|>', [W, R]),
    "hermes, no opener": (f"{W_JSON}\n</tool_call>", [W]),
    "hermes, arguments first": (f'<tool_call>{{"arguments": {W_ARGS}, "name": "write_to_file"}}</tool_call>', [W]),
    "named wrapper, JSON": (f'<tool_call name="write_to_file">\n{W_ARGS}\n</tool_call>', [W]),
    "named wrapper, tags": ('<tool_call name="write_to_file">' + W_TAGS[15:-16] + "</tool_call>", [W]),
    "hermes, flat": (f'<tool_call>{{"name": "write_to_file", {W_ARGS[1:]}</tool_call>', [W]),
    "hermes, fenced inside": (f"<tool_call>\n```json\n{W_JSON}\n```\n</tool_call>", [W]),
    "hermes, last brace missing": (f"<tool_call>\n{W_JSON[:-1]}\n</tool_call>", [W]),
    "hermes, extra brace": (f"<tool_call>\n{W_JSON}}}\n</tool_call>", [W]),
    "hermes, doubled braces": (f"<tool_call>\n{{{W_JSON}}}\n</tool_call>", [W]),
    "hermes, trailing commas": (f"<tool_call>{W_JSON[:-2]},}},}}</tool_call>", [W]),
    "hermes, single quotes": (W_HERMES.replace('"', "'"), [W]),
    "hermes, escaped apostrophe": (W_HERMES.replace("x = 1", "x = \\'a\\'"), [written("x = 'a'\n")]),
    "hermes, tools wrapper": (f"<tools>\n{W_JSON}\n</tools>", [W]),
    "hermes, unknown tool": ('<tool_call>{"name": "fly", "arguments": {}}</tool_call>', [ToolCall("fly", {})]),
    "qwen, two in one wrapper": (W_QWEN.replace("</function>", f"</function>\n{R_QWEN}"), [W, R]),
    "qwen, no wrapper": (R_QWEN, [R]),
    "qwen, path left open": (W_QWEN.replace("</parameter>\n", "", 1), [W]),
    "qwen, content left open": (W_QWEN.replace("1\n</parameter>", "1") + f"\n<tool_call>\n{R_QWEN}", [W, R]),
    "qwen, function left open": (W_QWEN.replace("</function>\n", ""), [W]),
    "qwen, closed by name": (W_QWEN.replace("1\n</parameter>", "1\n</content>"), [W]),
    "qwen, number": (
        R_QWEN.replace("</function>", "<parameter=start_line>\n3\n</parameter>\n</function>"),
        [ToolCall("read_file", R.arguments | {"start_line": 3})],
    ),
    "qwen, text that reads as JSON": (qwen('{"a": 1}\n', "a.json"), [written('{"a": 1}\n', "a.json")]),
    "qwen, Cline's arguments": (
        W_TAGS.replace("<write_to_file>", "<function=write_to_file>").replace("</write_to_file>", "</function>"),
        [W],
    ),
    "invoke": (
        '<minimax:tool_call>\n<invoke name="read_file">\n<parameter name="path">b.py</parameter>\n</invoke>\n'
        "</minimax:tool_call>",
        [R],
    ),
    "invoke, DeepSeek": (
        '<｜DSML｜function_calls>\n<｜DSML｜invoke name="read_file">\n<｜DSML｜parameter name="path" string="true">b.py'
        "</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
        [R],
    ),
    "json, lines": (f"{W_JSON}\n{R_JSON}", [W, R]),
    "json, array": (f"[\n  {W_JSON},\n  {R_JSON}\n]", [W, R]),
    "json, semicolons": (f"{W_JSON}; {R_JSON}".replace("arguments", "parameters"), [W, R]),
    "json, tool and args": (f'{{"tool": "write_to_file", "args": {W_ARGS}}}', [W]),
    "json, tool use": (f'{{"type": "tool_use", "id": "t1", "name": "write_to_file", "input": {W_ARGS}}}', [W]),
    "json, OpenAI message": (f'{{"tool_calls": [{{"id": "call_1", "type": "function", "function": {W_JSON}}}]}}', [W]),
    "json, OpenAI message with role": (f'{{"role": "assistant", "tool_calls": [{{"function": {W_JSON}}}]}}', [W]),
    "json, keyed by the tool": (f'{{"write_to_file": {W_ARGS}}}', [W]),
    "json, two fences": (f"```json\n{W_JSON}\n```\n\n```\n{R_JSON}\n```", [W, R]),
    "json, fence left open": (f"```json\n{W_JSON}", [W]),
    "json, tildes": (f"~~~json\n{W_JSON}\n~~~\n", [W]),
    "mistral, list": (f"[TOOL_CALLS] [{W_JSON}, {R_JSON}]</s>", [W, R]),
    "mistral, call id": (f"[TOOL_CALLS]write_to_file[CALL_ID]a1b2c3d4e[ARGS]{W_ARGS}", [W]),
    "mistral, no ARGS": (f"[TOOL_CALLS]write_to_file{W_ARGS}", [W]),
    "mistral, no opener": (f"write_to_file[ARGS]{W_ARGS}", [W]),
    "llama, two functions": (
        f"<function=write_to_file>{W_ARGS}</function><function=read_file>{R_ARGS}</function><|eot_id|>",
        [W, R],
    ),
    "llama, tag and semicolon": (f"<|python_tag|>{W_JSON}; {R_JSON}<|eom_id|>", [W, R]),
    "llama, python start": (f"<|python_start|>[{W_PYTHON}]<|python_end|>", [W]),
    "pythonic, bare": (W_PYTHON, [W]),
    "pythonic, positional": ('[write_to_file("a.py", "x = 1\\n")]', [W]),
    "pythonic, triple quotes": ('[write_to_file(path="a.py", content="""x = "1"\n""")]', [written('x = "1"\n')]),
    "pythonic, raw string": ('[search_files(pattern=r"\\bx\\n")]', [ToolCall("search_files", {"pattern": "\\bx\\n"})]),
    "pythonic, Gemma 3": (f"```tool_code\nprint(default_api.{W_PYTHON})\n```", [W]),
    "pythonic, LFM": (f"<|tool_call_start|>[{W_PYTHON}, {R_PYTHON}]<|tool_call_end|>", [W, R]),
    "olmo, two lines": (f"<function_calls>{W_PYTHON}\n{R_PYTHON}</function_calls>", [W, R]),
    "harmony, recipient first": (
        f"<|start|>assistant to=functions.write_to_file<|channel|>commentary json<|message|>{W_ARGS}<|call|>",
        [W],
    ),
    "harmony, from the template": (f" to=functions.read_file<|channel|>commentary<|message|>{R_ARGS}", [R]),
    "harmony, on the analysis channel": (f"<|channel|>analysis to=functions.read_file code<|message|>{R_ARGS}", [R]),
    "deepseek, two calls": (
        f"<｜tool▁calls▁begin｜>{BEGIN}write_to_file{SEP}{W_ARGS}{FINISH}\n"
        f"{BEGIN}function{SEP}read_file\n```json\n{R_ARGS}\n```{FINISH}<｜tool▁calls▁end｜><｜end▁of▁sentence｜>",
        [W, R],
    ),
    "kimi": (
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>"
        f"{R_ARGS}<|tool_call_end|><|tool_calls_section_end|>",
        [R],
    ),
    "gemma, raw backslash and number": (
        '<|tool_call>call:read_file{path:<|"|>a\\new.py<|"|>,start_line:2}<tool_call|><|tool_response>',
        [ToolCall("read_file", {"path": "a\\new.py", "start_line": 2})],
    ),
    "gemma, list of edits": (
        '<|tool_call>call:edit{edits:[{newText:<|"|>b<|"|>,oldText:<|"|>a<|"|>}],path:<|"|>a.py<|"|>}<tool_call|>',
        [replaced("a", "b")],
    ),
    "gemma, function model": ("<start_function_call>call:read_file{path:<escape>b.py<escape>}<end_function_call>", [R]),
    "glm, two calls on one line": (glm("x = 1\n") + glm("y\n", "c.py"), [W, written("y\n", "c.py")]),
    "glm, no arguments": ("<tool_call>list_files</tool_call>", [ToolCall("list_files", {})]),
    "glm, values left open": (glm("x = 1\n").replace("a.py</arg_value>", "a.py"), [W]),
    "glm, no opening tag for a value": (glm("x = 1\n").replace("<arg_value>a.py", "\na.py"), [W]),
    "qwen, other scripts and spaces": (
        "<function=查询><parameter=first name>李</parameter></function>",
        [ToolCall("查询", {"first name": "李"})],
    ),
    "gemma, a string left open": ('<|tool_call>call:read_file{path:<|"|>b.py}<tool_call|>', [R]),
    "glm, no closing tag for a key": (glm("x = 1\n").replace("</arg_key>", ""), [W]),
    "glm, no opening tag for a key": (glm("x = 1\n").replace("<arg_key>", "\n"), [W]),
    "gemma, a word without quotes": ("<|tool_call>call:read_file{path:b.py}<tool_call|>", [R]),
    "deepseek, bars among blanks": (
        '< | DSML | invoke name="read_file">< | DSML | parameter name="path">b.py</ | DSML | parameter>'
        "</ | DSML | invoke>",
        [R],
    ),
    "laguna, as the user": (glm("x = 1\n").replace("tool_call", "user"), [W]),
    "dsml, spaced bars": (
        '<| DSML |invoke name="read_file"><| DSML |parameter name="path">b.py</| DSML |parameter></| DSML |invoke>',
        [R],
    ),
    "glimmer, a token for the tag's end": (
        '<atem:invoke name="read_<|message|>file<|message|>'
        '<atem:parameter name="path">b.py</atem:parameter></atem:invoke>',
        [R],
    ),
    "json, no comma in the list": (f"<tool_call>[{W_JSON}\n{R_JSON}]</tool_call>", [W, R]),
    "json, an argument outside": (
        '<tool_call>{"name": "write", "arguments": {"path": "a.py"}, "content": "x = 1\\n", '
        '"thought": "Hm."}</tool_call>',
        [W],
    ),
    "cohere": (
        f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "read_file", "parameters": {R_ARGS}}}]<|END_ACTION|>',
        [R],
    ),
}

# Each makes the call W and no other, at the latest when the model has said which of its calls it means.
MEANT = {
    "prose on both sides": f"I'll write it.\n\n{W_TAGS}\n\nThat should do it. Anything else?",
    "on the sentence's line": f"Let me write it: {W_HERMES}",
    "a file that is an example": f"I'll create an example:\n{W_TAGS}",
    "an example file": f"Here is the example file you asked for:\n{W_TAGS}",
    "a diagnosis": f"It looks like the value is wrong.\n{W_TAGS}",
    "an example in an earlier sentence": f"Some values fail, for example 0. Fixing that:\n```json\n{W_JSON}\n```",
    "the tool is mentioned first": f"I'll use the <write_to_file> tool, not <tool_call> or `<read_file>`.\n{W_TAGS}",
    "after a code block": f"The bug:\n```python\nx = {{'a': [0]}}\n```\n{W_TAGS}",
    "after a block that shows a fence": (f"The bug:\n```python\nFENCE = '```'\n    ```\n```\n{W_TAGS}"),
    "after a lone backtick": f"Press ` first.\n{W_TAGS}",
    "fenced, then explained": f"I'll create the file:\n```json\n{W_JSON}\n```\nThis sets x.",
    "fenced first, then explained": f"```xml\n{W_TAGS}\n```\nThis sets x.",
    "fenced, in Chinese": f"我来创建这个文件：\n```json\n{W_JSON}\n```",
    "bare, after a greeting": f"Sure! {W_JSON}",
    "left open, then prose": W_QWEN.replace("1\n</parameter>", "1") + "\nDone.",
    "call left open, then prose": W_TAGS.removesuffix("</write_to_file>") + "\nI have written the file.",
    "after an example": f"For example, a read looks like this:\n```xml\n{R_TAGS}\n```\nNow I'll write it.\n{W_TAGS}",
    "after an inline example": f"I could send `{R_JSON}`, but there is no need.\n{W_HERMES}",
    "not yet tested": f"I'll write it.\n{W_TAGS}\nI haven't run it.",
    "announced in mid-sentence": f"I'll call {W_HERMES} now.",
    "between Chinese sentences": f"好的。{W_HERMES}完成。",
    "after thinking that names its own tag": f"<think>The `</think>` tag.\n{R_TAGS}\n</think>{W_TAGS}",
    "after thinking": f"<thinking>{R_TAGS}</thinking>{W_TAGS}",
    "after Mistral's thinking": f"[THINK]{R_JSON}[/THINK][TOOL_CALLS]write_to_file[ARGS]{W_ARGS}",
    "after Gemma's thinking": f"<|channel>thought\n{R_TAGS}<channel|>{W_HERMES}",
    "after a broken draft": f'Maybe <tool_call>{{"name": ... no.\n</think>\n{W_HERMES}',
    "before a mention of the thinking tag": f"{W_TAGS}\nIt strips the </think> tag.",
    "after a mention of the thinking tag": f"It strips the <think> tag.\n{W_TAGS}",
    "before an invented result": f'{W_TAGS}\n<tool_result name="write_to_file">ok</tool_result>\n{R_TAGS}',
}

# Each is prose, to be shown whole, at the latest when the model says that it means no call.
QUOTED = {
    "double backticks": f"Use ``{W_JSON}`` for that.",
    "inline code over several lines": f"A write is `{W_TAGS}` and so on.",
    "block quote": "The issue says:\n" + "\n".join(f"> {line}" for line in W_HERMES.split("\n")),
    "in a sentence": "You can send <read_file><path>a</path></read_file> to read it.",
    "an example that ends the reply": f"For example:\n\n```xml\n{W_TAGS}\n```",
    "an example without a fence": f"A call looks like this:\n{W_HERMES}",
    "an example in a list": f"1. Usage:\n   ```json\n   {W_JSON}\n   ```\n2. Wait for the result.",
    "two examples": f"Here is an example:\n```json\n{W_JSON}\n```\n```json\n{R_JSON}\n```",
    "two examples with words between": f"For example:\n```json\n{W_JSON}\n```\nor to read:\n```json\n{R_JSON}\n```",
    "disclaimed afterwards": f"{W_TAGS}\nThat is just an example.",
    "disclaimed after two": f"{W_TAGS}\n{R_TAGS}\nI have not run anything.",
    "a hypothetical": f"If you wanted that, I would send:\n```json\n{W_JSON}\n```",
    "a refusal": f"I won't run this:\n{W_HERMES}",
    "asks first": f"I'll propose this:\n```json\n{W_JSON}\n```\nShall I go ahead?",
    "a demonstration": f"Let me show you the format:\n```xml\n{W_TAGS}\n```",
    "from a log": f"The log shows:\n```\n{W_HERMES}\n```",
    "in Chinese": f"例如：\n```xml\n{W_TAGS}\n```",
    "an explanation": f"Calls are written like this:\n\n    {W_HERMES}",
    "a sketch": 'The format is:\n<tool_call>\n{"name": ..., "arguments": ...}\n</tool_call>',
    "in a program": f"```python\ncall = {W_JSON}\nsend(call)\n```",
    "at the top of a program": f"```python\n{W_PYTHON}\nprint('done')\n```",
    "in a string of a program": f'```python\nSAMPLE = """\n{W_HERMES}\n"""\n```',
    "in a fence in a document": f"```markdown\n```xml\n{R_TAGS}\n```\n{W_TAGS}\n```",
    "in a nested fence": f"````markdown\n```xml\n{W_TAGS}\n```\n````",
    "inside other data": f'{{"examples": [\n{W_JSON}\n]}}',
    "a tool's definition": '{"name": "write_to_file", "parameters": {"type": "object", "properties": {}}}',
    "a package": '{"name": "edit", "version": "1.0.0"}',
    "another program's call": '```json\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n```',
    "HTML": "Use <search><form></form></search>, <b>bold</b> and <tools><saw/></tools>.",
    "brackets": "If a < b and c[0] > {d}, see [this](x) or Vec<String>. ~5 ` left",
    "a signature": "write_to_file(path, content) makes a file.",
}

# Each has a call that must not run, and the model must hear of it.
FAULTY = {
    "only a wrapper": "Writing it.\n<tool_call>\n",
    "only an opener": "<write_to_file>\n",
    "unescaped quotes": W_HERMES.replace("x = 1", 'print("a")'),
    "a string that seems to end": W_HERMES.replace("x = 1", 's = "}}"; t = 1'),
    "an invalid escape": W_HERMES.replace("x = 1", "C:\\dir\\new"),
    "a file left open": '<|tool_call>call:write{path:<|"|>a.c<|"|>,content:<|"|>f() {\n}<tool_call|>',
    "no name": f"<tool_call>{W_ARGS}</tool_call>",
    "an argument twice": W_TAGS.replace("<content>", "<path>b.py</path><content>"),
    "begun again": W_TAGS.removesuffix("</content>\n</write_to_file>") + W_TAGS,
    "closed twice": tagged("a\n</content>\n</write_to_file>\n# b\n"),
    "words inside the call": W_TAGS.replace("</content>", "</content>\nand more\n"),
    "ends at an inner closer": "<write_to_file><path>a.xml</path><content>\n<content>a</content>",
    "checklist inside open content": W_TAGS.replace("</content>", "<task_progress>- [x] a</task_progress>"),
    "an expression": '[write_to_file(path="a.py", content="x" + y)]',
    "too deep": '<tool_call>{"name": "a", "arguments": ' + "[" * 100,
    "a result without a call": "<tool_result>\nWritten.\n</tool_result>",
    "values without tags": "<write_to_file>\na.py\nx = 1\n</write_to_file>",
    "only a checklist": "<task_progress>\n- [ ] Write it\n</task_progress>",
    "thinking never closed": f"<think>\n{W_TAGS}",
}

# Each must reach a file of that name exactly.
FAITHFUL = [
    ("a.py", 'END = "</content>"\nTAIL = "</parameter></arg_value>"\n'),
    ("a.py", 'END = "</content></write_to_file>"\nQ = "</parameter></function>"\nG = "</arg_value></tool_call>"\n'),
    ("a.py", "# the <content> tag and the <parameter=content> tag\nx = 1\n"),
    ("a.py", 'OPEN = "<write_to_file><path>"\n'),
    ("a.py", 'THINK = "<think>"\n</think>\n'),
    ("a.md", f"# Calls\n\n{W_TAGS}\n\n{W_QWEN}\n\n{glm('y')}\n\nEnd.\n"),
    ("a.md", f"{W_TAGS}\n"),
    ("a.md", "Close with\n</content>\nand then\n</write_to_file>\nor\n</function>\nat the end.\n"),
    ("a.md", "<task_progress>\n- [ ] a\n</task_progress>\n"),
    ("a.xml", "<feed>\n<content>\na\n</content>\n<path>b</path>\n</feed>\n"),
    ("a.xml", '<content type="html">a</content>\n'),
    (
        "a.xml",
        '<function name="f">\n<parameter name="a">1</parameter>\n<parameter name="b">2</parameter>\n</function>\n',
    ),
    ("a.xml", "<a><![CDATA[1 < 2]]></a>\n"),
    ("a.md", "```python\nx = 1\n```\n"),
    ("a.md", "Write &lt;b&gt; for bold, and &amp; for and.\n"),
    ("a.html", "Fish &amp; chips\n"),
    ("a.py", 'ESCAPES = {"lt": "&lt;", "amp": "&amp;"}  # not &gt;\n'),
    ("a.js", "const plain = s.replace(/&amp;/g, and);\n"),
    ("a.js", "function has(s) {\n  return /&amp;/.test(s);\n}\n"),
    ("a.rb", "ENTITIES = %w[&lt; &gt; &amp;]\n"),
    ("a.pl", "s/\\x3c/&lt;/g;\n"),
    ("a.c", "void f(void) {\n    int *p = &lt;\n}\n"),
    ("a.json", '{"title": "A &amp; B"}\n'),
    ("a.yaml", "title: A &amp; B\n"),
    ("a.sh", "sed s/x/\\&amp;/ in\n"),
    ("a.c", 'if (a < b) puts("&lt;");\n'),
    ("a.py", 'DOC = """\n```sh\nmake\n```\n"""\n'),
    ("a.txt", "a\\nb\\t\n\n\n  c\x0c\u2028\n"),
]

# (path, as sent, as meant)
TRANSPORTED = [
    ("a.cpp", "std::vector&lt;int> v; p->x = a &amp;&amp; b;\n", "std::vector<int> v; p->x = a && b;\n"),
    ("a.py", "if a &lt; b:\n    s = &quot;&amp;lt;&quot;\n", 'if a < b:\n    s = "&lt;"\n'),
    ("a.js", "const low = a &lt; b;\n", "const low = a < b;\n"),
    ("a.jsx", "const A = () =&gt; &lt;p&gt;a&lt;/p&gt;;\n", "const A = () => <p>a</p>;\n"),
    ("a.rs", "fn f(s: &amp;'static str) -&gt; u8 { 0 }\n", "fn f(s: &'static str) -> u8 { 0 }\n"),
    ("a.html", "&lt;p&gt;A &amp;amp; B&lt;/p&gt;\n", "<p>A &amp; B</p>\n"),
    ("a.js", "````js\nlet a = `b`;\n````\n", "let a = `b`;\n"),
    ("Makefile", "```make\nall:\n\tcc a.c\n```\n", "all:\n\tcc a.c\n"),
    ("a.md", "```markdown\n# A\n```sh\nmake\n```\n```\n", "# A\n```sh\nmake\n```\n"),
    ("a.html", "<![CDATA[\n<p>&amp;</p>\n]]>\n", "<p>&amp;</p>\n"),
    ("a.py", "x = 1\n\n\n", "x = 1\n"),
    ("a.py", "", ""),
]
