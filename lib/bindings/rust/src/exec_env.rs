use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use sbx_sys::*;

use crate::callbacks::Callbacks;
use crate::ffi::{self, Owned};
use crate::{Backend, Error, Output, Process, Result};

/// A command with its confinement worked out. It can be run any number of times, and may outlive
/// its manager. See sbx_exec_env(3).
#[derive(Debug)]
pub struct ExecEnv {
    pub(crate) raw: Owned<sbx_exec_env>,
    pub(crate) callbacks: Arc<Callbacks>,
}

// SAFETY: libsbx(3) lets threads share an ExecEnv, and the callbacks are Sync.
unsafe impl Send for ExecEnv {}
unsafe impl Sync for ExecEnv {}

fn split_variable(entry: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let halves = entry.as_bytes().splitn(2, |&byte| byte == b'=');
    let mut halves = halves.map(OsStr::from_bytes);
    halves.next().zip(halves.next())
}

// SAFETY, for each call: the ExecEnv is live, and what it lends is borrowed from `self`.
impl ExecEnv {
    /// Runs the command to its end, feeding its input and capturing its output.
    pub fn run(&self) -> Result<Output> {
        let run = |out, err| unsafe { sbx_run(self.raw.get(), out, err) };
        unsafe { Owned::new(sbx_result_free, run) }.map(Output)
    }

    /// Returns once the sandbox stands. Output is piped unless the spec says otherwise.
    pub fn spawn(&self) -> Result<Process> {
        let spawn = |out, err| unsafe { sbx_spawn(self.raw.get(), out, err) };
        Process::new(unsafe { Owned::new(sbx_process_free, spawn) }?)
    }

    /// Asks the approver for the grants that a denied run suggests, and makes the ExecEnv to retry
    /// with. The error is [`Refused`](crate::ErrorKind::Refused) if there is to be no retry.
    pub fn escalate(&self, denied: &Output) -> Result<Self> {
        let escalate = |out, err| unsafe { sbx_escalate(self.raw.get(), denied.0.get(), out, err) };
        Ok(Self {
            raw: unsafe { Owned::new(sbx_exec_env_free, escalate) }?,
            callbacks: Arc::clone(&self.callbacks),
        })
    }

    /// The same confinement, for a host that starts processes itself.
    ///
    /// Set the streams on the command, as the spec's do not apply, and change nothing else: the
    /// program is `sbx-helper`, and a variable added here would steer it before it confines
    /// anything. To end the run send SIGTERM, since [`Child::kill`](std::process::Child::kill)
    /// leaves the helper no time to clean up. Under [`Backend::None`] there is no helper, and the
    /// host has to enforce [`timeout`](Self::timeout).
    pub fn command(&self) -> Result<Command> {
        let raw = self.raw.get();
        let (mut argv, mut envp) = (null(), null());
        unsafe { ffi::call(|err| sbx_exec_env_export(raw, &mut argv, &mut envp, err)) }?;
        let (argv, envp) = unsafe { (ffi::list(argv), ffi::list(envp)) };
        let mut command = Command::new(argv[0]);
        command
            .args(&argv[1..])
            .env_clear()
            .envs(envp.into_iter().filter_map(split_variable))
            .current_dir(self.current_dir());
        if let Some(arg0) = unsafe { ffi::optional(sbx_exec_env_arg0(raw)) } {
            command.arg0(arg0);
        }
        Ok(command)
    }

    /// For a run of [`command`](Self::command): does its output show an access that the policy
    /// refuses? A command controls its output, so this is a hint.
    pub fn likely_denied(&self, exit_code: i32, output: &[u8]) -> bool {
        unsafe {
            sbx_likely_denied(
                self.raw.get(),
                exit_code,
                output.as_ptr().cast(),
                output.len(),
            )
        }
    }

    /// The back end that was selected.
    pub fn backend(&self) -> Backend {
        Backend::from_raw(unsafe { sbx_exec_env_backend(self.raw.get()) })
    }

    /// Whether a refused call will wait for an answer, which takes the key `ask`.
    pub fn asks(&self) -> bool {
        unsafe { sbx_exec_env_asks(self.raw.get()) }
    }

    /// The starting directory.
    pub fn current_dir(&self) -> &Path {
        Path::new(unsafe { ffi::os_str(sbx_exec_env_cwd(self.raw.get())) })
    }

    /// The environment as the command will see it.
    pub fn command_env(&self) -> Vec<(&OsStr, &OsStr)> {
        let entries = unsafe { ffi::list(sbx_exec_env_command_env(self.raw.get())) };
        entries.into_iter().filter_map(split_variable).collect()
    }

    /// The shorter of the spec's and the policy's.
    pub fn timeout(&self) -> Option<Duration> {
        let milliseconds = unsafe { sbx_exec_env_timeout(self.raw.get()) };
        (milliseconds > 0).then(|| Duration::from_millis(milliseconds.unsigned_abs()))
    }

    /// The approved grants that widen the policy for this command.
    pub fn grants(&self) -> Vec<&OsStr> {
        unsafe { ffi::list(sbx_exec_env_grants(self.raw.get())) }
    }

    /// The guarantees that the policy needs and the run will go without.
    pub fn waived(&self) -> Vec<String> {
        unsafe { ffi::texts(sbx_exec_env_waived(self.raw.get())) }
    }

    /// Messages for the user.
    pub fn warnings(&self) -> Vec<String> {
        unsafe { ffi::texts(sbx_exec_env_warnings(self.raw.get())) }
    }

    /// What `sbx run --dry-run` prints. It holds the values of variables, so log it with care.
    pub fn to_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_exec_env_json(self.raw.get(), out, err)) }
    }
}

impl TryFrom<&ExecEnv> for Command {
    type Error = Error;

    fn try_from(env: &ExecEnv) -> Result<Self> {
        env.command()
    }
}
