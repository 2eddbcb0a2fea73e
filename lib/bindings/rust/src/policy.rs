use std::ffi::OsStr;
use std::path::Path;
use std::str::FromStr;

use sbx_sys::*;

use crate::ffi::{self, c_string, Owned};
use crate::{Error, Result};

/// What commands may do; sbx-policy(5) lists the keys. [`str::parse`] reads one from YAML or JSON.
///
/// It can move to another thread, but cannot be shared:
///
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<sbx::Policy>();
/// ```
#[derive(Debug)]
pub struct Policy(pub(crate) Owned<sbx_policy>);

// SAFETY: no object of the library is tied to a thread.
unsafe impl Send for Policy {}

impl Policy {
    /// The default policy.
    pub fn new() -> Result<Self> {
        // SAFETY: the arguments outlive the call.
        unsafe { Owned::new(sbx_policy_free, |out, err| sbx_policy_new(out, err)) }.map(Self)
    }

    /// Reads a file, which commands under this policy then cannot write.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = c_string(path.as_ref(), "the path")?;
        // SAFETY: the arguments outlive the call.
        let load = |out, err| unsafe { sbx_policy_load(path.as_ptr(), out, err) };
        unsafe { Owned::new(sbx_policy_free, load) }.map(Self)
    }

    /// Sets any key, spelled with dots. A list key gains one more item.
    pub fn set(&mut self, key: &str, value: impl AsRef<OsStr>) -> Result<&mut Self> {
        let (key, value) = (c_string(key, "the key")?, c_string(value, "the value")?);
        let policy = self.0.get();
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::call(|err| sbx_policy_set(policy, key.as_ptr(), value.as_ptr(), err)) }?;
        Ok(self)
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = c_string(text, "the policy")?;
        // SAFETY: the arguments outlive the call.
        let parse = |out, err| unsafe { sbx_policy_parse(text.as_ptr(), out, err) };
        unsafe { Owned::new(sbx_policy_free, parse) }.map(Self)
    }
}
