use std::ffi::CStr;
use std::os::raw::{c_char, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;

use sbx_sys::*;

use crate::ffi::{self, Owned};
use crate::{ChangeKind, ErrorKind, Manager, Result};

/// A path that a command changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change<'a> {
    /// Relative to the workspace, or absolute outside it. The command chose it, so escape it.
    pub path: &'a Path,
    /// What happened to it.
    pub kind: ChangeKind,
}

impl Change<'_> {
    /// # Safety
    /// What `accessor` returns must outlive the values.
    pub(crate) unsafe fn list(
        accessor: impl Fn(usize, *mut sbx_change_kind) -> *const c_char,
    ) -> Vec<Self> {
        let read = |index| {
            let mut kind = SBX_CHANGE_ADDED;
            let path = Path::new(unsafe { ffi::optional(accessor(index, &mut kind)) }?);
            let kind = ChangeKind::from_raw(kind);
            Some(Self { path, kind })
        };
        (0..).map_while(read).collect()
    }
}

/// What to do if the host has changed a path since the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnConflict {
    /// Change nothing, and fail with the paths in [`Error::conflicts`](crate::Error::conflicts).
    #[default]
    Refuse,
    /// Replace the host's version, and keep it in the set that takes the call back.
    Force,
}

/// What one run changed, or would change. See sbx_changes(3).
///
/// Paths are relative to the workspace, and a folder stands for all below it. `None` is the whole
/// set. Dropping the value leaves the set on the disk.
#[derive(Debug)]
pub struct ChangeSet(Owned<sbx_changes>);

// SAFETY: no object of the library is tied to a thread.
unsafe impl Send for ChangeSet {}

type Action = unsafe extern "C" fn(
    *mut sbx_changes,
    *const *const c_char,
    c_uint,
    *mut *mut sbx_changes,
    *mut *mut sbx_error,
) -> c_int;

fn with_paths<T>(
    paths: Option<&[&Path]>,
    function: impl FnOnce(*const *const c_char) -> Result<T>,
) -> Result<T> {
    let strings = paths.unwrap_or_default().iter();
    let strings = strings.map(|path| ffi::c_string(path, "a path"));
    let strings = strings.collect::<Result<Vec<_>>>()?;
    let list: Vec<_> = strings.iter().map(|s| s.as_ptr()).chain([null()]).collect();
    function(paths.map_or(null(), |_| list.as_ptr()))
}

// SAFETY, for each call: the arguments outlive it, an object is paired with its destructor, and
// what the set lends is borrowed from `self`.
impl ChangeSet {
    /// A set of the manager's workspace. The error is [`Invalid`](ErrorKind::Invalid) if there is
    /// none with that id.
    pub fn open(manager: &Manager, id: &str) -> Result<Self> {
        Self::find(manager, Some(&ffi::c_string(id, "the id")?))
    }

    /// The newest one that is neither undone nor applied, and that no undo made.
    pub fn newest(manager: &Manager) -> Result<Self> {
        Self::find(manager, None)
    }

    fn find(manager: &Manager, id: Option<&CStr>) -> Result<Self> {
        let id = id.map_or(null(), CStr::as_ptr);
        let open = |out, err| unsafe { sbx_changes_open(manager.raw.get(), id, out, err) };
        unsafe { Owned::new(sbx_changes_free, open) }.map(Self)
    }

    /// The sets of the manager's workspace, as `sbx changes list --json` prints them.
    pub fn list_json(manager: &Manager) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_changes_list_json(manager.raw.get(), out, err)) }
    }

    /// What [`open`](Self::open) and `sbx changes` take.
    pub fn id(&self) -> String {
        unsafe { ffi::text(sbx_changes_id(self.0.get())) }
    }

    /// Each path, and what happened to it.
    pub fn changes(&self) -> Vec<Change<'_>> {
        unsafe { Change::list(|index, kind| sbx_changes_path(self.0.get(), index, kind)) }
    }

    /// What `sbx changes list --json ID` prints.
    pub fn to_json(&self) -> Result<String> {
        unsafe { ffi::call_for_text(|out, err| sbx_changes_json(self.0.get(), out, err)) }
    }

    /// A patch that `git apply` takes.
    pub fn diff(&self, paths: Option<&[&Path]>) -> Result<Vec<u8>> {
        self.describe(paths, 0)
    }

    /// A summary of that patch.
    pub fn diff_stat(&self, paths: Option<&[&Path]>) -> Result<Vec<u8>> {
        self.describe(paths, SBX_CHANGES_STAT)
    }

    /// Takes changes back. Gives the set that undoes this, unless nothing had to change.
    pub fn undo(&mut self, paths: Option<&[&Path]>, on: OnConflict) -> Result<Option<Self>> {
        self.carry_out(sbx_changes_undo, paths, on)
    }

    /// Writes staged changes to the host. Otherwise as [`undo`](Self::undo).
    pub fn apply(&mut self, paths: Option<&[&Path]>, on: OnConflict) -> Result<Option<Self>> {
        self.carry_out(sbx_changes_apply, paths, on)
    }

    /// Removes the set from the disk, as `sbx changes drop` does. The workspace stays as it is.
    pub fn discard(self) -> Result<()> {
        unsafe { ffi::call(|err| sbx_changes_drop(self.0.get(), err)) }
    }

    fn describe(&self, paths: Option<&[&Path]>, flags: c_uint) -> Result<Vec<u8>> {
        with_paths(paths, |paths| unsafe {
            let diff = |out, err| sbx_changes_diff(self.0.get(), paths, flags, out, err);
            let patch = Owned::new(sbx_string_free, diff)?;
            Ok(ffi::os_str(patch.get()).as_bytes().to_vec())
        })
    }

    fn carry_out(
        &mut self,
        action: Action,
        paths: Option<&[&Path]>,
        on: OnConflict,
    ) -> Result<Option<Self>> {
        let flags = match on {
            OnConflict::Refuse => 0,
            OnConflict::Force => SBX_CHANGES_FORCE,
        };
        let set = self.0.get();
        let made = with_paths(paths, |paths| unsafe {
            Owned::new(sbx_changes_free, |out, err| {
                action(set, paths, flags, out, err)
            })
        });
        match made {
            Ok(made) => Ok((!made.get().is_null()).then_some(Self(made))),
            Err(mut error) if error.kind() == ErrorKind::Refused => {
                let conflict = |index| unsafe { ffi::optional(sbx_changes_conflict(set, index)) };
                error.conflicts = (0..).map_while(conflict).map(PathBuf::from).collect();
                Err(error)
            }
            Err(error) => Err(error),
        }
    }
}
