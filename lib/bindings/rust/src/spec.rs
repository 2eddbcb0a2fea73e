use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::io::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use sbx_sys::*;

use crate::ffi::{self, c_string, call, Owned};
use crate::{Preference, Result, Risk};

/// Where a standard stream leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stream {
    /// Input is empty. Output is captured by `run` and piped by `spawn`.
    #[default]
    Default,
    /// Output only: kept for the [`Output`](crate::Output).
    Capture,
    /// A pipe in the [`Process`](crate::Process). `run` takes it as the default.
    Pipe,
    /// The host's own.
    Inherit,
    /// `/dev/null`.
    Null,
    /// Standard error only: goes where standard output goes.
    Merge,
}

impl Stream {
    fn raw(self) -> sbx_stream_mode {
        match self {
            Self::Default => SBX_STREAM_DEFAULT,
            Self::Capture => SBX_STREAM_CAPTURE,
            Self::Pipe => SBX_STREAM_PIPE,
            Self::Inherit => SBX_STREAM_INHERIT,
            Self::Null => SBX_STREAM_NULL,
            Self::Merge => SBX_STREAM_MERGE,
        }
    }
}

#[derive(Clone, Debug)]
enum Source {
    Mode(Stream),
    Fd(Arc<OwnedFd>),
    Input(Vec<u8>),
}

/// A command to run, built like a [`std::process::Command`]. See sbx_spec(3).
///
/// It is plain data: a bad value is reported by the call that uses the spec.
#[derive(Clone, Debug)]
pub struct Spec {
    argv: Vec<OsString>,
    arg0: Option<OsString>,
    cwd: Option<OsString>,
    env: BTreeMap<OsString, Option<OsString>>,
    mounts: Vec<(PathBuf, PathBuf, bool)>,
    timeout: Option<Duration>,
    streams: [Source; 3],
    pty: Option<(u16, u16)>,
    preference: Preference,
    risk: Option<Risk>,
    justification: Option<OsString>,
    grants: Vec<OsString>,
}

impl Spec {
    /// The program is looked up inside the sandbox, on the command's own `PATH`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            argv: vec![program.as_ref().into()],
            arg0: None,
            cwd: None,
            env: BTreeMap::new(),
            mounts: Vec::new(),
            timeout: None,
            streams: [Stream::Default; 3].map(Source::Mode),
            pty: None,
            preference: Preference::Auto,
            risk: None,
            justification: None,
            grants: Vec::new(),
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        let args = args.into_iter().map(|arg| arg.as_ref().into());
        self.argv.extend(args);
        self
    }

    /// The name that the program sees as its first argument.
    pub fn arg0(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.arg0 = Some(name.as_ref().into());
        self
    }

    /// The default is the workspace, and a relative path resolves against it.
    pub fn current_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.cwd = Some(dir.as_ref().into());
        self
    }

    /// Sets a variable, after the policy's `env` keys have applied.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        let value = Some(value.as_ref().into());
        self.env.insert(name.as_ref().into(), value);
        self
    }

    /// Removes a variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.as_ref().into(), None);
        self
    }

    /// Shows a file or folder of the host at a target inside the workspace.
    pub fn mount(
        &mut self,
        source: impl AsRef<Path>,
        target: impl AsRef<Path>,
        writable: bool,
    ) -> &mut Self {
        let mount = (source.as_ref().into(), target.as_ref().into(), writable);
        self.mounts.push(mount);
        self
    }

    /// The shorter of this and `limits.timeout` applies. It is rounded up to at least 1 ms.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.timeout = Some(timeout);
        self
    }

    /// Bytes for standard input, followed by the end of the file.
    pub fn input(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.stream(SBX_STDIN, Source::Input(bytes.into()))
    }

    /// Where standard input comes from.
    pub fn stdin(&mut self, stream: Stream) -> &mut Self {
        self.stream(SBX_STDIN, Source::Mode(stream))
    }

    /// Where standard output goes.
    pub fn stdout(&mut self, stream: Stream) -> &mut Self {
        self.stream(SBX_STDOUT, Source::Mode(stream))
    }

    /// Where standard error goes.
    pub fn stderr(&mut self, stream: Stream) -> &mut Self {
        self.stream(SBX_STDERR, Source::Mode(stream))
    }

    /// Reads standard input from a descriptor, which the policy does not restrict.
    pub fn stdin_fd(&mut self, fd: impl Into<OwnedFd>) -> &mut Self {
        self.stream(SBX_STDIN, Source::Fd(Arc::new(fd.into())))
    }

    /// Writes standard output to a descriptor, which the policy does not restrict. It stays open
    /// until the spec and the ExecEnvs made from it are dropped.
    pub fn stdout_fd(&mut self, fd: impl Into<OwnedFd>) -> &mut Self {
        self.stream(SBX_STDOUT, Source::Fd(Arc::new(fd.into())))
    }

    /// As [`stdout_fd`](Self::stdout_fd), for standard error.
    pub fn stderr_fd(&mut self, fd: impl Into<OwnedFd>) -> &mut Self {
        self.stream(SBX_STDERR, Source::Fd(Arc::new(fd.into())))
    }

    /// Puts all three streams on a new terminal, whose output counts as standard output.
    pub fn pty(&mut self, rows: u16, columns: u16) -> &mut Self {
        self.pty = Some((rows, columns));
        self
    }

    /// Insists on a sandbox, or asks to go without.
    pub fn preference(&mut self, preference: Preference) -> &mut Self {
        self.preference = preference;
        self
    }

    /// States the command's risk.
    pub fn risk(&mut self, risk: Risk) -> &mut Self {
        self.risk = Some(risk);
        self
    }

    /// Tells the approver why the command may need more than the policy gives.
    pub fn justification(&mut self, why: &str) -> &mut Self {
        self.justification = Some(why.into());
        self
    }

    /// Asks to run with one more grant, such as `write=/srv/cache/`, which needs approval.
    pub fn request_grant(&mut self, grant: impl AsRef<OsStr>) -> &mut Self {
        self.grants.push(grant.as_ref().into());
        self
    }

    fn stream(&mut self, stream: sbx_stream, source: Source) -> &mut Self {
        self.streams[stream as usize] = source;
        self
    }

    pub(crate) fn build(&self) -> Result<Owned<sbx_spec>> {
        let args = self.argv.iter().map(|arg| c_string(arg, "an argument"));
        let args = args.collect::<Result<Vec<_>>>()?;
        let pointers = args.iter().map(|arg| arg.as_ptr());
        let argv: Vec<_> = pointers.chain([null()]).collect();
        // SAFETY: the list ends with NULL, and the library copies it.
        let new = |out, err| unsafe { sbx_spec_new(argv.as_ptr(), out, err) };
        let spec = unsafe { Owned::new(sbx_spec_free, new) }?;
        self.put_strings(&spec)?;
        self.put_streams(&spec)?;
        let timeout = self.timeout.map_or(0, |t| ffi::milliseconds(t).max(1));
        let risk = self.risk.map_or(SBX_RISK_UNSTATED, Risk::raw);
        // SAFETY: the spec is live, and the library checks the numbers.
        unsafe {
            call(|err| sbx_spec_set_timeout(spec.get(), timeout, err))?;
            call(|err| sbx_spec_set_preference(spec.get(), self.preference.raw(), err))?;
            call(|err| sbx_spec_set_risk(spec.get(), risk, err))?;
        }
        Ok(spec)
    }

    // SAFETY, here and below: the spec is live, and the library copies its inputs.
    fn put_strings(&self, spec: &Owned<sbx_spec>) -> Result<()> {
        let spec = spec.get();
        let put = |values: &mut dyn Iterator<Item = &OsString>,
                   what,
                   set: unsafe extern "C" fn(_, _, _) -> _| {
            for value in values {
                let value = c_string(value, what)?;
                unsafe { call(|err| set(spec, value.as_ptr(), err)) }?;
            }
            Result::<()>::Ok(())
        };
        put(&mut self.arg0.iter(), "arg0", sbx_spec_set_arg0)?;
        put(&mut self.cwd.iter(), "the directory", sbx_spec_set_cwd)?;
        put(&mut self.grants.iter(), "a grant", sbx_spec_request_grant)?;
        let why = &mut self.justification.iter();
        put(why, "the justification", sbx_spec_set_justification)?;
        for (name, value) in &self.env {
            let name = c_string(name, "a variable's name")?;
            let value = value.as_ref().map(|v| c_string(v, "a variable's value"));
            let value = value.transpose()?;
            let value = value.as_ref().map_or(null(), |value| value.as_ptr());
            unsafe { call(|err| sbx_spec_set_env(spec, name.as_ptr(), value, err)) }?;
        }
        for (source, target, writable) in &self.mounts {
            let (source, target) = (c_string(source, "a mount")?, c_string(target, "a mount")?);
            let (source, target) = (source.as_ptr(), target.as_ptr());
            unsafe { call(|err| sbx_spec_add_mount(spec, source, target, *writable, err)) }?;
        }
        Ok(())
    }

    fn put_streams(&self, spec: &Owned<sbx_spec>) -> Result<()> {
        let spec = spec.get();
        for (stream, source) in (SBX_STDIN..).zip(&self.streams) {
            unsafe {
                call(|err| match source {
                    Source::Mode(mode) => sbx_spec_set_stream(spec, stream, mode.raw(), err),
                    Source::Fd(fd) => sbx_spec_set_stream_fd(spec, stream, fd.as_raw_fd(), err),
                    Source::Input(bytes) => {
                        sbx_spec_set_input(spec, bytes.as_ptr().cast(), bytes.len(), err)
                    }
                })
            }?;
        }
        if let Some((rows, columns)) = self.pty {
            unsafe { call(|err| sbx_spec_set_pty(spec, rows.into(), columns.into(), err)) }?;
        }
        Ok(())
    }
}
