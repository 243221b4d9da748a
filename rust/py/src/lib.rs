//! The `messor._core` extension. It converts arguments and errors, and holds no logic.
//!
//! The stubs in `python/messor/_core` describe what it exports.

mod audit;
mod boundary;
mod code;
mod events;
mod hooks;
mod http;
mod plans;
mod prompt_cache;
mod request;
mod routing;
mod spend;
mod store;
mod tools;
mod trails;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::audit::{AgentLogs, logged_tool_uses};
    #[pymodule_export]
    use crate::code::Repository;
    #[pymodule_export]
    use crate::events::EventSplitter;
    #[pymodule_export]
    use crate::hooks::{digest, from_json, repeat_streak, to_json};
    #[pymodule_export]
    use crate::http::{
        NotSent,
        client::{HttpClient, HttpReply},
        operation::{in_thread, next_turn, sleep},
        server::{HttpServer, KeptResponses, Wire},
    };
    #[pymodule_export]
    use crate::plans::Plans;
    #[pymodule_export]
    use crate::prompt_cache::{CachePlan, CacheRules, PromptCache};
    #[pymodule_export]
    use crate::request::{Request, caller_scope, count_tokens, estimate_tokens};
    #[pymodule_export]
    use crate::routing::{Choice, Features, Router};
    #[pymodule_export]
    use crate::spend::{Budgets, ledger_hits, ledger_rows, ledger_totals};
    #[pymodule_export]
    use crate::store::{Entries, Journal, Server, after_fork, before_fork, home, load_settings};
    #[pymodule_export]
    use crate::tools::Tools;
    #[pymodule_export]
    use crate::trails::{
        PreparedTrail, TrailStore, assess_commands, find_error, fingerprint, instructs_a_model, protocol_key,
        redact,
    };

    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::boundary::make_panics_ordinary(module.py())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const IS_DEBUG_BUILD: bool = cfg!(debug_assertions);
}
