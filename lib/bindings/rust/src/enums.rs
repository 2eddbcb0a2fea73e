use std::fmt;
use std::str::FromStr;

use sbx_sys::*;

use crate::{ffi, Error, ErrorKind, Result};

/// An enumeration that the library returns, and so may extend.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident: $raw:ty { $($(#[$about:meta])* $variant:ident = $value:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* $variant,)*
            /// A value from a later release of the library.
            #[doc(hidden)]
            Unknown($raw),
        }

        impl $name {
            pub(crate) fn from_raw(raw: $raw) -> Self {
                match raw {
                    $($value => Self::$variant,)*
                    _ => Self::Unknown(raw),
                }
            }

            pub(crate) fn raw(self) -> $raw {
                match self {
                    $(Self::$variant => $value,)*
                    Self::Unknown(raw) => raw,
                }
            }
        }
    };
}
pub(crate) use open_enum;

macro_rules! display {
    ($($name:ident by $function:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                // SAFETY: any value gives a static string or NULL.
                let name = unsafe { ffi::optional($function(self.raw())) };
                f.pad(name.and_then(|name| name.to_str()).unwrap_or("unknown"))
            }
        }
    )*};
}

open_enum! {
    /// What confines a command.
    Backend: sbx_backend {
        /// Nothing.
        None = SBX_BACKEND_NONE,
        /// Resource limits, and no isolation.
        Ulimit = SBX_BACKEND_ULIMIT,
        /// Linux's namespaces, Landlock and seccomp.
        Seccomp = SBX_BACKEND_SECCOMP,
        /// The sandbox of macOS.
        Seatbelt = SBX_BACKEND_SEATBELT,
        /// A Docker or Podman container.
        Docker = SBX_BACKEND_DOCKER,
    }
}

open_enum! {
    /// How a run ended.
    Outcome: sbx_outcome {
        /// The command exited.
        Exited = SBX_OUTCOME_EXITED,
        /// A signal ended it.
        Signaled = SBX_OUTCOME_SIGNALED,
        /// Its time ran out.
        Timeout = SBX_OUTCOME_TIMEOUT,
        /// A limit ended it.
        Limit = SBX_OUTCOME_LIMIT,
        /// The host cancelled it.
        Cancelled = SBX_OUTCOME_CANCELLED,
        /// There is no such program.
        NotFound = SBX_OUTCOME_NOT_FOUND,
        /// The program could not be run.
        NotExecutable = SBX_OUTCOME_NOT_EXECUTABLE,
    }
}

open_enum! {
    /// A kind of access.
    Op: sbx_op {
        /// Reading a path.
        Read = SBX_OP_READ,
        /// Writing a path.
        Write = SBX_OP_WRITE,
        /// Running a program.
        Exec = SBX_OP_EXEC,
        /// Reaching `HOST[:PORT]`.
        Network = SBX_OP_NETWORK,
        /// Reaching a unix socket.
        Socket = SBX_OP_SOCKET,
        /// A system call. It occurs in denials, and cannot be checked.
        Syscall = SBX_OP_SYSCALL,
    }
}

open_enum! {
    /// The host's rating of a command, for the approver, the audit log and `require_for`.
    #[allow(missing_docs)]
    Risk: sbx_risk {
        Low = SBX_RISK_LOW,
        Medium = SBX_RISK_MEDIUM,
        High = SBX_RISK_HIGH,
        Critical = SBX_RISK_CRITICAL,
    }
}

open_enum! {
    /// What happened to a path.
    #[allow(missing_docs)]
    ChangeKind: sbx_change_kind {
        Added = SBX_CHANGE_ADDED,
        Modified = SBX_CHANGE_MODIFIED,
        Deleted = SBX_CHANGE_DELETED,
    }
}

display!(ChangeKind by sbx_change_kind_name);
display!(Backend by sbx_backend_name, Outcome by sbx_outcome_name, Op by sbx_op_name);
display!(Risk by sbx_risk_name, ErrorKind by sbx_error_name);

/// Whether a command is to be confined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preference {
    /// As the policy says.
    #[default]
    Auto,
    /// Refuse the back ends that isolate nothing.
    Require,
    /// Run unconfined, which needs approval.
    Forbid,
}

impl Preference {
    pub(crate) fn raw(self) -> sbx_preference {
        match self {
            Self::Auto => SBX_PREFERENCE_AUTO,
            Self::Require => SBX_PREFERENCE_REQUIRE,
            Self::Forbid => SBX_PREFERENCE_FORBID,
        }
    }
}

impl Backend {
    /// For comparing strength: none < ulimit < seccomp = seatbelt < docker.
    pub fn level(self) -> i32 {
        // SAFETY: any value is accepted.
        unsafe { sbx_backend_level(self.raw()) }
    }
}

impl FromStr for Risk {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = ffi::c_string(name, "the risk")?;
        let mut raw = SBX_RISK_UNSTATED;
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::call(|err| sbx_risk_parse(name.as_ptr(), &mut raw, err)) }?;
        Ok(Self::from_raw(raw))
    }
}
