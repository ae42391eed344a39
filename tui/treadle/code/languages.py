"""The table of languages. Outlines, syntax checks, the index and the merge all read it, so a new language is one entry.

An entry names a tree-sitter grammar, says what that grammar's nodes mean, and lists the ways in which the language
differs from others. Code asks an entry's fields, and never tests a language's name or a file's suffix.
"""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from treadle.code import scoping
from treadle.code.scoping import Scoping


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    """Also the tag of a Markdown code fence."""
    suffixes: str
    """This and the lists of names below are separated by spaces."""
    grammar: str
    """The module and the function in it that give the grammar."""
    scoping: Scoping
    functions: str
    classes: str = ""
    """Whatever may have members: types, modules and implementations."""
    values: str = ""
    imports: str = ""
    importers: str = ""
    """Functions that import, such as `require`. A statement that calls one counts as an import."""
    wrappers: str = ""
    """Nodes that belong to the one definition they hold: its decorators, its `export`, its `const`."""
    groups: str = ""
    """Nodes that hold definitions and add nothing to their names, such as namespaces and `#ifdef`."""
    branches: str = ""
    """Groups that run as ordinary code, in which an assignment is no definition."""
    calls: str = ""
    """Calls that define something when given a label and a body, as `app.get("/", () => {})` does."""
    marks: str = ""
    """Nodes other than comments that stand above a definition and belong to it."""
    frames: tuple[tuple[str, str], ...] = ()
    """Text to put before and after a fragment, such as a method without its class, so that it parses."""
    comment: str = "//"
    exact: bool = True
    """False where the grammar finds errors in valid code, so that an error may warn but not refuse."""
    checker: Literal["grammar", "ast"] = "grammar"
    """What finds syntax errors: the tree-sitter grammar, or the standard library's `ast`."""
    opening: str = ""
    """The tag without which a text is not read as code, such as `<?php`."""
    opening_sign: str = ""
    """What every form of that tag starts with, such as `<?`."""
    overloads: bool = False
    """Whether functions with different parameters may share a name."""
    accessors: str = ""
    """A pattern that finds what makes a function a getter or a setter. One of each may share a name."""
    variants: str = ""
    """A pattern that finds what else lets a definition stand beside a namesake, such as the trait of an `impl`."""
    receiver: str = ""
    """A pattern that finds the `self` in a method's signature, where only that tells a method from a function."""
    methods_in_classes: bool = True
    """False where a method is written at the top level, outside its type."""
    free_functions: bool = False
    """Whether a function with no keyword before it is usual even in a file that has only types so far."""
    constructors: str = ""
    """The names of the methods that set an object up, other than the name of the class."""
    bare_calls: bool = False
    """Whether a name alone, with no brackets after it, can be a call."""
    docstrings: bool = False
    """Whether a function's documentation is a string at the start of its body."""
    blank_lines: int = 1
    """How many blank lines stand between top-level definitions by convention."""
    shares_folder: bool = False
    """Whether a file can use the names of the files beside it without importing them by name."""
    stub_suffixes: str = ""
    """The endings of files that only declare, and never run."""
    dots_as_body: bool = False
    """Whether `...` can be the whole body of a function."""
    test_modules: str = ""
    """The names of the modules in which a source file keeps its own tests."""
    innermost_call_last: bool = False
    """Whether a traceback ends with the place of the error, instead of starting with it."""

    def missing_opening(self, text: str) -> str:
        """What must go before `text` for it to be read as code: `<?php ` for PHP without a tag, else nothing."""
        if self.opening_sign in text:
            return ""
        return f"{self.opening} "


_CLASS_FRAME = ("class _ {", "}")
_SELF_PARAMETER = r"\(\s*&?(mut )?(self|cls)\b"
_PREPROCESSOR = "preproc_if preproc_ifdef preproc_else preproc_elif"

_JAVASCRIPT = Language(
    "javascript",
    ".js .jsx .mjs .cjs",
    "tree_sitter_javascript.language",
    scoping.JAVASCRIPT,
    functions="function_declaration generator_function_declaration method_definition",
    classes="class_declaration",
    values="variable_declarator assignment_expression field_definition pair export_statement",
    imports="import_statement",
    importers="require",
    wrappers="export_statement expression_statement lexical_declaration variable_declaration",
    branches="if_statement else_clause try_statement statement_block",
    calls="call_expression",
    marks="decorator",
    frames=(_CLASS_FRAME, ("_ = {", "}")),
    constructors="constructor",
    accessors=r"(?m)^[\w\s]*?\b(get|set) [#\w$]+\(",
)
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    name="typescript",
    suffixes=".ts .mts .cts",
    grammar="tree_sitter_typescript.language_typescript",
    functions=f"{_JAVASCRIPT.functions} function_signature method_signature abstract_method_signature",
    classes="class_declaration abstract_class_declaration interface_declaration enum_declaration "
    "type_alias_declaration internal_module module",
    values=f"{_JAVASCRIPT.values} public_field_definition property_signature",
    wrappers=f"{_JAVASCRIPT.wrappers} ambient_declaration",
    stub_suffixes=".d.ts .d.mts .d.cts",
)
_C = Language(
    "c",
    ".c",
    "tree_sitter_c.language",
    scoping.C,
    functions="function_definition preproc_function_def",
    classes="struct_specifier union_specifier enum_specifier type_definition",
    values="declaration preproc_def",
    imports="preproc_include",
    groups=f"{_PREPROCESSOR} linkage_specification declaration_list",
    free_functions=True,
    shares_folder=True,
)

LANGUAGES = (
    Language(
        "python",
        ".py .pyi .pyw",
        "tree_sitter_python.language",
        scoping.PYTHON,
        functions="function_definition",
        classes="class_definition",
        values="assignment type_alias_statement",
        imports="import_statement import_from_statement future_import_statement",
        wrappers="decorated_definition expression_statement",
        branches="if_statement elif_clause else_clause try_statement except_clause finally_clause with_statement block",
        comment="#",
        checker="ast",
        accessors=r"(?m)^\s*@(?:\w+\.)?(property|setter|deleter)\b",
        variants=r"@\w+\.register\b.*\s+def _\(.*",
        receiver=_SELF_PARAMETER,
        constructors="__init__",
        docstrings=True,
        blank_lines=2,
        stub_suffixes=".pyi",
        dots_as_body=True,
        innermost_call_last=True,
    ),
    _JAVASCRIPT,
    _TYPESCRIPT,
    replace(_TYPESCRIPT, name="tsx", suffixes=".tsx", grammar="tree_sitter_typescript.language_tsx"),
    Language(
        "go",
        ".go",
        "tree_sitter_go.language",
        scoping.GO,
        functions="function_declaration method_declaration",
        classes="type_spec type_alias",
        values="const_spec var_spec",
        imports="import_declaration",
        wrappers="type_declaration const_declaration var_declaration",
        groups="var_spec_list",
        methods_in_classes=False,
        shares_folder=True,
    ),
    Language(
        "rust",
        ".rs",
        "tree_sitter_rust.language",
        scoping.RUST,
        functions="function_item function_signature_item macro_definition",
        classes="struct_item enum_item union_item trait_item impl_item mod_item type_item",
        values="const_item static_item associated_type field_declaration enum_variant",
        imports="use_declaration extern_crate_declaration",
        groups="foreign_mod_item declaration_list",
        marks="attribute_item",
        frames=(("struct _S {", "}"),),
        variants=r"(?m)^\s*impl\b.* for ",
        receiver=_SELF_PARAMETER,
        constructors="new",
        test_modules="test tests",
    ),
    _C,
    replace(
        _C,
        name="cpp",
        suffixes=".cc .cpp .cxx .h .hh .hpp .hxx",
        grammar="tree_sitter_cpp.language",
        classes=f"{_C.classes} class_specifier alias_declaration",
        values=f"{_C.values} field_declaration concept_definition",
        wrappers="template_declaration",
        groups=f"{_C.groups} namespace_definition",
        frames=(("class _ {", "};"),),
        exact=False,
        overloads=True,
    ),
    Language(
        "java",
        ".java",
        "tree_sitter_java.language",
        scoping.JAVA,
        functions="method_declaration constructor_declaration compact_constructor_declaration "
        "annotation_type_element_declaration",
        classes="class_declaration interface_declaration enum_declaration record_declaration "
        "annotation_type_declaration",
        values="field_declaration constant_declaration local_variable_declaration",
        imports="import_declaration",
        groups="enum_body_declarations",
        frames=(_CLASS_FRAME,),
        overloads=True,
        shares_folder=True,
    ),
    Language(
        "csharp",
        ".cs",
        "tree_sitter_c_sharp.language",
        scoping.CSHARP,
        functions="method_declaration constructor_declaration destructor_declaration local_function_statement "
        "operator_declaration conversion_operator_declaration indexer_declaration",
        classes="class_declaration struct_declaration interface_declaration enum_declaration record_declaration "
        "delegate_declaration",
        values="property_declaration event_declaration variable_declarator",
        imports="using_directive",
        wrappers="global_statement field_declaration event_field_declaration local_declaration_statement "
        "variable_declaration",
        groups=f"{_PREPROCESSOR} namespace_declaration file_scoped_namespace_declaration declaration_list",
        frames=(_CLASS_FRAME,),
        exact=False,
        overloads=True,
        shares_folder=True,
    ),
    Language(
        "ruby",
        ".rb .rake .gemspec .ru",
        "tree_sitter_ruby.language",
        scoping.RUBY,
        functions="method singleton_method",
        classes="class module",
        values="assignment",
        importers="require require_relative",
        wrappers="call argument_list",
        groups="singleton_class body_statement",
        branches="if unless then else elsif begin rescue",
        calls="call",
        comment="#",
        constructors="initialize new",
        bare_calls=True,
        shares_folder=True,
        variants=r"\bdef self\.",
    ),
    Language(
        "php",
        ".php",
        "tree_sitter_php.language_php",
        scoping.PHP,
        functions="function_definition method_declaration",
        classes="class_declaration interface_declaration trait_declaration enum_declaration",
        values="const_element property_element enum_case assignment_expression",
        imports="namespace_use_declaration",
        importers="require require_once include include_once",
        wrappers="const_declaration property_declaration expression_statement",
        groups="namespace_definition compound_statement",
        branches="if_statement else_clause",
        frames=(("<?php", ""), ("<?php class _ {", "}")),
        opening="<?php",
        opening_sign="<?",
        constructors="__construct",
        shares_folder=True,
    ),
    Language(
        "bash",
        ".sh .bash",
        "tree_sitter_bash.language",
        scoping.BASH,
        functions="function_definition",
        values="variable_assignment",
        importers="source .",
        wrappers="declaration_command",
        branches="if_statement else_clause elif_clause",
        comment="#",
        exact=False,
    ),
)

CONSTRUCTORS = frozenset(" ".join(language.constructors for language in LANGUAGES).split())
"""The names that a constructor has in any language."""


def _by_suffix() -> dict[str, Language]:
    table = {}
    for language in LANGUAGES:
        for ending in language.suffixes.split():
            table[ending] = language
    return table


_BY_SUFFIX = _by_suffix()


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(suffix(path))


def is_stub(path: str) -> bool:
    """Whether a file only declares what other files define, as `shapes.pyi` and `shapes.d.ts` do."""
    language = language_of(path)
    return language is not None and path.endswith(tuple(language.stub_suffixes.split()))
