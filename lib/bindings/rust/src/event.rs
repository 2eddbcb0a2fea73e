use std::ffi::OsStr;
use std::fmt;

use sbx_sys::*;

use crate::ffi::{self, Owned};
use crate::{Denial, Result};

/// Something that happens while a command runs. See sbx_event(3).
pub struct Event(pub(crate) Owned<sbx_event>);

// SAFETY: nothing changes an event, and no object of the library is tied to a thread.
unsafe impl Send for Event {}
unsafe impl Sync for Event {}

/// What an [`Event`] tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// An access is refused for the first time.
    Denial(Denial<'a>),
    /// A TCP server starts.
    Listen {
        /// Its port.
        port: u16,
        /// The host's port that leads to it, if it is published.
        host_port: Option<u16>,
        /// Otherwise, a `KEY=VALUE` setting that would publish it.
        grant: Option<&'a OsStr>,
    },
    /// Under the key `ask`, a refused call waits for [`Process::answer`](crate::Process::answer).
    Ask {
        /// The number by which to answer.
        id: i64,
        /// What a no makes of the call.
        denial: Denial<'a>,
    },
    /// A kind from a later release of the library.
    #[doc(hidden)]
    Unknown,
}

/// The answer to an [`EventKind::Ask`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer<'a> {
    /// The call fails, and so does every later one that needs its grant.
    No,
    /// That call completes.
    Once,
    /// The sandbox has the suggested grant for the rest of its life.
    Always,
    /// As `Always`, with this `KEY=VALUE` setting in place of the suggested one.
    Grant(&'a OsStr),
}

// SAFETY, for each call: the event is live, and what it lends is borrowed from `self`.
impl Event {
    /// What happened.
    pub fn kind(&self) -> EventKind<'_> {
        let raw = self.0.get();
        unsafe {
            match sbx_event_type(raw) {
                SBX_EVENT_DENIAL => EventKind::Denial(Denial::from_raw(sbx_event_denial(raw))),
                SBX_EVENT_LISTEN => EventKind::Listen {
                    port: sbx_event_port(raw) as u16,
                    host_port: Some(sbx_event_host_port(raw) as u16).filter(|&port| port != 0),
                    grant: ffi::optional(sbx_event_grant(raw)),
                },
                SBX_EVENT_ASK => EventKind::Ask {
                    id: sbx_event_id(raw),
                    denial: Denial::from_raw(sbx_event_denial(raw)),
                },
                _ => EventKind::Unknown,
            }
        }
    }

    /// A line of `sbx run --events`.
    pub fn to_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_event_json(self.0.get(), out, err)) }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}
