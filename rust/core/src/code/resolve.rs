//! Finds what a use of a name refers to, from owners, imports and folders. No types are inferred.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::analysis::Field;
use super::graph::{DefinitionId, File, Graph};
use super::language::Language;
use super::outline::{Kind, Link, Usage, import_key, key};
use super::paths;
use crate::text::Term;

/// With more equally good targets than this, a link is left unresolved.
const MAX_TARGETS: usize = 2;
/// Bounds the search for the users of a name such as `get`, in pairs of user and namesake.
const MAX_COMPARISONS: usize = 20_000;

/// On a receiver of unknown type, these most likely belong to the standard library.
static STANDARD_METHODS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "add append as_bytes as_ref as_str begin c_str clear clone close Close contains containsKey end equals Error \
     extend find fmt forEach format get hashCode insert into_iter is_empty is_none is_some isEmpty items iter \
     join keys len length map new next pop push push_back put remove replace set size split String to_string \
     toString update values WriteString"
        .split(' ')
        .collect()
});

impl Graph {
    /// What a definition inherits, calls and refers to, in that order.
    pub fn callees(&self, id: DefinitionId) -> Vec<DefinitionId> {
        let mut callees = Vec::new();
        for usage in [Usage::Inherit, Usage::Call, Usage::Reference] {
            let links = self.links(id).iter().filter(|link| link.is(usage));
            let mut found: Vec<_> =
                links.flat_map(|link| self.resolve(id, link, self.named(link.name))).collect();
            found.sort_by_key(|target| self.position(*target));
            found.dedup();
            found.retain(|target| *target != id && !callees.contains(target));
            callees.append(&mut found);
        }
        callees
    }

    /// What inherits, calls or refers to a definition: its own file first, and tests last.
    pub fn callers(&self, id: DefinitionId) -> Vec<DefinitionId> {
        let target = self.definition(id);
        let namesakes = Vec::from_iter(self.named(target.name));
        let links_of = |user| self.links(user).iter().filter(|link| link.name == target.name);
        let mut users: Vec<_> = (self.definition_text.documents_with(Field::Uses.of(target.name)))
            .filter(|user| *user != id && links_of(*user).any(|link| self.affinity(*user, link, id) > 0))
            .collect();
        users.sort_by_key(|user| {
            let file = self.definition(*user).file;
            (self.file(file).is_auxiliary(), file != target.file, self.position(*user))
        });
        users.truncate(MAX_COMPARISONS / namesakes.len().max(1));
        users.retain(|user| {
            links_of(*user).any(|link| self.resolve(*user, link, namesakes.iter().copied()).contains(&id))
        });
        users
    }

    /// The best of the candidates for a link, if few enough are equally good.
    pub fn resolve(
        &self,
        user: DefinitionId,
        link: &Link,
        candidates: impl Iterator<Item = DefinitionId>,
    ) -> Vec<DefinitionId> {
        let (mut best, mut targets) = (1, Vec::new());
        for candidate in candidates {
            let affinity = self.affinity(user, link, candidate);
            if affinity > best {
                best = affinity;
                targets.clear();
            }
            targets.extend((affinity == best).then_some(candidate));
        }
        // Overloads of one name in one file are not rivals.
        let place = |id: &DefinitionId| (self.definition(*id).file, self.definition(*id).owner);
        if targets.len() > MAX_TARGETS && targets.iter().any(|id| place(id) != place(&targets[0])) {
            targets.clear();
        }
        targets
    }

    /// How well a candidate fits a link. 0 rules it out.
    fn affinity(&self, user_id: DefinitionId, link: &Link, candidate: DefinitionId) -> u32 {
        let (user, target) = (self.definition(user_id), self.definition(candidate));
        let (here, there) = (self.file(user.file), self.file(target.file));
        let family = here.language().map(Language::family);
        let is_elsewhere = user.file != target.file;
        let scope =
            target.parent().map(|parent| self.definition(parent)).filter(|scope| scope.is(Kind::Function));
        let is_local = scope.is_some();
        let is_out_of_scope =
            scope.is_some_and(|scope| !scope.bytes.range().contains(&user.signature.range().start));
        if family != there.language().map(Language::family)
            || is_elsewhere && (is_local || there.is_auxiliary() && !here.is_auxiliary())
            || link.is(Usage::Inherit) && (candidate == user_id || !target.is(Kind::Type))
            || is_out_of_scope && target.owner == key("")
            || target.name == target.owner
        {
            return 0;
        }
        let nearness = if is_elsewhere { self.nearness(here, there, link.name) } else { 6 };
        let (none, own) = (key(""), key("self"));
        let has_implicit_this = matches!(family, Some(Language::Java | Language::C));
        let is_bare = link.qualifier == none;

        let goes_by_import = is_bare || target.owner != none;
        if family == Some(Language::Python)
            && is_elsewhere
            && goes_by_import
            && self.imports_namesake(here, candidate)
        {
            return 0;
        }
        if target.owner == none {
            return match link.qualifier {
                // C has one namespace, and its headers hide where a function is defined.
                _ if is_bare && family == Some(Language::C) && link.is(Usage::Call) => nearness + 1,
                _ if is_bare && family == Some(Language::Python) && is_elsewhere => {
                    nearness * u32::from(self.imports(here, link.name))
                }
                _ if is_bare => nearness,
                module if is_elsewhere && [there.module, there.package].contains(&module) => {
                    nearness + 8 * u32::from(self.imports(here, module))
                }
                _ if here.language() == Some(Language::Cpp) && link.qualifier != own => nearness,
                _ => 0,
            };
        }
        let names_imports_statically = matches!(family, Some(Language::Rust | Language::Go | Language::Java));
        let is_on_self = link.qualifier == own || is_bare && has_implicit_this;
        if link.qualifier == target.owner || is_on_self && [user.owner, user.name].contains(&target.owner) {
            16 + nearness
        } else if (is_on_self || link.qualifier == key("super")) && self.inherits(user_id, target.owner) {
            8 + nearness
        } else if is_bare {
            nearness * u32::from(has_implicit_this && target.is(Kind::Type))
        } else if candidate == user_id || names_imports_statically && self.imports(here, link.qualifier) {
            0
        } else {
            self.affinity_of_any_receiver(user_id, candidate, nearness)
        }
    }

    /// The receiver's type is unknown, so the name must be distinctive or the owner in sight.
    fn affinity_of_any_receiver(&self, user: DefinitionId, candidate: DefinitionId, nearness: u32) -> u32 {
        let (here, owner) = (self.file(self.definition(user).file), self.definition(candidate).owner);
        let name = self.label(candidate).rsplit('.').next().unwrap_or_default();
        let is_compound = name.trim_matches('_').chars().skip(1).any(|c| c == '_' || c.is_uppercase());
        let imports_owner = nearness > 0 && self.imports(here, owner);
        let names_owner = self.links(user).iter().any(|link| link.name == owner);
        if (is_compound || imports_owner || names_owner) && !STANDARD_METHODS.contains(name) {
            1 + nearness / 2 + u32::from(imports_owner) + 3 * u32::from(names_owner)
        } else {
            0
        }
    }

    /// Whether a Python file takes a definition's name, or its owner's, from a module that cannot hold it.
    fn imports_namesake(&self, here: &File, id: DefinitionId) -> bool {
        let name = self.label(id).split('.').next().unwrap_or_default();
        let mut origins = paths::module_path(self.path(self.definition(id).file)).split('/').chain(["."]);
        self.imports(here, key(name)) && !origins.any(|origin| self.imports(here, import_key(origin, name)))
    }

    /// From 0 to 5: how clearly one file can see a name in another.
    fn nearness(&self, here: &File, there: &File, name: Term) -> u32 {
        let shares_package = matches!(here.language(), Some(Language::Go | Language::Java));
        if shares_package && here.folder == there.folder {
            return 5;
        }
        if here.language() == Some(Language::Go) {
            return 0;
        }
        match 2 * u32::from(self.imports(here, there.module)) + u32::from(self.imports(here, name)) {
            0 => 0,
            seen => {
                seen + u32::from(self.imports(here, there.package)) + u32::from(here.folder == there.folder)
            }
        }
    }

    /// Whether the type around a definition lists `base` among its bases.
    fn inherits(&self, member: DefinitionId, base: Term) -> bool {
        let links = self.definition(member).parent().map_or(&[][..], |parent| self.links(parent));
        links.iter().take_while(|link| link.is(Usage::Inherit)).any(|link| link.name == base)
    }
}
