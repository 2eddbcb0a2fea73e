//! The conventions that all of sbx.h follows: ownership, errors, strings and lists.

use std::ffi::{CStr, CString, OsStr};
use std::fmt;
use std::os::raw::{c_char, c_int, c_short};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::time::Duration;

use sbx_sys::*;

use crate::{Error, ErrorKind, Result};

/// An object of the library, freed on drop. Its wrapper decides about `Send` and `Sync`.
pub struct Owned<T> {
    raw: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// Makes a call that hands over a new object.
    ///
    /// # Safety
    /// As for [`call`], and `free` must be the destructor of what `make` stores.
    pub unsafe fn new(
        free: unsafe extern "C" fn(*mut T),
        make: impl FnOnce(*mut *mut T, *mut *mut sbx_error) -> c_int,
    ) -> Result<Self> {
        let mut raw = null_mut();
        unsafe { call(|err| make(&mut raw, err)) }?;
        Ok(Self { raw, free })
    }

    /// For an object that is only lent.
    ///
    /// # Safety
    /// `raw` must outlive the value.
    pub unsafe fn lent(raw: *const T) -> Self {
        extern "C" fn keep<T>(_: *mut T) {}
        Self {
            raw: raw as *mut T,
            free: keep,
        }
    }

    pub fn get(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: promised to the constructor.
        unsafe { (self.free)(self.raw) }
    }
}

impl<T> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// Makes a fallible call.
///
/// # Safety
/// If `function` fails, it must store an error of the library's.
pub unsafe fn call(function: impl FnOnce(*mut *mut sbx_error) -> c_int) -> Result<()> {
    let mut err = null_mut();
    let code = function(&mut err);
    if code >= 0 {
        return Ok(());
    }
    let message = unsafe { text(sbx_error_message(err)) };
    unsafe { sbx_error_free(err) };
    Err(Error::new(ErrorKind::from_raw(code), message))
}

/// Makes a call that hands over text.
///
/// # Safety
/// As for [`call`].
pub unsafe fn call_for_text(
    function: impl FnOnce(*mut *mut c_char, *mut *mut sbx_error) -> c_int,
) -> Result<String> {
    unsafe { Owned::new(sbx_string_free, function).map(|string| text(string.get())) }
}

pub fn c_string(value: impl AsRef<OsStr>, what: &str) -> Result<CString> {
    // The value is left out of the message, since it may be a secret.
    CString::new(value.as_ref().as_bytes())
        .map_err(|_| Error::new(ErrorKind::Invalid, format!("{what} contains a NUL byte")))
}

/// Returns when `fd` is readable, or earlier.
pub fn await_readable(fd: c_int) {
    #[repr(C)]
    struct PollFd(c_int, c_short, c_short);
    #[cfg(target_os = "linux")]
    type Count = std::os::raw::c_ulong;
    #[cfg(not(target_os = "linux"))]
    type Count = std::os::raw::c_uint;
    extern "C" {
        fn poll(fds: *mut PollFd, count: Count, timeout: c_int) -> c_int;
    }
    const POLLIN: c_short = 1;
    // SAFETY: the list has one entry.
    unsafe { poll(&mut PollFd(fd, POLLIN, 0), 1, -1) };
}

/// Rounds up, so that a short time does not become none.
pub fn milliseconds(duration: Duration) -> i64 {
    let whole = duration.saturating_add(Duration::from_nanos(999_999));
    whole.as_millis().try_into().unwrap_or(i64::MAX)
}

/// # Safety
/// `string` must be NULL or live for `'a`.
pub unsafe fn optional<'a>(string: *const c_char) -> Option<&'a OsStr> {
    (!string.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(string) }.to_bytes()))
}

/// # Safety
/// As for [`optional`].
pub unsafe fn os_str<'a>(string: *const c_char) -> &'a OsStr {
    unsafe { optional(string) }.unwrap_or_default()
}

/// For names and messages, where a byte that is not UTF-8 may be replaced.
///
/// # Safety
/// As for [`optional`].
pub unsafe fn text(string: *const c_char) -> String {
    lossy(unsafe { os_str(string) })
}

pub fn lossy(string: &OsStr) -> String {
    string.to_string_lossy().into_owned()
}

/// # Safety
/// `items` must end with NULL, and live for `'a`.
pub unsafe fn list<'a>(items: *const *const c_char) -> Vec<&'a OsStr> {
    (0..)
        .map_while(|index| unsafe { optional(*items.add(index)) })
        .collect()
}

/// # Safety
/// As for [`list`].
pub unsafe fn texts(items: *const *const c_char) -> Vec<String> {
    unsafe { list(items) }.into_iter().map(lossy).collect()
}
