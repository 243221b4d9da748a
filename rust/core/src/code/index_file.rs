//! The index on disk: one file for each root, replaced whole.
//!
//! A file holds a graph together with the stamps that it was built from. Whichever process renames
//! its file last therefore leaves a valid one, and neither readers nor writers need a lock.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_128;

use super::graph::Graph;
use super::walk::Tree;
use crate::{Error, Result, columns, platform};

/// Raise this with any change to a table, a grammar, the skip rules or the terms.
const FORMAT_VERSION: u32 = 3;
/// A draft, or a file that this version cannot read, may be in use by another process until then.
const MAX_STRAY_AGE: Duration = Duration::from_secs(86_400);
const FOLDER: &str = "code";

pub fn location(root: &Path, state: &Path) -> PathBuf {
    state.join(FOLDER).join(format!("{:032x}.index", xxh3_128(root.as_os_str().as_encoded_bytes())))
}

/// `None` if there is no file, or it has another format version.
pub fn load(path: &Path) -> Result<Option<(Tree, Graph)>> {
    let mut input = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => BufReader::new(opened?),
    };
    if read_root(&mut input)?.is_none() {
        return Ok(None);
    }
    let tree = rmp_serde::from_slice(&columns::read::<u8>(&mut input)?)?;
    Ok(Some((tree, Graph::load(&mut input)?)))
}

/// `None` if the file has another format version.
fn read_root(input: &mut impl Read) -> Result<Option<String>> {
    if columns::read::<u32>(input)? != [FORMAT_VERSION] {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&columns::read(input)?).into()))
}

/// Deletes the indexes of roots that are gone, and what killed processes left. Any of it can be rebuilt.
pub fn evict_abandoned(state: &Path) {
    for entry in fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_index = path.extension().is_some_and(|extension| extension == "index");
        if !is_index && path.extension().is_none_or(|extension| extension != "draft") {
            continue;
        }
        let root = File::open(&path).ok().and_then(|mut file| read_root(&mut file).ok()?);
        let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        let is_abandoned = match root {
            Some(root) if is_index => matches!(fs::exists(root), Ok(false)),
            _ => age > Some(MAX_STRAY_AGE),
        };
        if is_abandoned {
            let _ = fs::remove_file(path);
        }
    }
}

/// There is no `fsync`: a file torn by a power cut fails its checksums and is rebuilt.
pub fn save(path: &Path, root: &Path, tree: &Tree, graph: &mut Graph) -> Result<()> {
    let draft =
        path.with_extension(format!("{:016x}.draft", fastrand::u64(..) ^ u64::from(std::process::id())));
    let saved = write(&draft, root, tree, graph).and_then(|()| Ok(fs::rename(&draft, path)?));
    if saved.is_err() {
        let _ = fs::remove_file(&draft);
    }
    saved
}

fn write(path: &Path, root: &Path, tree: &Tree, graph: &mut Graph) -> Result<()> {
    let mut output = BufWriter::new(platform::open_private(path)?);
    columns::write(&mut output, &[FORMAT_VERSION])?;
    columns::write(&mut output, root.as_os_str().as_encoded_bytes())?;
    columns::write(&mut output, &rmp_serde::to_vec(tree).map_err(|error| Error::Store(error.to_string()))?)?;
    graph.save(&mut output)?;
    Ok(output.flush()?)
}
