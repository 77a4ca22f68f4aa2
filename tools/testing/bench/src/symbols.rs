// SPDX-License-Identifier: GPL-2.0

//! The guest kernel's functions, and which of them are charged to the driver.

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A function of amd_ibs or of the C driver.
    Driver,
    /// The timer callback of amd_ibs that polls for lost interrupts.
    Watchdog,
    /// The perf core and the clock, which are not charged to a driver that calls them.
    Core,
    /// Any other function. It is charged to its caller.
    Helper,
}

pub struct Symbol {
    pub address: u64,
    pub name: String,
    pub role: Role,
}

/// Sorted by address.
pub struct Symbols(Vec<Symbol>);

fn classify_function(name: &str, module: Option<&str>) -> Role {
    // The functions of arch/x86/events/amd/ibs.c that the compiler may keep out of line.
    const C_DRIVER: [&str; 4] = [
        "perf_ibs_",
        "get_ibs_",
        "perf_event_set_period",
        "perf_event_try_update",
    ];
    const CORE: [&str; 6] = [
        "perf_",
        "__perf_",
        "sched_clock",
        "local_clock",
        "native_sched_clock",
        "ktime_get",
    ];
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if module == Some("[amd_ibs]") && name.contains("poll_and_restart") {
        Role::Watchdog
    } else if module == Some("[amd_ibs]") || starts_with(&C_DRIVER) {
        Role::Driver
    } else if starts_with(&CORE) {
        Role::Core
    } else {
        Role::Helper
    }
}

impl Symbols {
    /// Parses the text symbols of /proc/kallsyms, and ignores all other lines.
    pub fn parse(text: &str) -> Self {
        let parse_function = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            let address = u64::from_str_radix(words.next()?, 16).ok()?;
            words.next().filter(|kind| "tTwW".contains(kind))?;
            let name = words.next().filter(|name| !name.starts_with("__pfx_"))?;
            Some(Symbol {
                address,
                name: name.to_owned(),
                role: classify_function(name, words.next()),
            })
        };
        let mut symbols: Vec<_> = text.lines().filter_map(parse_function).collect();
        symbols.sort_by_key(|symbol| symbol.address);
        Self(symbols)
    }

    pub fn find_address(&self, name: &str) -> Result<u64> {
        let symbol = self.0.iter().find(|symbol| symbol.name == name);
        Ok(symbol
            .with_context(|| format!("/proc/kallsyms has no function {name}"))?
            .address)
    }

    pub fn find_containing(&self, address: u64) -> &Symbol {
        let after = self.0.partition_point(|symbol| symbol.address <= address);
        &self.0[after.saturating_sub(1)]
    }
}
