// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the `ibs` crate. They touch no hardware, so they load on any x86 machine.

#[path = "../ibs/tests/fake/mod.rs"]
mod fake;
#[path = "../ibs/tests/support.rs"]
mod support;
#[path = "../ibs/tests/unit/mod.rs"]
mod unit;

use kernel::prelude::*;

module! {
    type: AmdIbsKunit,
    name: "amd_ibs_kunit",
    description: "KUnit tests of the AMD Instruction-Based Sampling driver",
    license: "GPL",
}

struct AmdIbsKunit;

impl kernel::Module for AmdIbsKunit {
    fn init(_: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

/// Prints the values of a failed check, which KUnit cannot.
fn print_failure(line: core::fmt::Arguments<'_>) {
    pr_err!("    {}\n", line);
}
