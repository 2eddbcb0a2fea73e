use std::ffi::OsStr;
use std::os::raw::c_char;
use std::time::Duration;
use std::{fmt, slice};

use sbx_sys::*;

use crate::ffi::{self, Owned};
use crate::{Backend, Change, Op, Outcome, Result};

/// How a run ended, what it printed and what it was refused. See sbx_result(3).
pub struct Output(pub(crate) Owned<sbx_result>);

// SAFETY: libsbx(3) lets threads share a result.
unsafe impl Send for Output {}
unsafe impl Sync for Output {}

/// An access that the policy refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Denial<'a> {
    /// The kind of access.
    pub op: Op,
    /// The path, address or system call. The command chose these bytes, so escape them.
    pub target: &'a OsStr,
    /// The program that tried, if that is known.
    pub program: Option<&'a OsStr>,
    /// How often it tried.
    pub count: u64,
    /// Whether programs commonly try this and carry on.
    pub routine: bool,
    /// A `KEY=VALUE` setting that would allow it, if one is fit to suggest.
    pub grant: Option<&'a OsStr>,
    /// What refused it, in words for a person.
    pub rule: &'a OsStr,
    /// A sentence for the user, if the grant gives more than it seems to.
    pub advice: Option<&'a OsStr>,
}

impl Denial<'_> {
    /// # Safety
    /// `raw` must outlive the value.
    pub(crate) unsafe fn from_raw(raw: *const sbx_denial) -> Self {
        unsafe {
            Self {
                op: Op::from_raw(sbx_denial_op(raw)),
                target: ffi::os_str(sbx_denial_target(raw)),
                program: ffi::optional(sbx_denial_program(raw)),
                count: count(sbx_denial_count(raw)),
                routine: sbx_denial_routine(raw),
                grant: ffi::optional(sbx_denial_grant(raw)),
                rule: ffi::os_str(sbx_denial_rule(raw)),
                advice: ffi::optional(sbx_denial_advice(raw)),
            }
        }
    }
}

fn duration(milliseconds: f64) -> Duration {
    Duration::from_nanos((milliseconds * 1e6) as u64)
}

fn count(number: i64) -> u64 {
    number.try_into().unwrap_or(0)
}

// SAFETY, for each call: the result is live, and what it lends is borrowed from `self`.
impl Output {
    /// Whether the command exited by itself with code 0.
    pub fn success(&self) -> bool {
        self.outcome() == Outcome::Exited && self.exit_code() == Some(0)
    }

    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        Outcome::from_raw(unsafe { sbx_result_outcome(self.0.get()) })
    }

    /// The exit code, if the command exited.
    pub fn exit_code(&self) -> Option<i32> {
        Some(unsafe { sbx_result_exit_code(self.0.get()) }).filter(|&code| code >= 0)
    }

    /// The signal that ended the command, if one did.
    pub fn signal(&self) -> Option<i32> {
        Some(unsafe { sbx_result_signal(self.0.get()) }).filter(|&signal| signal > 0)
    }

    /// As a shell would say it: the exit code, 128 + signal, 124 on timeout, 126 or 127.
    pub fn status(&self) -> i32 {
        unsafe { sbx_result_status(self.0.get()) }
    }

    /// The key that was hit, such as `limits.memory`.
    pub fn limit(&self) -> Option<&str> {
        unsafe { ffi::optional(sbx_result_limit(self.0.get())) }?.to_str()
    }

    /// What was captured of standard output.
    pub fn stdout(&self) -> &[u8] {
        self.bytes(sbx_result_stdout)
    }

    /// What was captured of standard error.
    pub fn stderr(&self) -> &[u8] {
        self.bytes(sbx_result_stderr)
    }

    /// Whether the middle of a stream was dropped to fit `limits.output`.
    pub fn truncated(&self) -> bool {
        unsafe { sbx_result_truncated(self.0.get()) }
    }

    /// How many bytes of standard output were dropped. A line in the text marks the place.
    pub fn stdout_dropped(&self) -> u64 {
        count(unsafe { sbx_result_stdout_dropped(self.0.get()) })
    }

    /// The same for standard error.
    pub fn stderr_dropped(&self) -> u64 {
        count(unsafe { sbx_result_stderr_dropped(self.0.get()) })
    }

    /// Whether the command failed, and met a denial that is not routine.
    pub fn denied(&self) -> bool {
        unsafe { sbx_result_denied(self.0.get()) }
    }

    /// What the policy refused.
    pub fn denials(&self) -> Vec<Denial<'_>> {
        (0..)
            .map(|index| unsafe { sbx_result_denial(self.0.get(), index) })
            .take_while(|raw| !raw.is_null())
            .map(|raw| unsafe { Denial::from_raw(raw) })
            .collect()
    }

    /// False if the denials were inferred from captured output.
    pub fn denials_observed(&self) -> bool {
        unsafe { sbx_result_denials_observed(self.0.get()) }
    }

    /// What the command changed, under the key `changes`.
    pub fn changes(&self) -> Vec<Change<'_>> {
        unsafe { Change::list(|index, kind| sbx_result_change(self.0.get(), index, kind)) }
    }

    /// For [`ChangeSet::open`](crate::ChangeSet::open). `None` if no change was kept.
    pub fn changes_id(&self) -> Option<&str> {
        unsafe { ffi::optional(sbx_result_changes_id(self.0.get())) }?.to_str()
    }

    /// The back end that ran the command.
    pub fn backend(&self) -> Backend {
        Backend::from_raw(unsafe { sbx_result_backend(self.0.get()) })
    }

    /// The elapsed time, with set-up.
    pub fn wall_time(&self) -> Duration {
        duration(unsafe { sbx_result_wall_ms(self.0.get()) })
    }

    /// The CPU time of the command and its descendants.
    pub fn cpu_time(&self) -> Duration {
        duration(unsafe { sbx_result_cpu_ms(self.0.get()) })
    }

    /// The peak resident memory, in KiB.
    pub fn max_rss_kb(&self) -> u64 {
        count(unsafe { sbx_result_max_rss_kb(self.0.get()) })
    }

    /// How many processes outlived the command and were killed.
    pub fn leftovers_killed(&self) -> u64 {
        count(unsafe { sbx_result_leftovers_killed(self.0.get()) })
    }

    /// The guarantees that the policy needs and the run went without.
    pub fn waived(&self) -> Vec<String> {
        unsafe { ffi::texts(sbx_result_waived(self.0.get())) }
    }

    /// Messages for the user.
    pub fn warnings(&self) -> Vec<String> {
        unsafe { ffi::texts(sbx_result_warnings(self.0.get())) }
    }

    /// The names of the host's variables that were withheld as secrets, whole or in part.
    pub fn env_dropped(&self) -> Vec<String> {
        unsafe { ffi::texts(sbx_result_env_dropped(self.0.get())) }
    }

    /// What `sbx run --json` prints.
    pub fn to_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_result_json(self.0.get(), out, err)) }
    }

    fn bytes(
        &self,
        stream: unsafe extern "C" fn(*const sbx_result, *mut usize) -> *const c_char,
    ) -> &[u8] {
        let mut length = 0;
        let start = unsafe { stream(self.0.get(), &mut length) };
        unsafe { slice::from_raw_parts(start.cast(), length) }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("outcome", &self.outcome())
            .field("status", &self.status())
            .field("stdout", &String::from_utf8_lossy(self.stdout()))
            .field("stderr", &String::from_utf8_lossy(self.stderr()))
            .field("denials", &self.denials())
            .finish_non_exhaustive()
    }
}
