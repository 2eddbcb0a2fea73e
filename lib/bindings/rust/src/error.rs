use std::os::raw::c_int;
use std::path::PathBuf;
use std::{fmt, io};

use sbx_sys::*;

use crate::enums::open_enum;

/// What a fallible call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

open_enum! {
    /// The codes of sbx_error(3).
    ErrorKind: c_int {
        /// An argument is bad.
        Invalid = SBX_EINVAL,
        /// Memory ran out.
        NoMemory = SBX_ENOMEM,
        /// A system call failed in the host.
        System = SBX_ESYSTEM,
        /// A key, value, file or path in the policy is bad.
        Policy = SBX_EPOLICY,
        /// The policy cannot be enforced here.
        Unsupported = SBX_EUNSUPPORTED,
        /// `sbx-helper` is missing, is of another release, or died.
        Helper = SBX_EHELPER,
        /// Building the sandbox failed, and the command did not start.
        Setup = SBX_ESETUP,
        /// The policy or the approver does not let this spec run, or a change set has conflicts.
        Refused = SBX_EREFUSED,
        /// The ExecEnv does not fit an argument list.
        TooBig = SBX_ETOOBIG,
    }
}

/// Why a call failed. A command that starts and then fails gives an [`Output`](crate::Output).
///
/// The message may quote paths and values, so escape it before showing it on a terminal.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    pub(crate) conflicts: Vec<PathBuf>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self {
            kind,
            message,
            conflicts: Vec::new(),
        }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The paths that the host has changed, if that is why a [`ChangeSet`](crate::ChangeSet) was
    /// not undone or applied.
    pub fn conflicts(&self) -> &[PathBuf] {
        &self.conflicts
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::Invalid | ErrorKind::Policy => io::ErrorKind::InvalidInput,
            ErrorKind::NoMemory => io::ErrorKind::OutOfMemory,
            ErrorKind::Unsupported => io::ErrorKind::Unsupported,
            ErrorKind::Refused => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
