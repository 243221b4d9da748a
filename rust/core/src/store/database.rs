//! One SQLite file in WAL mode, shared by threads and processes.

use super::fork::{self, ProcessBound};
use super::queue::{PATIENCE, Queue};
use crate::{Error, Result, lock, platform};
use rusqlite::hooks::Wal;
use rusqlite::{Connection, OpenFlags, ffi};
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

/// How many pages the log gathers before they are copied to the main file.
const CHECKPOINT_PAGES: i32 = 8000;
/// SQLite passes over all cached pages after any commit that splits one, which took a sixth of a
/// write at 48 MB. So the cache is large only during a stretch of reads, such as a replay.
const WRITING_CACHE_KIB: i32 = 2000;
const READING_CACHE_KIB: i32 = 32_000;
const READS_IN_A_STRETCH: u64 = 500;
/// How long a file that was deleted or replaced may stay in use.
const MOVE_NOTICED_WITHIN: Duration = Duration::from_millis(100);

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
    connection: Connection,
    queue: Queue,
    reads_since_write: u64,
    in_place_at: Instant,
}

impl Handle {
    fn has_moved(&mut self) -> bool {
        let mut moved: i32 = 0;
        if self.in_place_at.elapsed() > MOVE_NOTICED_WITHIN {
            self.in_place_at = Instant::now();
            // SAFETY: the connection is open, and this control writes one `int`.
            unsafe {
                let (database, answer) = (c"main".as_ptr(), (&raw mut moved).cast());
                ffi::sqlite3_file_control(
                    self.connection.handle(),
                    database,
                    ffi::SQLITE_FCNTL_HAS_MOVED,
                    answer,
                )
            };
        }
        moved != 0
    }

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
}

impl Database {
    pub fn new(path: PathBuf, format: Format) -> Arc<Self> {
        fork::register(Self { path, format, handle: Mutex::new(None), checkpointing: AtomicBool::new(false) })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_handle(|handle| {
            handle.note_read()?;
            work(&handle.connection)
        })
    }

    /// Runs `work` as the only writer, outside a transaction.
    pub fn in_turn<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_handle(|handle| {
            handle.note_write()?;
            let _turn = handle.queue.take_turn()?;
            work(&handle.connection)
        })
    }

    pub fn write<T>(self: &Arc<Self>, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let result = self.in_turn(|connection| transact(connection, work));
        if LOG_PAGES.take() > CHECKPOINT_PAGES && !self.checkpointing.swap(true, Ordering::AcqRel) {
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
    fn checkpoint(&self) -> Result<()> {
        const COPY: &str = "PRAGMA wal_checkpoint(PASSIVE)";
        if lock(&self.handle).is_some() {
            self.connect()?.execute_batch(COPY)?;
            self.in_turn(|connection| Ok(connection.execute_batch(COPY)?))?;
        }
        Ok(())
    }

    fn with_handle<T>(&self, work: impl FnOnce(&mut Handle) -> Result<T>) -> Result<T> {
        let mut slot = lock(&self.handle);
        slot.take_if(Handle::has_moved);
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
        let mut queue = Queue::open(self.sibling("-queue"))?;
        // Only its maker needs the turn, so a writer that is stopped holds no reader up.
        let turn = if self.path.metadata().is_ok_and(|file| file.len() > 0) {
            None
        } else {
            Some(queue.take_turn()?)
        };
        if !self.path.exists() {
            platform::open_private(&self.path)?;
        }
        let mut connection = self.connect()?;
        if version_of(&connection)? != self.format.version {
            let _turn = turn.map_or_else(|| queue.take_turn(), Ok)?;
            self.check_format(&connection)?;
        }
        // A copy made with `VACUUM INTO` has another mode. One that cannot be changed can still be read.
        let _ = connection.execute_batch("PRAGMA journal_mode = WAL");
        // A hook of our own also switches SQLite's automatic checkpoints off.
        connection.wal_hook(Some(|_: &mut Wal, pages| {
            LOG_PAGES.set(pages);
            Ok(())
        }))?;
        Ok(Handle { connection, queue, reads_since_write: 0, in_place_at: Instant::now() })
    }

    fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(PATIENCE)?;
        connection.pragma_update(None, "synchronous", if self.format.precious { "NORMAL" } else { "OFF" })?;
        set_cache(&connection, WRITING_CACHE_KIB)?;
        Ok(connection)
    }

    fn check_format(&self, connection: &Connection) -> Result<()> {
        let Format { version, schema, .. } = self.format;
        match version_of(connection)? {
            0 => {
                connection.execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
                transact(connection, |connection| {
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

fn version_of(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Like rusqlite's own transactions, but with cached statements: parsing them took a fifth of a write.
fn transact<T>(connection: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    struct Unfinished<'a>(&'a Connection);
    impl Drop for Unfinished<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let _unfinished = Unfinished(connection);
    let value = work(connection)?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(value)
}
