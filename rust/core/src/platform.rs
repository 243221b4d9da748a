//! Everything that differs between operating systems.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::Path;
use std::time::Duration;

/// Creates a folder, and its parents, that only its owner can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for reading and writing, creating it and its folder for the owner alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

/// Opens a file for reading. It fails on a link, and does not wait on a pipe.
pub fn open_plain(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options.read(true).open(path)
}

/// When a file's status last changed, since the epoch, and its inode.
#[cfg(unix)]
pub fn change_time_and_inode(metadata: &Metadata) -> Option<(Duration, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32), metadata.ino()))
}

/// Windows tells neither without opening the file.
#[cfg(windows)]
pub fn change_time_and_inode(_metadata: &Metadata) -> Option<(Duration, u64)> {
    None
}

/// Reads at an offset, and returns how many bytes there were.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

/// Writes at an offset, and returns how many bytes were taken.
pub fn write_at(file: &File, buffer: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, buffer, offset);
}

/// Takes or drops this process's lock on one byte. False means that another process has it.
#[cfg(unix)]
pub fn set_byte_lock(file: &File, byte: u64, locked: bool) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: `flock` is plain data for which zeroes are valid, and it outlives the call.
    unsafe {
        let mut range: libc::flock = std::mem::zeroed();
        range.l_type = if locked { libc::F_WRLCK } else { libc::F_UNLCK } as _;
        range.l_start = (byte >> 2) as _;
        range.l_len = 1;
        libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &range) == 0
            || !matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN | libc::EACCES))
    }
}

/// On Windows, identical calls are joined within a process only.
#[cfg(windows)]
pub fn set_byte_lock(_file: &File, _byte: u64, _locked: bool) -> bool {
    true
}

/// Makes the bundled SQLite take open-file-description locks.
///
/// Plain POSIX locks vanish when any code in the process closes any descriptor of the file, after
/// which another process may delete the live write-ahead log and with it our commits.
#[cfg(target_os = "linux")]
pub fn harden_sqlite_locks() {
    use libc::{c_int, c_void};

    unsafe extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: *mut c_void) -> c_int {
        let command = match command {
            libc::F_SETLK => libc::F_OFD_SETLK,
            libc::F_SETLKW => libc::F_OFD_SETLKW,
            libc::F_GETLK => libc::F_OFD_GETLK,
            // SAFETY: SQLite's own arguments, passed on as they came.
            _ => return unsafe { libc::fcntl(descriptor, command, argument) },
        };
        // SAFETY: with a lock command, the argument is a valid `flock`.
        unsafe {
            (*argument.cast::<libc::flock>()).l_pid = 0;
            libc::fcntl(descriptor, command, argument)
        }
    }

    type Fcntl = unsafe extern "C" fn(c_int, c_int, *mut c_void) -> c_int;
    // SAFETY: this runs once, before any connection opens. SQLite casts the pointer back to `fcntl`'s
    // type, whose variadic argument travels like a fixed one in every Linux ABI.
    unsafe {
        let vfs = rusqlite::ffi::sqlite3_vfs_find(std::ptr::null());
        if let Some(set_system_call) = (*vfs).xSetSystemCall {
            let replacement = std::mem::transmute::<Fcntl, unsafe extern "C" fn()>(fcntl);
            set_system_call(vfs, c"fcntl".as_ptr(), Some(replacement));
        }
    }
}

/// Windows locks belong to a handle already; macOS keeps SQLite's POSIX locks.
#[cfg(not(target_os = "linux"))]
pub fn harden_sqlite_locks() {}
