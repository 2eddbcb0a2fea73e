use std::ffi::OsString;

use sbx_sys::*;

use crate::ffi::{self, Owned};

/// The policy's answer about one access.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "a refusal is a verdict, and not an error"]
pub struct Verdict {
    /// Whether the policy allows it.
    pub allowed: bool,
    /// The target, with links and dots resolved.
    pub target: OsString,
    /// The rule that decided, in words for a person.
    pub rule: String,
    /// A `KEY=VALUE` setting that would allow a refused access, if one is fit to suggest.
    pub grant: Option<OsString>,
    /// A sentence for the user, if the grant gives more than it seems to.
    pub advice: Option<OsString>,
}

impl Verdict {
    pub(crate) fn copy(raw: &Owned<sbx_verdict>) -> Self {
        // SAFETY: the strings are copied while the verdict lives.
        unsafe {
            Self {
                allowed: sbx_verdict_allowed(raw.get()),
                target: ffi::os_str(sbx_verdict_target(raw.get())).into(),
                rule: ffi::text(sbx_verdict_rule(raw.get())),
                grant: ffi::optional(sbx_verdict_grant(raw.get())).map(Into::into),
                advice: ffi::optional(sbx_verdict_advice(raw.get())).map(Into::into),
            }
        }
    }
}
