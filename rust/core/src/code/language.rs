//! The grammars, and what their nodes mean.

use std::sync::OnceLock;

use super::outline::Kind;

/// A language that is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Rust,
    Java,
    C,
    Cpp,
}

/// What a kind of syntax node adds to an outline.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    None,
    Definition(Kind),
    /// An assignment or declarator, which defines something only in some places.
    Binding,
    Call,
    Import,
    /// A list of base classes, interfaces or traits.
    Bases,
    Identifier,
    TypeName,
    /// Holds nothing of interest, so its children are not visited.
    Opaque,
}

/// A grammar with the role of each kind of node, by its number.
pub struct Grammar {
    pub syntax: tree_sitter::Language,
    pub roles: Vec<Role>,
}

impl Language {
    const ALL: [Self; 9] = [
        Self::Python,
        Self::JavaScript,
        Self::TypeScript,
        Self::Tsx,
        Self::Go,
        Self::Rust,
        Self::Java,
        Self::C,
        Self::Cpp,
    ];

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    pub fn of_path(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "rs" => Self::Rust,
            "java" => Self::Java,
            "c" | "h" => Self::C,
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "ipp" | "tcc" => Self::Cpp,
            _ => return None,
        })
    }

    /// Like [`Self::of_path`], but tells a C++ header from a C one.
    pub fn of_file(path: &str, text: &str) -> Option<Self> {
        let is_cpp = |line: &str| {
            ["class ", "namespace ", "template"].iter().any(|word| line.trim_start().starts_with(word))
        };
        let is_header = path.ends_with(".h") || path.ends_with(".H");
        if is_header && text.lines().any(is_cpp) { Some(Self::Cpp) } else { Self::of_path(path) }
    }

    /// One language for each group whose code can call one another.
    pub fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Cpp => Self::C,
            other => other,
        }
    }

    pub fn grammar(self) -> &'static Grammar {
        static GRAMMARS: [OnceLock<Grammar>; 9] = [const { OnceLock::new() }; 9];
        GRAMMARS[self as usize].get_or_init(|| {
            let syntax = tree_sitter::Language::new(match self {
                Self::Python => tree_sitter_python::LANGUAGE,
                Self::JavaScript => tree_sitter_javascript::LANGUAGE,
                Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
                Self::Go => tree_sitter_go::LANGUAGE,
                Self::Rust => tree_sitter_rust::LANGUAGE,
                Self::Java => tree_sitter_java::LANGUAGE,
                Self::C => tree_sitter_c::LANGUAGE,
                Self::Cpp => tree_sitter_cpp::LANGUAGE,
            });
            let name = |id| syntax.node_kind_for_id(id).filter(|_| syntax.node_kind_is_named(id));
            let roles = (0..syntax.node_kind_count() as u16)
                .map(|id| name(id).map_or(Role::None, |kind| self.role(kind)));
            Grammar { roles: roles.collect(), syntax }
        })
    }

    fn role(self, kind: &str) -> Role {
        use Language::{C, Go, Java, JavaScript, Python, Rust};
        match (self.family(), kind) {
            (Python | C, "function_definition")
            | (
                JavaScript,
                "function_declaration" | "generator_function_declaration" | "function_signature",
            )
            | (JavaScript, "method_definition" | "abstract_method_signature")
            | (Go, "function_declaration" | "method_declaration" | "method_elem")
            | (Rust, "function_item" | "function_signature_item" | "macro_definition")
            | (Java, "method_declaration" | "constructor_declaration")
            | (C, "preproc_function_def") => Role::Definition(Kind::Function),

            (Python, "class_definition")
            | (JavaScript | Java, "class_declaration" | "interface_declaration" | "enum_declaration")
            | (JavaScript, "abstract_class_declaration" | "type_alias_declaration")
            | (Go, "type_spec" | "type_alias")
            | (Rust, "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item")
            | (Java, "record_declaration" | "annotation_type_declaration")
            | (C, "struct_specifier" | "union_specifier" | "enum_specifier" | "class_specifier")
            | (C, "type_definition" | "alias_declaration") => Role::Definition(Kind::Type),

            (Rust, "impl_item") => Role::Definition(Kind::Implementation),
            (Rust, "const_item" | "static_item") | (C, "preproc_def") => Role::Definition(Kind::Value),

            (Python, "assignment")
            | (JavaScript, "variable_declarator" | "assignment_expression" | "pair")
            | (JavaScript, "field_definition" | "public_field_definition")
            | (Go, "const_spec" | "var_spec") => Role::Binding,

            (_, "call" | "call_expression" | "new_expression" | "macro_invocation")
            | (Java, "method_invocation" | "object_creation_expression") => Role::Call,

            (_, "import_statement" | "import_from_statement" | "import_declaration")
            | (_, "use_declaration" | "preproc_include" | "using_declaration") => Role::Import,

            (JavaScript, "class_heritage" | "extends_type_clause")
            | (Java, "superclass" | "super_interfaces" | "extends_interfaces")
            | (C, "base_class_clause") => Role::Bases,

            (_, "identifier") => Role::Identifier,
            (_, "type_identifier") => Role::TypeName,
            (_, "string_content" | "string_literal" | "interpreted_string_literal")
            | (_, "line_comment" | "block_comment")
            | (JavaScript, "string" | "regex") => Role::Opaque,
            _ => Role::None,
        }
    }
}
