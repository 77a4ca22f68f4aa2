// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/debug/amd_ibs/counters`: NMI statistics for each unit and CPU.

use crate::state::IbsUnit;
use core::fmt;
use ibs::{
    hw::{CpuInfo, Fetch, Op},
    mux::Stat,
};
use kernel::{
    debugfs::{Dir, File},
    prelude::*,
};

/// The file, which holds a reference to its directory. Both are removed on drop.
pub(crate) struct CountersFile {
    _file: Pin<KBox<File<CpuInfo>>>,
}

impl CountersFile {
    pub(crate) fn new(cpu_info: CpuInfo) -> Result<Self> {
        let directory = Dir::new(c"amd_ibs");
        let file = directory.read_callback_file(c"counters", cpu_info, &show_counters);
        Ok(Self {
            _file: KBox::pin_init(file, GFP_KERNEL)?,
        })
    }
}

/// Writes a line of column names, and then a line for each unit and CPU.
fn show_counters(cpu_info: &CpuInfo, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str("pmu cpu")?;
    for (name, _) in Stat::ALL {
        write!(f, " {name}")?;
    }
    f.write_str("\n")?;
    show_unit::<Fetch>(cpu_info, f)?;
    show_unit::<Op>(cpu_info, f)
}

fn show_unit<U: IbsUnit>(cpu_info: &CpuInfo, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if !U::UNIT.is_supported(cpu_info) {
        return Ok(());
    }
    for (cpu, cpu_hw_events) in U::cpu_hw_events().iter() {
        write!(f, "{} {cpu}", U::UNIT.name())?;
        for (_, stat) in Stat::ALL {
            write!(f, " {}", cpu_hw_events.data().stats.get(stat))?;
        }
        f.write_str("\n")?;
    }
    Ok(())
}
