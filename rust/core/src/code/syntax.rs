//! Reads names and extents from syntax nodes, whose field names the grammars mostly share.

use std::ops::Range;

use tree_sitter::Node;

use super::language::Language;

/// Stands for a receiver that has no name, as in `f().g()`.
const UNNAMED: &str = "?";
/// Declarators and qualified names nest less than this in real code.
const MAX_STEPS: usize = 12;
/// Room for what precedes a definition's node on its line, such as `export const`.
const MAX_KEYWORD_BYTES: usize = 32;

/// A name, and the name before its dot or `::`, which may be empty.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub qualifier: &'a str,
    pub start: usize,
}

pub fn text_of<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn field<'tree>(node: Node<'tree>, names: &[&str]) -> Option<Node<'tree>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// The name in an identifier, member access, path, generic type or declarator.
pub fn name_in<'a>(node: Node, source: &'a str) -> Option<Name<'a>> {
    let (name, receiver) = descend(node)?;
    let qualifier = receiver.map_or("", |receiver| receiver_name(receiver, source));
    let text = source.get(name.byte_range()).filter(|text| !text.is_empty())?;
    Some(Name { text, qualifier, start: name.start_byte() })
}

/// The name of what a call node calls.
pub fn callee<'a>(call: Node, source: &'a str) -> Option<Name<'a>> {
    name_in(field(call, &["function", "constructor", "macro", "type"]).unwrap_or(call), source)
}

fn receiver_name<'a>(receiver: Node, source: &'a str) -> &'a str {
    let text = text_of(receiver, source);
    if text == "super" || text.starts_with("super(") {
        return "super";
    }
    let name = descend(receiver).filter(|_| !text.ends_with(')')).map(|(name, _)| text_of(name, source));
    match name.unwrap_or(UNNAMED) {
        "self" | "Self" | "this" | "cls" => "self",
        "prototype" => field(receiver, &["object"]).map_or(UNNAMED, |class| text_of(class, source)),
        other => other,
    }
}

/// The node of the name itself, and its nearest receiver.
fn descend(mut node: Node) -> Option<(Node, Option<Node>)> {
    let mut receiver = None;
    for _ in 0..MAX_STEPS {
        if node.child_count() == 0 {
            return Some((node, receiver));
        }
        let (inner, outer) = match node.kind() {
            "attribute" | "member_expression" => {
                (field(node, &["attribute", "property"]), field(node, &["object"]))
            }
            "method_invocation" | "field_access" => {
                (field(node, &["name", "field"]), field(node, &["object"]))
            }
            "selector_expression" | "field_expression" => (field(node, &["field"]), node.named_child(0)),
            "scoped_identifier"
            | "scoped_type_identifier"
            | "qualified_identifier"
            | "qualified_type"
            | "nested_type_identifier" => {
                let last = node.named_child(node.named_child_count().checked_sub(1)? as _);
                (last, node.named_child(0).filter(|first| Some(*first) != last))
            }
            "generic_type"
            | "generic_function"
            | "template_type"
            | "template_function"
            | "template_method"
            | "subscript"
            | "pointer_type"
            | "reference_declarator"
            | "parenthesized_declarator" => (node.named_child(0), None),
            "reference_type" => (field(node, &["type"]), None),
            "destructor_name" | "operator_name" => return Some((node, receiver)),
            _ => (field(node, &["declarator"]), None),
        };
        (node, receiver) = (inner?, outer.or(receiver));
    }
    None
}

/// A definition with its wrappers (`export`, decorators, `template`) and the comments just above.
///
/// The line of the definition before it, at `earlier`, is no comment even if it starts like one, as `* items() {}` does.
pub fn extent(
    node: Node,
    ancestors: &[Node],
    earlier: Option<usize>,
    source: &str,
    language: Language,
) -> Range<usize> {
    let mut outer = node;
    for wrapper in ancestors.iter().rev() {
        let wraps = match wrapper.kind() {
            "decorated_definition" | "export_statement" | "template_declaration" | "expression_statement" => {
                true
            }
            "lexical_declaration"
            | "variable_declaration"
            | "type_declaration"
            | "const_declaration"
            | "var_declaration" => wrapper.named_child_count() == 1,
            _ => false,
        };
        if !wraps {
            break;
        }
        outer = *wrapper;
    }
    let marks: &[&str] = match language {
        Language::Python => &["#"],
        _ => &["//", "/*", "* ", "*\n", "*\r", "*/", "#["],
    };
    let mut start = line_start(source, outer.start_byte());
    // Looking at lines, not siblings: tree-sitter finds a sibling by a search from the root.
    while start > 0 && source.as_bytes()[start - 1] == b'\n' {
        let previous = source[..start - 1].rfind('\n').map_or(0, |at| at + 1);
        let line = source[previous..start].trim_start();
        if earlier >= Some(previous) || !marks.iter().any(|mark| line.starts_with(mark)) {
            break;
        }
        start = previous;
    }
    start..source.ceil_char_boundary(outer.end_byte())
}

/// Moves an offset back over indentation.
fn line_start(source: &str, offset: usize) -> usize {
    source[..source.floor_char_boundary(offset)].trim_end_matches([' ', '\t']).len()
}

/// A definition up to its body, or else its first line, without leading annotations.
pub fn signature(node: Node, name: Name, source: &str) -> Range<usize> {
    let line = source[..name.start].rfind('\n').map_or(0, |at| at + 1);
    let start = if node.start_byte() <= line + MAX_KEYWORD_BYTES { line } else { node.start_byte() };
    let body = field(node, &["body"]).or_else(|| field(field(node, &["value", "right"])?, &["body"]));
    let end = match body.filter(|body| body.start_byte() > name.start) {
        Some(body) => body.start_byte(),
        None => source[name.start..].find('\n').map_or(source.len(), |length| name.start + length),
    };
    start..source.floor_char_boundary(end).max(start)
}
