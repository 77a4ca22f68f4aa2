// SPDX-License-Identifier: GPL-2.0

//! The error that marks a test case as skipped.

use anyhow::Result;
use std::fmt;

/// The CPU or the driver lacks a feature, or the user lacks a permission.
#[derive(Debug)]
pub struct SkipReason(pub String);

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SkipReason {}

pub fn skip_case<T>(reason: impl Into<String>) -> Result<T> {
    Err(SkipReason(reason.into()).into())
}
