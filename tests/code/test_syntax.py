import pytest

from treadle.code.definitions import outline
from treadle.code.syntax import syntax_error

SOUND = {
    "a.py": "def f(x):\r\n    return '\\d'\r\n",
    "newer.py": "type Pair[T] = tuple[T, T]\n",
    "a.json": '{"url": "http://x/*y*/"}',
    "tsconfig.base.json": '{\n  // strict\n  "a": ["//", 1,], /* b */\n}',
    "a.toml": "[a]\nb = 1\n",
    "a.yaml": "a: !Ref b\n---\nc: *unknown\n",
    "chart.yml": "{{- if .Values.a }}\nb: 1\n{{- end }}\n",
    "a.jsx": "const A = () => <b>{1}</b>;",
    "a.ts": "const a = <number>b;",
    "a.tsx": "const A = (p: P) => <b />;",
    "a.go": "package a\ntype T struct{}",
    "a.rs": "fn main() {}",
    "a.c": "#include <stdio.h>\nint main(void) { return 0; }",
    "a.h": "class A { public: A(); };",
    "A.java": "class A { void f() {} }",
    "a.txt": "{{{",
}
BROKEN = {
    "a.py": "x = 1\ndef f(x)\n    return x\n",
    "indent.py": "def f():\nreturn f'{1}'\n",
    "package.json": '{"a": 1,\n, "b": 2}',
    "tsconfig.json": '{ // a\n"a" 1}',
    "a.toml": "a = 1\nb = \n",
    "A.YML": "a: 1\nb: c: d\n",
    "a.js": "let a = 1;\nlet b = (2;\n",
    "a.ts": "let a = 1;\nlet b: = 2;\n",
    "a.go": "package a\nfunc f( {}\n",
    "a.rs": "fn a() {}\nfn b( {}\n",
    "a.c": "int a;\nint f() { return 1 }\n",
    "A.java": "class A {\n  int a = 1 }\n",
}


@pytest.mark.parametrize("path", SOUND)
def test_sound_files_raise_no_alarm(path):
    assert syntax_error(path, SOUND[path]) is None


@pytest.mark.parametrize("path", BROKEN)
def test_an_error_is_one_line_that_says_where(path):
    error = syntax_error(path, BROKEN[path])
    assert error.startswith("line 2: ") and "\n" not in error


@pytest.mark.parametrize("path", ["a.json", "a.toml", "a.yaml", "a.js", "a.py"])
def test_deep_nesting_is_survived(path):
    deep = "[" * 20_000 + "]" * 20_000
    error = syntax_error(path, deep if path != "a.toml" else f"a = {deep}")
    assert error is None or "too many nested" in error
    assert outline(path, deep) == []


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "N = 1\n@cache\nclass C:\n    def tick(self):\n        x = 1\n", "N 1-1, C 2-5, C.tick 4-5"),
        ("a.ts", "export const f = () => {\n};\nclass C {\n  m() {}\n}\n", "f 1-2, C 3-5, C.m 4-4"),
        ("a.go", "package a\ntype T struct{}\nfunc (t *T) Do() {\n}\n", "T 2-2, T.Do 3-4"),
        ("a.rs", "impl<T> S<T> {\n    fn new() {}\n}\n", "S 1-3, S.new 2-2"),
        ("a.c", "#define N 1\nchar *name(void) {\n}\n", "N 1-1, name 2-3"),
        ("A.java", "class A {\n  int n = 1;\n  A() {}\n}\n", "A 1-4, A.n 2-2, A.A 3-3"),
        ("a.md", "# A\n## B\n```\n# no\n```\n# C\ntext\n", "A 1-5, B 2-5, C 6-7"),
        ("a.txt", "def f(): pass\n", ""),
    ],
)
def test_an_outline_gives_qualified_names_and_lines(path, text, expected):
    assert ", ".join(f"{each.name} {each.start_line}-{each.end_line}" for each in outline(path, text)) == expected
