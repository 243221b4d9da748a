//! One SQLite file in WAL mode, shared by threads and processes.

use super::fork::{self, ProcessBound};
use super::snapshot::{LONGEST_KEPT, Snapshot};
use crate::{Error, Result, lock, platform};
use rusqlite::hooks::Wal;
use rusqlite::{Connection, OpenFlags, ffi};
use std::cell::Cell;
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

/// How many pages the log gathers before they are copied to the main file.
const CHECKPOINT_PAGES: i32 = 8000;
/// SQLite passes over all cached pages after any commit that splits one, which took a sixth of a
/// write at 48 MB. So the cache is large only during a stretch of reads, such as a replay.
const WRITING_CACHE_KIB: i32 = 2000;
const READING_CACHE_KIB: i32 = 32_000;
const READS_IN_A_STRETCH: u64 = 500;
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

thread_local!(static LOG_PAGES: Cell<i32> = const { Cell::new(0) });

/// What a kind of file holds.
pub(super) struct Format {
    pub version: i64,
    pub schema: &'static str,
    /// A file that is not precious skips `fsync`, and is replaced if it is found damaged.
    pub precious: bool,
}

pub(super) struct Database {
    path: PathBuf,
    format: Format,
    handle: Mutex<Option<Handle>>,
    checkpointing: AtomicBool,
}

struct Handle {
    /// Before the connection, so that it is dropped first.
    snapshot: Snapshot,
    connection: Connection,
    /// Writers line up on this file's lock, because SQLite's busy handler starves some of them.
    queue: File,
    reads_since_write: u64,
}

impl Handle {
    fn note_read(&mut self) -> Result<()> {
        self.reads_since_write += 1;
        if self.reads_since_write == READS_IN_A_STRETCH {
            set_cache(&self.connection, READING_CACHE_KIB)?;
        }
        Ok(())
    }

    fn note_write(&mut self) -> Result<()> {
        if std::mem::take(&mut self.reads_since_write) >= READS_IN_A_STRETCH {
            set_cache(&self.connection, WRITING_CACHE_KIB)?;
        }
        Ok(())
    }

    /// Waits with no snapshot kept, because whoever has the turn may be waiting for readers.
    fn take_turn(&mut self) -> Result<()> {
        if !self.snapshot.is_kept() || self.queue.try_lock().is_err() {
            self.snapshot.let_go();
            await_turn(&self.queue)?;
        }
        Ok(())
    }

    fn write<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.note_write()?;
        self.take_turn()?;
        let _turn = Turn(&self.queue);
        // From a kept snapshot, SQLite neither waits for another program's write nor follows one.
        if !self.snapshot.is_kept() || begin(&self.connection).is_err() {
            self.snapshot.let_go();
            begin(&self.connection)?;
        }
        let value = commit_after(&self.connection, work)?;
        if LOG_PAGES.get() > 0 {
            self.snapshot.note_own_commit();
        }
        Ok(value)
    }
}

impl Database {
    pub fn new(path: PathBuf, format: Format) -> Arc<Self> {
        fork::register(Self { path, format, handle: Mutex::new(None), checkpointing: AtomicBool::new(false) })
    }

    pub fn read<T>(self: &Arc<Self>, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_handle(|handle| {
            handle.note_read()?;
            work(&handle.connection)
        })
    }

    /// Runs `work` as the only writer, outside a transaction.
    pub fn in_turn<T>(self: &Arc<Self>, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_handle(|handle| {
            handle.note_write()?;
            handle.snapshot.let_go();
            await_turn(&handle.queue)?;
            let _turn = Turn(&handle.queue);
            work(&handle.connection)
        })
    }

    pub fn write<T>(self: &Arc<Self>, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        LOG_PAGES.set(0);
        let result = self.with_handle(|handle| handle.write(work));
        if LOG_PAGES.get() > CHECKPOINT_PAGES && !self.checkpointing.swap(true, Ordering::AcqRel) {
            let database = Arc::clone(self);
            let spawned = std::thread::Builder::new().spawn(move || {
                let _gate = fork::gate();
                // A failed checkpoint loses nothing, and the next write starts another.
                let _ = database.checkpoint();
                database.checkpointing.store(false, Ordering::Release);
            });
            self.checkpointing.fetch_and(spawned.is_ok(), Ordering::AcqRel);
        }
        result
    }

    /// Copies the bulk of the log beside the writers, and the rest in a turn of its own: the log
    /// only starts over once all of it has been copied.
    fn checkpoint(self: &Arc<Self>) -> Result<()> {
        const COPY: &str = "PRAGMA wal_checkpoint(PASSIVE)";
        if self.let_go() {
            self.connect()?.execute_batch(COPY)?;
            self.in_turn(|connection| Ok(connection.execute_batch(COPY)?))?;
        }
        Ok(())
    }

    /// Lets go of a kept snapshot. False if the file is not open.
    fn let_go(&self) -> bool {
        lock(&self.handle).as_mut().map(|handle| handle.snapshot.let_go()).is_some()
    }

    /// False if there is no thread to be had.
    fn let_go_later(self: &Arc<Self>) -> bool {
        let database = Arc::downgrade(self);
        let timer = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(LONGEST_KEPT);
            let _gate = fork::gate();
            database.upgrade().map(|database| database.let_go());
        });
        timer.is_ok()
    }

    fn with_handle<T>(self: &Arc<Self>, work: impl FnOnce(&mut Handle) -> Result<T>) -> Result<T> {
        let work = |handle: &mut Handle| {
            handle.snapshot.drop_if_stale();
            let value = work(handle).inspect_err(|_| handle.snapshot.let_go())?;
            if handle.snapshot.is_worth_keeping() && self.let_go_later() {
                handle.snapshot.keep(&handle.connection);
            }
            Ok(value)
        };
        let mut slot = lock(&self.handle);
        let result = match &mut *slot {
            Some(handle) => work(handle),
            None => self.open().and_then(|handle| work(slot.insert(handle))),
        };
        if matches!(result, Err(Error::Corrupt(_))) && !self.format.precious {
            *slot = None;
            for suffix in ["", "-wal", "-shm"] {
                let _ = std::fs::remove_file(self.sibling(suffix));
            }
        }
        result.map_err(|error| error.at(self.path.display()))
    }

    fn open(&self) -> Result<Handle> {
        static SET_UP: Once = Once::new();
        SET_UP.call_once(|| {
            // Counting allocations takes a lock around each. SAFETY: no connection has been opened yet.
            unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
            platform::harden_sqlite_locks();
        });
        let queue = platform::open_private(&self.sibling("-queue"))?;
        await_turn(&queue)?;
        let turn = Turn(&queue);
        if !self.path.exists() {
            platform::open_private(&self.path)?;
        }
        let mut connection = self.connect()?;
        self.check_format(&connection)?;
        drop(turn);
        // A hook of our own also switches SQLite's automatic checkpoints off.
        connection.wal_hook(Some(|_: &mut Wal, pages| {
            LOG_PAGES.set(pages);
            Ok(())
        }))?;
        Ok(Handle { snapshot: Snapshot::new(&connection), connection, queue, reads_since_write: 0 })
    }

    fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.pragma_update(None, "synchronous", if self.format.precious { "NORMAL" } else { "OFF" })?;
        set_cache(&connection, WRITING_CACHE_KIB)?;
        Ok(connection)
    }

    fn check_format(&self, connection: &Connection) -> Result<()> {
        let Format { version, schema, .. } = self.format;
        match connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? {
            0 => {
                connection.execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
                begin(connection)?;
                commit_after(connection, |connection| {
                    Ok(connection.execute_batch(&format!("{schema}; PRAGMA user_version = {version}"))?)
                })
            }
            found if found == version => Ok(()),
            found => Err(Error::Store(format!(
                "its format is {found} and this Messor reads format {version}: upgrade Messor"
            ))),
        }
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(suffix);
        name.into()
    }
}

impl ProcessBound for Database {
    fn close(&self) {
        *lock(&self.handle) = None;
    }

    fn disown(&self) {
        self.checkpointing.store(false, Ordering::Release);
    }
}

fn set_cache(connection: &Connection, kib: i32) -> Result<()> {
    Ok(connection.pragma_update(None, "cache_size", -kib)?)
}

fn await_turn(queue: &File) -> Result<()> {
    while let Err(error) = queue.lock() {
        if error.kind() != std::io::ErrorKind::Interrupted {
            return Err(error.into());
        }
    }
    Ok(())
}

/// Ends a turn when it is dropped.
struct Turn<'a>(&'a File);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Unlike rusqlite's own transactions, these cache their statements: parsing them took a fifth of a write.
fn begin(connection: &Connection) -> Result<()> {
    Ok(connection.prepare_cached("BEGIN IMMEDIATE")?.execute([]).map(drop)?)
}

fn commit_after<T>(connection: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    struct Unfinished<'a>(&'a Connection);
    impl Drop for Unfinished<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }
    let _unfinished = Unfinished(connection);
    let value = work(connection)?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(value)
}
