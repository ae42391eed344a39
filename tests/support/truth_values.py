"""Finding arithmetic on truth values, such as `text * flag`, `count += a < b` and `(a, b)[flag]`.

Syntax cannot tell `text * flag` from `text * width`, so this asks mypy for the type of each operand.
Python's own parser lists the operands, and the two are matched by their place in the file.
An operand whose type mypy does not know is caught only if it is a comparison or a `not`.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

from mypy import build, types
from mypy.find_sources import create_source_list
from mypy.options import Options
from mypy.server.subexpr import get_subexpressions

ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.LShift, ast.RShift)
TAKE_NUMBERS = ("int", "float", "range")


def arithmetic_on_truth_values(paths: list[Path], cache: Path) -> list[str]:
    """Each offending place in these files and folders, as `path:line: operand`."""
    options = Options()
    options.cache_dir = str(cache)
    options.export_types = True
    options.preserve_asts = True
    # mypy's other parser counts columns differently from Python's.
    options.native_parser = False
    options.check_untyped_defs = True
    sources = create_source_list([str(path) for path in paths], options)
    for source in sources:
        # mypy caches no types of expressions. It checks a file afresh if it is handed the text.
        source.text = Path(source.path).read_text(encoding="utf-8")
    result = build.build(sources, options)

    found = []
    for source in sources:
        truth_spans = set()
        for expression in get_subexpressions(result.files[source.module]):
            if _may_be_bool(result.types.get(expression)):
                truth_spans.add((expression.line, expression.column, expression.end_line, expression.end_column))
        for operand in _numeric_operands(ast.parse(source.text)):
            span = (operand.lineno, operand.col_offset, operand.end_lineno, operand.end_col_offset)
            if span in truth_spans or _is_written_as_a_test(operand):
                found.append((source.path, operand.lineno, ast.unparse(operand)))
    return [f"{path}:{line}: {operand}" for path, line, operand in sorted(found)]


def _numeric_operands(tree: ast.AST) -> Iterator[ast.expr]:
    """The expressions that are used as numbers."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=operator) if isinstance(operator, ARITHMETIC):
                yield from (node.left, node.right)
            case ast.AugAssign(op=operator) if isinstance(operator, ARITHMETIC):
                yield node.value
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Invert()):
                yield node.operand
            case ast.Subscript(value=container) if not isinstance(container, ast.Dict):
                yield node.slice
            case ast.Slice():
                yield from filter(None, (node.lower, node.upper, node.step))
            case ast.Call(func=ast.Name(id="sum"), args=[ast.GeneratorExp() | ast.ListComp() as terms, *_]):
                yield terms.elt
            case ast.Call(func=ast.Name(id="sum"), args=[ast.List() | ast.Tuple() as terms, *_]):
                yield from terms.elts
            case ast.Call(func=ast.Name(id=name)) if name in TAKE_NUMBERS:
                yield from node.args


def _is_written_as_a_test(node: ast.expr) -> bool:
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return is_negation or isinstance(node, ast.Compare)


def _may_be_bool(inferred: types.Type | None) -> bool:
    inferred = types.get_proper_type(inferred)
    if isinstance(inferred, types.UnionType):
        return any(_may_be_bool(member) for member in inferred.items)
    if isinstance(inferred, types.LiteralType):
        inferred = inferred.fallback
    return isinstance(inferred, types.Instance) and inferred.type.fullname == "builtins.bool"
