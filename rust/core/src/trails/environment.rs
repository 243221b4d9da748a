//! Where an error happened, and how alike two such places are.

use serde::{Deserialize, Serialize};

/// The protocol's limit in a trail. A report's environment is not checked against it.
const MAX_LABEL_PART_BYTES: usize = 64;

/// Any subset of the protocol's `environment`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    os: Option<String>,
    arch: Option<String>,
    runtime: Option<Versioned>,
    packages: Option<Vec<Versioned>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Versioned {
    name: Option<String>,
    version: Option<String>,
}

impl Environment {
    /// A weighted mean over the fields that both have. None if there is no such field.
    pub(super) fn overlap(&self, other: &Self) -> Option<f64> {
        fn same<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<f64> {
            a.zip(b).map(|(a, b)| f64::from(u8::from(a == b)))
        }
        let (mine, theirs) = (self.package_names(), other.package_names());
        let shared = mine.iter().filter(|name| theirs.contains(name)).count();
        let fewest = mine.len().min(theirs.len());
        let parts = [
            (0.3, same(self.os.as_ref(), other.os.as_ref())),
            (0.1, same(self.arch.as_ref(), other.arch.as_ref())),
            (0.2, same(self.runtime_name(), other.runtime_name())),
            (0.2, same(self.runtime_release(), other.runtime_release())),
            (0.2, (fewest > 0).then(|| (shared as f64 / fewest as f64).min(1.0))),
        ];
        let known = parts.iter().filter_map(|(weight, part)| Some((*weight, (*part)?)));
        let (weights, sum) =
            known.fold((0.0, 0.0), |(weights, sum), (weight, part)| (weights + weight, sum + weight * part));
        (weights > 0.0).then(|| sum / weights)
    }

    /// Such as `linux python 3.12`.
    pub(super) fn label(&self) -> String {
        let release = self.runtime_release().map(|(_, version)| version.join("."));
        [self.os.as_deref(), self.runtime_name(), release.as_deref()]
            .into_iter()
            .flatten()
            .map(|part| &part[..part.floor_char_boundary(MAX_LABEL_PART_BYTES)])
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(super) fn runtime_name(&self) -> Option<&str> {
        self.runtime.as_ref()?.name.as_deref()
    }

    fn runtime_release(&self) -> Option<(&str, Vec<&str>)> {
        let version = self.runtime.as_ref()?.version.as_deref().filter(|version| *version != "unknown")?;
        Some((self.runtime_name()?, version.trim_start_matches('v').split('.').take(2).collect()))
    }

    fn package_names(&self) -> Vec<String> {
        self.packages
            .iter()
            .flatten()
            .filter_map(|package| Some(package.name.as_ref()?.to_lowercase()))
            .collect()
    }
}
