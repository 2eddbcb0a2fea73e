#![doc = include_str!("../README.md")]
#![warn(missing_docs, missing_debug_implementations, unsafe_op_in_unsafe_fn)]

mod callbacks;
mod changes;
mod enums;
mod error;
mod event;
mod exec_env;
mod ffi;
mod manager;
mod output;
mod policy;
mod process;
mod sandbox;
mod spec;
mod verdict;

pub use callbacks::Request;
pub use changes::{Change, ChangeSet, OnConflict};
pub use enums::{Backend, ChangeKind, Op, Outcome, Preference, Risk};
pub use error::{Error, ErrorKind, Result};
pub use event::{Answer, Event, EventKind};
pub use exec_env::ExecEnv;
pub use manager::{Manager, ManagerBuilder};
pub use output::{Denial, Output};
pub use policy::Policy;
pub use process::{Process, ProcessHandle};
pub use sandbox::Sandbox;
pub use spec::{Spec, Stream};
pub use verdict::Verdict;

/// The release of the library that is loaded, as `MAJOR.MINOR.PATCH`.
pub fn version() -> String {
    // SAFETY: the string is static.
    unsafe { ffi::text(sbx_sys::sbx_version()) }
}
