use std::fs::File;
use std::os::raw::c_int;
use std::os::unix::io::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;
use std::{iter, ptr};

use sbx_sys::*;

use crate::ffi::{self, Owned};
use crate::{Answer, Error, ErrorKind, Event, Output, Result};

/// A command while it runs. See sbx_process(3).
///
/// Dropping it kills whatever still runs, and waits until that is gone. It can move to another
/// thread, but only its [`handle`](Self::handle) can be shared:
///
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<sbx::Process>();
/// ```
///
/// With a terminal, `stdin` and `stdout` are both its master, which Linux ends with `EIO`. If the
/// spec gives input or captures output, the one that remains does not block.
#[derive(Debug)]
#[must_use = "dropping a process kills it"]
pub struct Process {
    /// The host's end of a piped standard input.
    pub stdin: Option<File>,
    /// The host's end of a piped standard output.
    pub stdout: Option<File>,
    /// The host's end of a piped standard error.
    pub stderr: Option<File>,
    run: Run,
}

/// Apart from [`Process`], which would lose the right to move its fields by having a destructor.
#[derive(Debug)]
struct Run {
    raw: Owned<sbx_process>,
    handle: ProcessHandle,
}

// SAFETY: the launching thread may exit, and no object of the library is tied to a thread.
unsafe impl Send for Run {}

impl Drop for Run {
    fn drop(&mut self) {
        *self.handle.lock() = None;
    }
}

/// Signals a [`Process`], from any thread. Once the run has ended it does nothing.
#[derive(Clone, Debug)]
pub struct ProcessHandle(Arc<Mutex<Option<Lent>>>);

/// Withdrawn, under the lock, before the process is freed.
#[derive(Debug)]
struct Lent(*mut sbx_process);

// SAFETY: it is only given to the calls that sbx_process(3) allows while another thread waits.
unsafe impl Send for Lent {}

fn take_stream(process: &Owned<sbx_process>, stream: sbx_stream) -> Result<Option<File>> {
    // SAFETY: the descriptor is borrowed only until the process closes it.
    unsafe {
        let fd = sbx_process_stream_fd(process.get(), stream);
        if fd < 0 {
            return Ok(None);
        }
        let copy = BorrowedFd::borrow_raw(fd).try_clone_to_owned();
        sbx_process_close_stream(process.get(), stream);
        copy.map(|fd| Some(fd.into())).map_err(|cause| {
            let message = format!("cannot duplicate a stream: {cause}");
            Error::new(ErrorKind::System, message)
        })
    }
}

impl Process {
    pub(crate) fn new(raw: Owned<sbx_process>) -> Result<Self> {
        let handle = ProcessHandle(Arc::new(Mutex::new(Some(Lent(raw.get())))));
        Ok(Self {
            stdin: take_stream(&raw, SBX_STDIN)?,
            stdout: take_stream(&raw, SBX_STDOUT)?,
            stderr: take_stream(&raw, SBX_STDERR)?,
            run: Run { raw, handle },
        })
    }

    /// For cancelling or signalling the command, also while another thread waits.
    pub fn handle(&self) -> ProcessHandle {
        self.run.handle.clone()
    }

    /// Closes `stdin` and waits for the run to end. A command blocks on a pipe that is not read.
    /// The output is given once.
    pub fn wait(&mut self) -> Result<Output> {
        self.stdin = None;
        self.wait_for(-1)
    }

    /// Gives `None` if the run outlasts `timeout`, which may be zero. It leaves `stdin` open.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<Option<Output>> {
        match self.wait_for(ffi::milliseconds(timeout)) {
            Err(error) if error.kind().raw() == SBX_EAGAIN => Ok(None),
            other => other.map(Some),
        }
    }

    /// Waits for each event in turn, up to the run's last or an error. It works after a wait too.
    pub fn events(&mut self) -> impl Iterator<Item = Result<Event>> + '_ {
        let mut failed = false;
        iter::from_fn(move || {
            if failed {
                return None;
            }
            let next = self.next_event();
            failed = next.is_err();
            next.transpose()
        })
    }

    /// One step of [`events`](Self::events), for a loop that answers questions.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            match self.try_event()? {
                Poll::Pending => ffi::await_readable(self.as_raw_fd()),
                Poll::Ready(event) => return Ok(event),
            }
        }
    }

    /// Answers the question with that id. An answer that fails is a no.
    pub fn answer(&mut self, id: i64, answer: Answer<'_>) -> Result<()> {
        let (raw, grant) = match answer {
            Answer::No => (SBX_ANSWER_NO, None),
            Answer::Once => (SBX_ANSWER_ONCE, None),
            Answer::Always => (SBX_ANSWER_ALWAYS, None),
            Answer::Grant(grant) => match ffi::c_string(grant, "the grant") {
                Ok(grant) => (SBX_ANSWER_ALWAYS, Some(grant)),
                Err(error) => return self.answer(id, Answer::No).and(Err(error)),
            },
        };
        let grant = grant.as_ref().map_or(ptr::null(), |grant| grant.as_ptr());
        // SAFETY: the process is live, no other thread can be waiting, and the grant is only read.
        unsafe { ffi::call(|err| sbx_process_answer(self.run.raw.get(), id, raw, grant, err)) }
    }

    /// Never blocks, and gives `Ready(None)` after the last event. From the first call on, the
    /// process's descriptor is also readable while an event waits.
    pub fn try_event(&mut self) -> Result<Poll<Option<Event>>> {
        // SAFETY: the process is live, no other thread can be waiting, and NULL may be freed.
        let next = |out, err| unsafe { sbx_process_next_event(self.run.raw.get(), out, err) };
        match unsafe { Owned::new(sbx_event_free, next) } {
            Ok(raw) => Ok(Poll::Ready((!raw.get().is_null()).then_some(Event(raw)))),
            Err(error) if error.kind().raw() == SBX_EAGAIN => Ok(Poll::Pending),
            Err(error) => Err(error),
        }
    }

    fn wait_for(&mut self, milliseconds: i64) -> Result<Output> {
        // SAFETY: the process is live, and no other thread can be waiting.
        let wait =
            |out, err| unsafe { sbx_process_wait(self.run.raw.get(), milliseconds, out, err) };
        unsafe { Owned::new(sbx_result_free, wait) }.map(Output)
    }
}

/// For an event loop: it becomes readable when [`Process::wait_timeout`] has news. Only poll it.
impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it stays open until the process is freed.
        unsafe { BorrowedFd::borrow_raw(sbx_process_fd(self.run.raw.get())) }
    }
}

impl AsRawFd for Process {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

// SAFETY, for each call: the process cannot be freed while the lock is held.
impl ProcessHandle {
    /// Sends SIGTERM to the whole tree, and SIGKILL after `limits.kill_delay`. Does not wait.
    pub fn cancel(&self) -> Result<()> {
        self.tell(|raw, err| unsafe { sbx_process_cancel(raw, err) })
    }

    /// Sends a signal to the command alone.
    pub fn signal(&self, signal: i32) -> Result<()> {
        self.tell(|raw, err| unsafe { sbx_process_signal(raw, signal, err) })
    }

    /// Changes the size of the terminal.
    pub fn resize(&self, rows: u16, columns: u16) -> Result<()> {
        self.tell(|raw, err| unsafe { sbx_process_resize(raw, rows.into(), columns.into(), err) })
    }

    fn tell(&self, call: impl Fn(*mut sbx_process, *mut *mut sbx_error) -> c_int) -> Result<()> {
        match &*self.lock() {
            Some(Lent(raw)) => unsafe { ffi::call(|err| call(*raw, err)) },
            None => Ok(()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Lent>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
