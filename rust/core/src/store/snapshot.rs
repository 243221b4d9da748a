//! Keeps a connection's read lock from one use to the next, while it is busy and nobody else writes.
//!
//! Taking and dropping that lock costs a third of a look-up, and four system calls of a commit.
//! Each use first compares the log's header, which every commit changes in shared memory, so a kept
//! snapshot is never read once it is stale. The header is described at <https://sqlite.org/walformat.html>.

use rusqlite::{Connection, ffi};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// A kept snapshot stops the log from starting over, so it is soon let go.
pub(super) const LONGEST_KEPT: Duration = Duration::from_millis(100);
/// Writers that each kept a snapshot would never all be without one.
const ALONE_FOR: Duration = Duration::from_secs(1);
/// Letting go in time takes a thread, which pays only for uses that come this fast.
const BURST: (u32, Duration) = (16, Duration::from_millis(20));
const REGION_BYTES: i32 = 32_768;
const COMMIT_COUNT: usize = 2;

type Header = [u32; 12];

/// It must be dropped before its connection, and used only with that one.
pub(super) struct Snapshot {
    shared: Option<NonNull<[AtomicU32; 12]>>,
    seen: Header,
    other_wrote_at: Option<Instant>,
    burst: (u32, Instant),
    /// SQLite keeps its read lock, also across commits, while any statement is unfinished.
    unfinished: *mut ffi::sqlite3_stmt,
}

// SAFETY: it moves only together with its connection, which may change threads.
unsafe impl Send for Snapshot {}

impl Snapshot {
    /// The connection must have read its file already.
    pub fn new(connection: &Connection) -> Self {
        let mut snapshot = Self {
            shared: shared_header(connection),
            seen: Header::default(),
            other_wrote_at: None,
            burst: (0, Instant::now()),
            unfinished: ptr::null_mut(),
        };
        snapshot.seen = snapshot.header();
        snapshot
    }

    pub fn is_kept(&self) -> bool {
        !self.unfinished.is_null()
    }

    /// Call this before each use.
    pub fn drop_if_stale(&mut self) {
        let header = self.header();
        if header != self.seen {
            self.let_go();
            (self.seen, self.other_wrote_at) = (header, Some(Instant::now()));
        }
    }

    /// Call this after a commit that wrote pages. Any further commit leaves the snapshot stale.
    pub fn note_own_commit(&mut self) {
        let header = self.header();
        if header[COMMIT_COUNT] == self.seen[COMMIT_COUNT].wrapping_add(1) {
            self.seen = header;
        }
    }

    /// Counts a use, and says whether to keep the snapshot from now on.
    pub fn is_worth_keeping(&mut self) -> bool {
        self.burst.0 += u32::from(!self.is_kept() && self.shared.is_some());
        if self.burst.0 < BURST.0 {
            return false;
        }
        let (_, began) = std::mem::replace(&mut self.burst, (0, Instant::now()));
        began.elapsed() < BURST.1 && self.other_wrote_at.is_none_or(|at| at.elapsed() > ALONE_FOR)
    }

    pub fn keep(&mut self, connection: &Connection) {
        self.let_go();
        let query = c"SELECT 1 FROM sqlite_schema".as_ptr();
        // SAFETY: the connection is open. A query that cannot be prepared leaves a null statement.
        let is_reading = unsafe {
            ffi::sqlite3_prepare_v2(connection.handle(), query, -1, &mut self.unfinished, ptr::null_mut());
            self.is_kept() && ffi::sqlite3_step(self.unfinished) == ffi::SQLITE_ROW
        };
        if !is_reading {
            self.let_go();
        }
    }

    pub fn let_go(&mut self) {
        // SAFETY: the statement is null, which is allowed, or is finalized here for the only time.
        unsafe { ffi::sqlite3_finalize(std::mem::replace(&mut self.unfinished, ptr::null_mut())) };
    }

    fn header(&self) -> Header {
        // SAFETY: the memory is aligned, and mapped until the connection closes.
        let words = self.shared.map(|shared| unsafe { shared.as_ref() });
        words.map_or(self.seen, |words| words.each_ref().map(|word| word.load(Ordering::Acquire)))
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.let_go();
    }
}

/// `None` if there is no shared memory to be trusted, as on a read-only disk.
fn shared_header(connection: &Connection) -> Option<NonNull<[AtomicU32; 12]>> {
    let (mut file, mut region): (*mut ffi::sqlite3_file, _) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the file belongs to the open connection. SQLite has mapped this region already, at this size.
    let status = unsafe {
        let (database, slot) = (c"main".as_ptr(), (&raw mut file).cast());
        ffi::sqlite3_file_control(connection.handle(), database, ffi::SQLITE_FCNTL_FILE_POINTER, slot);
        file.as_ref()?.pMethods.as_ref()?.xShmMap?(file, 0, REGION_BYTES, 0, &mut region)
    };
    NonNull::new(region.cast()).filter(|_| status == ffi::SQLITE_OK)
}
