use std::ffi::{CStr, OsStr};
use std::ptr::null;
use std::sync::Arc;

use sbx_sys::*;

use crate::callbacks::Callbacks;
use crate::ffi::{self, Owned};
use crate::{ExecEnv, Manager, Output, Process, Result, Spec};

/// One sandbox that serves many commands, in turn or at once. They share its loopback, temporary
/// files and processes, and what one leaves in the background lives on. See sbx_sandbox(3).
///
/// Dropping a private sandbox kills all that runs in it, and waits until that is gone. A named one
/// goes on until it is [stopped](Self::stop). Once a sandbox has ended, the error of a call that
/// needs it is [`Helper`](crate::ErrorKind::Helper).
#[derive(Debug)]
#[must_use = "dropping a private sandbox kills it"]
pub struct Sandbox {
    raw: Owned<sbx_sandbox>,
    callbacks: Arc<Callbacks>,
}

// SAFETY: sbx_sandbox(3) lets threads share a sandbox, and the callbacks are Sync.
unsafe impl Send for Sandbox {}
unsafe impl Sync for Sandbox {}

// SAFETY, for each call: the arguments outlive it, and an object is paired with its destructor.
impl Sandbox {
    /// Starts a private sandbox, which also ends with this process, however that dies.
    pub fn start(manager: &Manager) -> Result<Self> {
        Self::launch(manager, None)
    }

    /// Starts one that outlives this process, and that any process of this user can
    /// [`open`](Self::open). The error is [`Refused`](crate::ErrorKind::Refused) if the name is
    /// taken.
    pub fn start_named(manager: &Manager, name: &str) -> Result<Self> {
        Self::launch(manager, Some(&ffi::c_string(name, "the name")?))
    }

    fn launch(manager: &Manager, name: Option<&CStr>) -> Result<Self> {
        let name = name.map_or(null(), CStr::as_ptr);
        let start = |out, err| unsafe { sbx_sandbox_start(manager.raw.get(), name, out, err) };
        Ok(Self {
            raw: unsafe { Owned::new(sbx_sandbox_free, start) }?,
            callbacks: Arc::clone(&manager.callbacks),
        })
    }

    /// The error is [`Invalid`](crate::ErrorKind::Invalid) if no sandbox has that name.
    pub fn open(name: &str) -> Result<Self> {
        let name = ffi::c_string(name, "the name")?;
        let open = |out, err| unsafe { sbx_sandbox_open(name.as_ptr(), out, err) };
        Ok(Self {
            raw: unsafe { Owned::new(sbx_sandbox_free, open) }?,
            callbacks: Arc::default(),
        })
    }

    /// This user's named sandboxes, as `sbx list --json` prints them.
    pub fn list_json() -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_sandbox_list_json(out, err)) }
    }

    /// `None` if the sandbox is private.
    pub fn name(&self) -> Option<&str> {
        unsafe { ffi::optional(sbx_sandbox_name(self.raw.get())) }.and_then(OsStr::to_str)
    }

    /// Gives an ordinary ExecEnv, whose command runs in this sandbox. The spec can have no mounts
    /// or grants of its own.
    pub fn transform(&self, spec: &Spec) -> Result<ExecEnv> {
        let (sandbox, spec) = (self.raw.get(), spec.build()?);
        let transform = |out, err| unsafe { sbx_sandbox_transform(sandbox, spec.get(), out, err) };
        Ok(ExecEnv {
            raw: unsafe { Owned::new(sbx_exec_env_free, transform) }?,
            callbacks: Arc::clone(&self.callbacks),
        })
    }

    /// Transforms the spec and runs it to its end.
    pub fn run(&self, spec: &Spec) -> Result<Output> {
        self.transform(spec)?.run()
    }

    /// Transforms the spec and starts it. Dropping the process ends that command's tree alone.
    pub fn spawn(&self, spec: &Spec) -> Result<Process> {
        self.transform(spec)?.spawn()
    }

    /// Adds a path, host, socket or port, such as `write=/srv/out/`, also for the processes that
    /// are running. No approver is asked, and stated `deny` and `protect` rules still win.
    pub fn grant(&self, grant: impl AsRef<OsStr>) -> Result<()> {
        let grant = ffi::c_string(grant, "the grant")?;
        unsafe { ffi::call(|err| sbx_sandbox_grant(self.raw.get(), grant.as_ptr(), err)) }
    }

    /// The port of the host's loopback at which one of the sandbox's is published.
    pub fn host_port(&self, port: u16) -> Result<u16> {
        let (sandbox, mut found) = (self.raw.get(), 0);
        unsafe { ffi::call(|err| sbx_sandbox_host_port(sandbox, port.into(), &mut found, err)) }?;
        Ok(found as u16)
    }

    /// Its commands, background processes, ports and grants at this moment.
    pub fn status_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_sandbox_json(self.raw.get(), out, err)) }
    }

    /// Sends SIGTERM to every process, and SIGKILL after `limits.kill_delay`. Waits until all are
    /// gone. A sandbox that has ended already is no error.
    pub fn stop(&self) -> Result<()> {
        unsafe { ffi::call(|err| sbx_sandbox_stop(self.raw.get(), err)) }
    }
}
