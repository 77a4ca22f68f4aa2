// SPDX-License-Identifier: GPL-2.0

//! A test case that measures one number, and has an expected range for each driver.

use crate::recorder::Recorder;
use anyhow::{ensure, Result};
use std::ops::RangeInclusive;

pub const UNBOUNDED: i64 = i64::MAX;

/// The ranges are those of the hardware model, and of the built-in driver of Linux 7.3.
pub struct Probe {
    /// As in `Documentation/admin-guide/differences.rst`.
    pub id: &'static str,
    pub measure: fn(&mut Recorder) -> Result<i64>,
    /// `None` if the built-in driver cannot run the probe, or would crash.
    pub expected_builtin: Option<RangeInclusive<i64>>,
    pub expected_amd_ibs: RangeInclusive<i64>,
}

/// Builds a slice of [`Probe`] from rows of `"id" measure, expected_builtin, expected_amd_ibs;`.
#[macro_export]
macro_rules! probe_table {
    ($($id:literal $measure:expr, $builtin:expr, $amd_ibs:expr;)*) => {
        &[$($crate::probe::Probe {
            id: $id,
            measure: $measure,
            expected_builtin: $builtin,
            expected_amd_ibs: $amd_ibs,
        }),*]
    };
}

pub fn assert_in_range(value: i64, expected: &RangeInclusive<i64>) -> Result<()> {
    ensure!(
        expected.contains(&value),
        "measured {value}, expected {expected:?}"
    );
    Ok(())
}

/// Returns `count` as a percentage of `total`, rounded up so that it is 0 only if `count` is 0.
pub fn compute_percentage(count: usize, total: usize) -> Result<i64> {
    ensure!(total >= 50, "got {total} samples, expected at least 50");
    Ok((100 * count).div_ceil(total) as i64)
}
