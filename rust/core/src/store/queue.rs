//! Writers line up on a file's lock, because SQLite's busy handler starves some of them.

use crate::{Error, Result, platform};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

/// How long a writer waits for another, which may have been stopped in its turn.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Queue {
    path: PathBuf,
    file: Arc<File>,
}

/// Ends when it is dropped.
pub(super) struct Turn(Arc<File>);

impl Queue {
    pub fn open(path: PathBuf) -> Result<Self> {
        Ok(Self { file: Arc::new(platform::open_private(&path)?), path })
    }

    pub fn take_turn(&mut self) -> Result<Turn> {
        match self.file.try_lock() {
            Ok(()) => return Ok(Turn(self.file.clone())),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => {}
        }
        // The system's wait is fair but has no timeout, so another thread makes it.
        let ((sender, receiver), file) = (mpsc::channel(), self.file.clone());
        thread::Builder::new().spawn(move || drop(sender.send(wait_for(file))))?;
        if let Ok(turn) = receiver.recv_timeout(PATIENCE) {
            return Ok(turn?);
        }
        // That thread will take the lock and let it go, which must not end a later turn of ours.
        self.file = Arc::new(platform::open_private(&self.path)?);
        Err(Error::Store(format!(
            "another process has been writing for {} s: it may be stopped",
            PATIENCE.as_secs()
        )))
    }
}

fn wait_for(file: Arc<File>) -> io::Result<Turn> {
    loop {
        match file.lock() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            locked => return locked.map(|()| Turn(file)),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
