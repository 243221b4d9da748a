//! Turns source code into an [`Outline`], in one pass over its syntax tree.
//!
//! A table of roles replaces tree-sitter queries, which every process would first have to compile.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::blanking;
use super::language::{Language, Role};
use super::outline::{Kind, Link, Outline, Part, Usage, import_key, key};
use super::skip::Skip;
use super::syntax::{self, Name, field, name_in, text_of};
use crate::text::identifiers;

const MAX_SYNTAX_DEPTH: usize = 1000;
/// Stops error recovery that has gone quadratic.
const MAX_PARSE_TIME: std::time::Duration = std::time::Duration::from_secs(10);

/// Outlines a file as far as it parses.
pub fn outline(parser: &mut Parser, language: Language, source: &str) -> Result<Outline, Skip> {
    let (blanked, grammar) = (blanking::for_parser(source, language), language.grammar());
    parser.set_language(&grammar.syntax).map_err(|_| Skip::Unreadable)?;
    let started = std::time::Instant::now();
    let mut watch = |_: &ParseState| match started.elapsed() > MAX_PARSE_TIME {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    let mut input = |offset, _| blanked.as_bytes().get(offset..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut input, None, Some(options)).ok_or(Skip::TooComplex)?;

    let mut reader = Reader {
        source,
        language,
        outline: Outline::default(),
        ancestors: Vec::new(),
        open: Vec::new(),
        named_at: usize::MAX,
        imported: None,
    };
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let role = grammar.roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::None);
        if role != Role::None {
            reader.visit(node, role);
        }
        if !matches!(role, Role::Opaque | Role::Import) && cursor.goto_first_child() {
            reader.ancestors.push(node);
            if reader.ancestors.len() > MAX_SYNTAX_DEPTH {
                return Err(Skip::TooComplex);
            }
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Ok(reader.outline);
            }
            reader.ancestors.pop();
        }
    }
}

struct Reader<'a, 'tree> {
    source: &'a str,
    language: Language,
    outline: Outline,
    ancestors: Vec<Node<'tree>>,
    /// The parts around the current node, outermost first.
    open: Vec<usize>,
    /// Where the latest defined or called name starts, so that it is not also taken for a reference.
    named_at: usize,
    /// The latest node that was read as an import. A list of `require` calls is read once for all of them.
    imported: Option<usize>,
}

impl<'a> Reader<'a, '_> {
    fn visit(&mut self, node: Node, role: Role) {
        while self.enclosing().is_some_and(|part| part.span.end <= node.start_byte()) {
            self.open.pop();
        }
        match role {
            Role::Definition(kind) => self.definition(node, kind),
            Role::Binding => self.binding(node),
            Role::Call => self.call(node),
            Role::Import => self.import(node),
            Role::Bases => self.bases(node),
            Role::Identifier | Role::TypeName => self.reference(node, role),
            Role::None | Role::Opaque => {}
        }
    }

    fn enclosing(&self) -> Option<&Part> {
        self.open.last().map(|at| &self.outline.parts[*at])
    }

    fn definition(&mut self, node: Node, kind: Kind) {
        // `struct point p;` names a type without defining it.
        if node.kind().ends_with("_specifier") && field(node, &["body"]).is_none() {
            return;
        }
        let name = field(node, &["name", "declarator", "type"]).and_then(|name| name_in(name, self.source));
        let Some(mut name) = name else { return };
        let receiver = field(node, &["receiver"]).and_then(|list| field(list.named_child(0)?, &["type"]));
        if let Some(receiver) = receiver.and_then(|receiver| name_in(receiver, self.source)) {
            name.qualifier = receiver.text;
        }
        self.open_part(node, kind, name);
        match (self.language, kind) {
            (Language::Python | Language::Rust, Kind::Type) => {
                field(node, &["superclasses", "bounds"]).into_iter().for_each(|list| self.bases(list));
            }
            (Language::Rust, Kind::Implementation) => {
                field(node, &["trait"]).into_iter().for_each(|base| self.base(base))
            }
            (Language::Go, Kind::Type) => self.embedded_types(node),
            _ => {}
        }
    }

    /// Defines a function or class wherever one is bound to a name, and other values at the top level.
    fn binding(&mut self, node: Node) {
        let kind = match field(node, &["value", "right"]).map(|value| value.kind()) {
            Some("arrow_function" | "function_expression" | "generator_function") => Kind::Function,
            Some("class") => Kind::Type,
            _ if self.open.is_empty() && self.ancestors.len() <= 3 && node.kind() != "pair" => Kind::Value,
            _ => return,
        };
        let name =
            field(node, &["name", "left", "key", "property"]).and_then(|name| name_in(name, self.source));
        let Some(mut name) = name else { return };
        if kind == Kind::Value
            && (!name.qualifier.is_empty() || text_of(node, self.source).contains("require("))
        {
            return;
        }
        if matches!(name.qualifier, "exports" | "module" | "self") {
            name.qualifier = "";
        }
        self.open_part(node, kind, name);
    }

    fn open_part(&mut self, node: Node, kind: Kind, name: Name) {
        let container =
            self.enclosing().filter(|part| matches!(part.kind, Kind::Type | Kind::Implementation));
        let owner = match (kind, name.qualifier) {
            (Kind::Implementation, _) => "",
            (_, "") => container.map_or("", |part| &part.name),
            (_, qualifier) => qualifier,
        };
        let earlier = self.outline.parts.last().map(|part| part.signature.start);
        let part = Part {
            kind,
            name: name.text.to_owned(),
            owner: owner.to_owned(),
            parent: self.open.last().copied(),
            span: syntax::extent(node, &self.ancestors, earlier, self.source, self.language),
            signature: syntax::signature(node, name, self.source),
            links: Vec::new(),
        };
        self.named_at = name.start;
        self.open.push(self.outline.parts.len());
        self.outline.parts.push(part);
    }

    fn call(&mut self, node: Node) {
        match syntax::callee(node, self.source) {
            Some(Name { text: "require" | "import", qualifier: "", .. }) => {
                self.import(self.ancestors.last().copied().unwrap_or(node));
            }
            Some(name) => self.link(Usage::Call, name),
            None => {}
        }
    }

    fn import(&mut self, node: Node) {
        if self.imported.replace(node.id()) == Some(node.id()) {
            return;
        }
        self.outline.imports.extend(identifiers(text_of(node, self.source)).take(512).map(key));
        if node.kind() == "import_from_statement"
            && let Some(module) = field(node, &["module_name"])
        {
            let path = text_of(module, self.source);
            let origins =
                if path.starts_with('.') { vec!["."] } else { Vec::from_iter(identifiers(path).take(16)) };
            for name in identifiers(&self.source[module.end_byte()..node.end_byte()]).take(512) {
                self.outline.imports.extend(origins.iter().map(|origin| import_key(origin, name)));
            }
        }
    }

    fn bases(&mut self, list: Node) {
        for child in list.named_children(&mut list.walk()) {
            match child.kind() {
                "type_list" | "extends_clause" | "implements_clause" => self.bases(child),
                _ => self.base(child),
            }
        }
    }

    fn base(&mut self, node: Node) {
        name_in(node, self.source).into_iter().for_each(|name| self.link(Usage::Inherit, name));
    }

    /// Go's nearest thing to inheritance: members of a struct or interface that have no name.
    fn embedded_types(&mut self, definition: Node) {
        let Some(shape) = field(definition, &["type"]) else { return };
        let members = shape.named_child(0).filter(|_| shape.kind() == "struct_type").unwrap_or(shape);
        for member in members.named_children(&mut members.walk()) {
            if matches!(member.kind(), "field_declaration" | "type_elem")
                && field(member, &["name"]).is_none()
            {
                member.named_child(0).into_iter().for_each(|base| self.base(base));
            }
        }
    }

    /// Types, capitalised names, and whatever is passed on or used as a decorator. Most others are locals.
    fn reference(&mut self, node: Node, role: Role) {
        let (text, start) = (text_of(node, self.source), node.start_byte());
        let is_passed = || {
            self.ancestors
                .last()
                .is_some_and(|parent| matches!(parent.kind(), "argument_list" | "arguments" | "decorator"))
        };
        if start != self.named_at
            && (role == Role::TypeName || text.starts_with(char::is_uppercase) || is_passed())
        {
            self.push(start, Link::new(Usage::Reference, text, ""));
        }
    }

    fn link(&mut self, usage: Usage, name: Name<'a>) {
        self.named_at = name.start;
        self.push(name.start, Link::new(usage, name.text, name.qualifier));
    }

    fn push(&mut self, offset: usize, link: Link) {
        match self.open.last() {
            Some(at) => self.outline.parts[*at].links.push(link),
            None => self.outline.loose_links.push((offset, link)),
        }
    }
}
