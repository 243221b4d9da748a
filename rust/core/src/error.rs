/// What can go wrong in the core, split by what the caller can do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's input is wrong, and nothing was changed.
    #[error("{0}")]
    Input(String),
    /// The store could not be reached, read or written.
    #[error("{0}")]
    Store(String),
    /// A store file is damaged.
    #[error("{0}")]
    Corrupt(String),
}

/// The result of anything in the core that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Puts the name of a file or server in front of a store's message.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(_) => self,
            Self::Store(cause) => Self::Store(format!("{place}: {cause}")),
            Self::Corrupt(cause) => Self::Corrupt(format!("{place}: {cause}")),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Corrupt(error.to_string()),
            _ => Self::Store(error.to_string()),
        }
    }
}

impl From<rmp_serde::decode::Error> for Error {
    fn from(error: rmp_serde::decode::Error) -> Self {
        Self::Store(format!("a stored record is unreadable: {error}"))
    }
}
