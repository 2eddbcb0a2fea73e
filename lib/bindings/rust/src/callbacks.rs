//! The calls that the library makes back into Rust.

use std::ffi::OsStr;
use std::os::raw::{c_char, c_void};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::path::Path;
use std::{fmt, mem};

use sbx_sys::*;

use crate::ffi::{self, Owned};
use crate::{Output, Risk};

/// What an approver is asked. The command's author chose much of it, so escape what you show.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The program and its arguments.
    pub argv: Vec<&'a OsStr>,
    /// The directory, if the spec sets one.
    pub current_dir: Option<&'a Path>,
    /// The spec's risk.
    pub risk: Option<Risk>,
    /// The spec's justification.
    pub justification: Option<String>,
    /// The settings to add, all or none. `backend=none` stands for no sandbox at all.
    pub grants: Vec<&'a OsStr>,
    /// The run that needed the grants, unless the spec itself asks.
    pub denied: Option<&'a Output>,
}

type Approver = dyn Fn(&Request<'_>) -> bool + Send + Sync;
type Logger = dyn Fn(&str) + Send + Sync;

/// The context of both callbacks. A manager and each of its ExecEnvs keep it alive.
#[derive(Default)]
pub struct Callbacks {
    pub approver: Option<Box<Approver>>,
    pub logger: Option<Box<Logger>>,
}

impl fmt::Debug for Callbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").finish_non_exhaustive()
    }
}

/// A panic gives the default value, and never unwinds into C.
fn contain<T: Default>(callback: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or_else(|payload| {
        // Dropping the payload can panic in turn.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            mem::forget(second);
        }
        T::default()
    })
}

pub unsafe extern "C" fn approve(
    context: *mut c_void,
    spec: *const sbx_spec,
    grants: *const *const c_char,
    denied: *const sbx_result,
) -> bool {
    // SAFETY: the arguments are lent for this call, and the request cannot leave it.
    contain(|| unsafe {
        let denied = (!denied.is_null()).then(|| Output(Owned::lent(denied)));
        let risk = sbx_spec_risk(spec);
        let request = Request {
            argv: ffi::list(sbx_spec_argv(spec)),
            current_dir: ffi::optional(sbx_spec_cwd(spec)).map(Path::new),
            risk: (risk != SBX_RISK_UNSTATED).then(|| Risk::from_raw(risk)),
            justification: ffi::optional(sbx_spec_justification(spec)).map(ffi::lossy),
            grants: ffi::list(grants),
            denied: denied.as_ref(),
        };
        matches!(&(*context.cast::<Callbacks>()).approver, Some(ask) if ask(&request))
    })
}

pub unsafe extern "C" fn log(context: *mut c_void, line: *const c_char) {
    // SAFETY: the arguments are lent for this call.
    contain(|| unsafe {
        if let Some(logger) = &(*context.cast::<Callbacks>()).logger {
            logger(&ffi::text(line));
        }
    });
}
