//! The shared memory of solved errors.
//!
//! A trail is [`Prepared`] (redacted, screened and given a signature) and then kept by [`Trails`] as
//! one record, filed under its fingerprint, its protocol key and keys for its cause. A search reads a
//! few records, so a hook can afford it. The feed folds an event stream into memory first.
//! Results are in the shapes of the trail protocol, which the library and the service both use.

mod catalogue;
mod environment;
mod prepare;
mod record;
mod search;
mod shelves;
mod store;

pub use environment::Environment;
pub use prepare::{Prepared, find_error};
pub use record::{Outcome, strength};
pub use search::Question;
pub use store::{Publication, Report, Trails};
