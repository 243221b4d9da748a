//! Tells whether a process on this machine still runs.
//!
//! Each process locks a file of its own, and the kernel unlocks it however the process ends.
//! Process ids would not do: they are reused, and containers number them differently.

use super::fork::{self, ProcessBound};
use crate::{Result, lock, platform};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(super) struct Presence {
    folder: PathBuf,
    own: Mutex<Option<(u64, File)>>,
}

impl Presence {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        fork::register(Self { folder, own: Mutex::new(None) })
    }

    pub fn id(&self) -> Result<u64> {
        let mut own = lock(&self.own);
        if let Some((id, _)) = *own {
            return Ok(id);
        }
        // A file is unlocked for a moment after it is made, so sweeping and making take turns.
        let turn = platform::open_private(&self.folder.join("turn"))?;
        turn.lock()?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !is_locked(&path)? {
                fs::remove_file(path)?;
            }
        }
        let id = fastrand::u64(..);
        let file = platform::open_private(&self.path(id))?;
        file.lock()?;
        *own = Some((id, file));
        Ok(id)
    }

    pub fn is_present(&self, id: u64) -> Result<bool> {
        is_locked(&self.path(id))
    }

    fn path(&self, id: u64) -> PathBuf {
        self.folder.join(format!("{id:016x}"))
    }
}

impl ProcessBound for Presence {
    fn disown(&self) {
        *lock(&self.own) = None;
    }
}

fn is_locked(path: &Path) -> Result<bool> {
    match File::open(path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
