use std::ffi::OsStr;
use std::os::raw::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use sbx_sys::*;

use crate::callbacks::{self, Callbacks};
use crate::ffi::{self, Owned};
use crate::{Backend, ExecEnv, Op, Output, Policy, Request, Result, Spec, Verdict};

/// A policy bound to this host. Make one and share it, since its first use probes the kernel.
#[derive(Debug)]
pub struct Manager {
    pub(crate) raw: Owned<sbx_manager>,
    pub(crate) callbacks: Arc<Callbacks>,
}

// SAFETY: libsbx(3) lets threads share a manager whose callbacks are set, and those are Sync.
unsafe impl Send for Manager {}
unsafe impl Sync for Manager {}

/// Gives a [`Manager`] its callbacks, which cannot change once it is in use.
#[derive(Debug)]
#[must_use]
pub struct ManagerBuilder<'a> {
    policy: &'a Policy,
    callbacks: Callbacks,
}

impl ManagerBuilder<'_> {
    /// Decides whether a command may have more than the policy gives. It runs on the thread that
    /// needs the answer, and a panic counts as a refusal.
    pub fn approver(mut self, ask: impl Fn(&Request<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.callbacks.approver = Some(Box::new(ask));
        self
    }

    /// Gets each set-up step under `debug: true`.
    pub fn logger(mut self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.callbacks.logger = Some(Box::new(log));
        self
    }

    /// Captures the policy, the current directory and the host's environment.
    pub fn build(self) -> Result<Manager> {
        let (policy, callbacks) = (self.policy.0.get(), Arc::new(self.callbacks));
        let context = Arc::as_ptr(&callbacks) as *mut c_void;
        // SAFETY: the manager is not shared yet, and whatever can call back holds the context.
        unsafe {
            let new = |out, err| sbx_manager_new(policy, out, err);
            let raw = Owned::new(sbx_manager_free, new)?;
            if callbacks.approver.is_some() {
                let approve: sbx_approver = callbacks::approve;
                ffi::call(|err| sbx_manager_set_approver(raw.get(), Some(approve), context, err))?;
            }
            if callbacks.logger.is_some() {
                let log: sbx_logger = callbacks::log;
                ffi::call(|err| sbx_manager_set_logger(raw.get(), Some(log), context, err))?;
            }
            Ok(Manager { raw, callbacks })
        }
    }
}

// SAFETY, for each call: the arguments outlive it, and an object is paired with its destructor.
impl Manager {
    /// A manager with no approver, which refuses every escalation.
    pub fn new(policy: &Policy) -> Result<Self> {
        Self::builder(policy).build()
    }

    /// For a manager with an approver or a logger.
    pub fn builder(policy: &Policy) -> ManagerBuilder<'_> {
        let callbacks = Callbacks::default();
        ManagerBuilder { policy, callbacks }
    }

    /// Works out the command's confinement. The approver is asked if the spec requests more.
    pub fn transform(&self, spec: &Spec) -> Result<ExecEnv> {
        let spec = spec.build()?;
        let transform = |out, err| unsafe { sbx_transform(self.raw.get(), spec.get(), out, err) };
        Ok(ExecEnv {
            raw: unsafe { Owned::new(sbx_exec_env_free, transform) }?,
            callbacks: Arc::clone(&self.callbacks),
        })
    }

    /// Transforms the spec and runs it to its end.
    pub fn run(&self, spec: &Spec) -> Result<Output> {
        self.transform(spec)?.run()
    }

    /// Runs the spec, and runs it afresh for as long as it is denied and the approver grants what
    /// it lacked. Gives the last output.
    pub fn run_escalating(&self, spec: &Spec) -> Result<Output> {
        let spec = spec.build()?;
        let run = |out, err| unsafe { sbx_run_escalating(self.raw.get(), spec.get(), out, err) };
        unsafe { Owned::new(sbx_result_free, run) }.map(Output)
    }

    /// Asks the policy about an access, and runs nothing. See sbx_check(3).
    pub fn check(&self, op: Op, target: impl AsRef<OsStr>) -> Result<Verdict> {
        let (manager, target) = (self.raw.get(), ffi::c_string(target, "the target")?);
        let check = |out, err| unsafe { sbx_check(manager, op.raw(), target.as_ptr(), out, err) };
        unsafe { Owned::new(sbx_verdict_free, check) }.map(|raw| Verdict::copy(&raw))
    }

    /// The back end that would run the spec, or one with default settings.
    pub fn select(&self, spec: Option<&Spec>) -> Result<Backend> {
        let spec = spec.map(Spec::build).transpose()?;
        let spec = spec.as_ref().map_or(null_mut(), Owned::get);
        let mut backend = SBX_BACKEND_NONE;
        unsafe { ffi::call(|err| sbx_select(self.raw.get(), spec, &mut backend, err)) }?;
        Ok(Backend::from_raw(backend))
    }

    /// The policy in plain words, for an agent's instructions. The wording may change.
    pub fn explain(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_explain(self.raw.get(), out, err)) }
    }

    /// What each back end guarantees on this host, and the remedy for each gap.
    pub fn doctor_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_doctor_json(self.raw.get(), out, err)) }
    }
}
