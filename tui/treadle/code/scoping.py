"""How each language binds names, as data. Each entry of the table of languages holds one of these."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, slots=True)
class Scoping:
    """The lists are separated by spaces. `pair.key` is the field `key` of a `pair`, and `pair` alone is any child."""

    family: str
    """Languages of one family use each other's names."""
    reach: Literal["jedi", "exports", "paths", "folder", "program"]
    """How a top-level name gets into another file: as jedi finds, by `export` and `import`, by an import that spells
    out its path, by being in the same folder, or by being anywhere in the program."""
    binders: str = ""
    """The places in which a name is declared."""
    patterns: str = ""
    """The places through which a declaration reaches a name, as it does `a` in `[a, b] = pair`."""
    scopes: str = ""
    """Nodes other than functions to which the names declared in them are confined."""
    outward: str = ""
    """Statements such as `global`, by which a function gives a value to a name outside it."""
    members: str = ""
    """The places of the `b` in `a.b`."""
    qualified: str = ""
    """The places of the `b` in `a::b`, where `a` may be a module."""
    token_lists: str = ""
    """Nodes that the grammar leaves as a flat list of tokens, such as the arguments of a macro."""
    labels: str = ""
    """The places of keys and of the names of arguments."""
    contracts: str = ""
    """The places of methods that a type may implement without saying so."""
    selves: str = "this super"
    """What stands for the object or the class inside a method."""
    bare_members: bool = False
    """Whether a method can use the other members of its class by their names alone."""
    names_file: bool = False
    """Whether a class must have the name of its file."""
    capital_exports: bool = False
    """Whether only a name with a capital first letter can be used from another folder."""


PYTHON = Scoping(
    "python",
    "jedi",
    binders="assignment.left augmented_assignment.left for_statement.left for_in_clause.left named_expression.name "
    "as_pattern_target parameters lambda_parameters function_definition.name class_definition.name "
    "import_statement.name import_from_statement.name",
    patterns="pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern typed_parameter "
    "default_parameter.name typed_default_parameter.name aliased_import.alias dotted_name",
    scopes="lambda list_comprehension set_comprehension dictionary_comprehension generator_expression",
    outward="global_statement",
    members="attribute.attribute",
    labels="keyword_argument.name",
    selves="self cls",
)
JAVASCRIPT = Scoping(
    "javascript",
    "exports",
    binders="variable_declarator.name formal_parameters arrow_function.parameter catch_clause.parameter "
    "for_in_statement.left function_declaration.name generator_function_declaration.name class_declaration.name "
    "function_expression.name type_parameter.name",
    patterns="object_pattern array_pattern rest_pattern pair_pattern.value assignment_pattern.left "
    "object_assignment_pattern.left required_parameter.pattern optional_parameter.pattern",
    scopes="statement_block arrow_function function_expression generator_function for_statement for_in_statement "
    "catch_clause",
    members="member_expression.property nested_type_identifier.name",
    labels="pair.key pair_pattern.key method_definition.name property_signature.name method_signature.name "
    "jsx_attribute enum_body enum_assignment.name",
    contracts="method_signature.name property_signature.name pair_pattern.key",
)
GO = Scoping(
    "go",
    "folder",
    binders="short_var_declaration.left range_clause.left var_spec.name const_spec.name parameter_declaration.name "
    "variadic_parameter_declaration.name type_switch_statement.alias",
    patterns="expression_list",
    scopes="block func_literal if_statement for_statement type_switch_statement function_type method_elem",
    members="selector_expression.field qualified_type.name",
    labels="field_declaration.name method_elem.name keyed_element.key",
    contracts="method_elem.name",
    selves="",
    capital_exports=True,
)
RUST = Scoping(
    "rust",
    "paths",
    binders="let_declaration.pattern let_condition.pattern for_expression.pattern parameter.pattern "
    "closure_parameters function_item.name",
    patterns="tuple_pattern reference_pattern mut_pattern ref_pattern slice_pattern",
    scopes="block closure_expression for_expression if_expression while_expression",
    members="field_expression.field",
    qualified="scoped_identifier.name scoped_type_identifier.name",
    labels="field_initializer.field field_pattern.name",
    token_lists="token_tree",
    selves="self Self",
)
C = Scoping(
    "c",
    "program",
    binders="declaration.declarator parameter_declaration.declarator optional_parameter_declaration.declarator "
    "for_range_loop.declarator preproc_params",
    patterns="init_declarator.declarator pointer_declarator.declarator array_declarator.declarator "
    "reference_declarator",
    scopes="compound_statement for_statement for_range_loop lambda_expression",
    members="field_expression.field",
    qualified="qualified_identifier.name",
    labels="field_designator field_declaration.declarator",
    bare_members=True,
)
JAVA = Scoping(
    "java",
    "program",
    binders="variable_declarator.name formal_parameter.name catch_formal_parameter.name enhanced_for_statement.name "
    "lambda_expression.parameters inferred_parameters resource.name",
    scopes="block lambda_expression for_statement enhanced_for_statement catch_clause",
    members="method_invocation.name field_access.field method_reference",
    qualified="scoped_identifier.name scoped_type_identifier",
    bare_members=True,
    names_file=True,
)
CSHARP = replace(
    JAVA,
    family="csharp",
    binders="variable_declarator.name parameter.name foreach_statement.left catch_declaration.name "
    "declaration_expression.name declaration_pattern.name",
    scopes="block lambda_expression for_statement foreach_statement catch_clause",
    members="member_access_expression.name member_binding_expression.name",
    qualified="qualified_name.name",
    labels="argument.name",
    selves="this base",
    names_file=False,
)
RUBY = Scoping(
    "ruby",
    "program",
    binders="assignment.left operator_assignment.left method_parameters block_parameters lambda_parameters for.pattern",
    patterns="left_assignment_list optional_parameter.name keyword_parameter.name splat_parameter block_parameter",
    scopes="block do_block lambda",
    members="call.method",
    qualified="scope_resolution.name",
    selves="self",
    bare_members=True,
)
PHP = Scoping(
    "php",
    "program",
    members="member_call_expression.name nullsafe_member_call_expression.name member_access_expression.name "
    "scoped_call_expression.name class_constant_access_expression",
    qualified="qualified_name",
    labels="variable_name argument.name",
    selves="$this self static parent",
)
BASH = Scoping("bash", "program", selves="")
