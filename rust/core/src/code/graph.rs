//! The files and definitions of a repository, in flat tables that load in one copy.

use std::io::{Read, Write};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::analysis::{Analysis, Field};
use super::language::Language;
use super::outline::{Kind, Link, key};
use super::paths::{self, split};
use crate::text::{DocumentId, Index, Term};
use crate::{Error, Result, columns};

/// A row of the file table, and that file's document.
pub type FileId = DocumentId;
/// A row of the definition table, and that definition's document.
pub type DefinitionId = DocumentId;

const NONE: u32 = u32::MAX;

/// A range of rows or bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Span(pub u32, pub u32);

impl Span {
    fn of(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }

    fn appended<T: Copy>(table: &mut Vec<T>, rows: &[T]) -> Self {
        table.extend(rows);
        Self::of(table.len() - rows.len()..table.len())
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct File {
    pub content_hash: u64,
    /// The last name of its module path, and the one before.
    pub module: Term,
    pub package: Term,
    pub folder: Term,
    path: Span,
    definitions: Span,
    imports: Span,
    pub tokens: u32,
    language: u16,
    auxiliary: u16,
}

impl File {
    pub fn language(&self) -> Option<Language> {
        Language::from_number(self.language.into())
    }

    pub fn is_auxiliary(&self) -> bool {
        self.auxiliary != 0
    }

    pub fn definitions(&self) -> Range<DefinitionId> {
        self.definitions.0..self.definitions.1
    }
}

/// A definition, or a section of other text.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Definition {
    pub name: Term,
    pub owner: Term,
    label: Span,
    pub bytes: Span,
    pub signature: Span,
    links: Span,
    pub first_line: u32,
    pub last_line: u32,
    pub file: FileId,
    parent: DefinitionId,
    kind: u64,
}

impl Definition {
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u64
    }

    pub fn parent(&self) -> Option<DefinitionId> {
        (self.parent != NONE).then_some(self.parent)
    }
}

/// Rows are only ever appended. The text indexes know which are live.
#[derive(Default)]
pub struct Graph {
    pub file_text: Index,
    pub definition_text: Index,
    files: Vec<File>,
    definitions: Vec<Definition>,
    links: Vec<Link>,
    imports: Vec<Term>,
    strings: String,
}

impl Graph {
    pub fn add(&mut self, path: &str, content_hash: u64, analysis: &Analysis) -> FileId {
        let (file, first) = (self.file_text.add(&analysis.whole), self.definitions.len());
        for (part, (document, [first_line, last_line])) in analysis.outline.parts.iter().zip(&analysis.parts)
        {
            self.definition_text.add(document);
            let dot = if part.owner.is_empty() { "" } else { "." };
            let label = self.add_string(&[&part.owner, dot, &part.name]);
            self.definitions.push(Definition {
                name: key(&part.name),
                owner: key(&part.owner),
                label,
                bytes: Span::of(part.span.clone()),
                signature: Span::of(part.signature.clone()),
                links: Span::appended(&mut self.links, &part.links),
                first_line: *first_line,
                last_line: *last_line,
                file,
                parent: part.parent.map_or(NONE, |parent| (first + parent) as u32),
                kind: part.kind as u64,
            });
        }
        let is_go = analysis.language == Some(Language::Go);
        let module_path = if is_go { split(path).0.trim_end_matches('/') } else { paths::module_path(path) };
        // Imports are cut into identifiers, so `./shopping-cart` is known by its last one.
        let mut names =
            module_path.rsplit('/').map(|name| key(name.rsplit(['-', '.']).next().unwrap_or(name)));
        let row = File {
            content_hash,
            module: names.next().unwrap_or(key("")),
            package: names.next().unwrap_or(key("")),
            folder: key(split(path).0),
            path: self.add_string(&[path]),
            definitions: Span::of(first..self.definitions.len()),
            imports: Span::appended(&mut self.imports, &analysis.outline.imports),
            tokens: analysis.tokens as u32,
            language: analysis.language.map_or(u16::MAX, |language| language as u16),
            auxiliary: paths::is_auxiliary(path).into(),
        };
        self.files.push(row);
        file
    }

    pub fn remove(&mut self, file: FileId) {
        self.file_text.remove(file);
        for definition in self.file(file).definitions() {
            self.definition_text.remove(definition);
        }
    }

    /// Whether removed rows outnumber live ones by enough to pay for a rebuild.
    pub fn is_mostly_dead(&self) -> bool {
        self.definitions.len() > 2 * self.definition_text.len() + 10_000
    }

    /// One more than the highest file number.
    pub fn file_slots(&self) -> usize {
        self.files.len()
    }

    pub fn live_files(&self) -> impl Iterator<Item = FileId> {
        (0..self.files.len() as FileId).filter(|file| self.file_text.contains(*file))
    }

    pub fn file(&self, file: FileId) -> &File {
        &self.files[file as usize]
    }

    pub fn path(&self, file: FileId) -> &str {
        &self.strings[self.file(file).path.range()]
    }

    /// Whether a name occurs in one of the file's imports.
    pub fn imports(&self, file: &File, name: Term) -> bool {
        self.imports[file.imports.range()].binary_search(&name).is_ok()
    }

    pub fn definition(&self, id: DefinitionId) -> &Definition {
        &self.definitions[id as usize]
    }

    /// `Owner.name`, or the name alone.
    pub fn label(&self, id: DefinitionId) -> &str {
        &self.strings[self.definition(id).label.range()]
    }

    pub fn links(&self, id: DefinitionId) -> &[Link] {
        &self.links[self.definition(id).links.range()]
    }

    /// The definitions with this name, in no order that may be relied on.
    pub fn named(&self, name: Term) -> impl Iterator<Item = DefinitionId> {
        let found = self.definition_text.documents_with(Field::Defines.of(name));
        found.filter(|id| !self.definition(*id).is(Kind::Implementation))
    }

    /// A sort key that, unlike a row number, does not depend on the order of indexing.
    pub fn position(&self, id: DefinitionId) -> (&str, u32, DefinitionId) {
        let definition = self.definition(id);
        (self.path(definition.file), definition.bytes.0, id)
    }

    pub fn save(&mut self, output: &mut impl Write) -> Result<()> {
        self.file_text.save(output)?;
        self.definition_text.save(output)?;
        columns::write(output, &self.files)?;
        columns::write(output, &self.definitions)?;
        columns::write(output, &self.links)?;
        columns::write(output, &self.imports)?;
        columns::write(output, self.strings.as_bytes())
    }

    pub fn load(input: &mut impl Read) -> Result<Self> {
        Ok(Self {
            file_text: Index::load(input)?,
            definition_text: Index::load(input)?,
            files: columns::read(input)?,
            definitions: columns::read(input)?,
            links: columns::read(input)?,
            imports: columns::read(input)?,
            strings: String::from_utf8(columns::read(input)?)
                .map_err(|error| Error::Corrupt(error.to_string()))?,
        })
    }

    fn add_string(&mut self, pieces: &[&str]) -> Span {
        let start = self.strings.len();
        self.strings.extend(pieces.iter().copied());
        Span::of(start..self.strings.len())
    }
}
