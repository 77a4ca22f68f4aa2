// SPDX-License-Identifier: GPL-2.0

//! Reads the function names of the recorded kernel.

use super::elf::get_cache_directory;
use super::table::{Symbol, SymbolTable};
use anyhow::{ensure, Context, Result};
use std::fs;

/// kallsyms has no sizes, so a function ends at the next one, or after this many bytes.
const MAX_FUNCTION_SIZE: u64 = 1 << 16;

/// Returns the kernel's functions at the addresses that they had during the recording.
///
/// `anchor` is the name and the recorded address of one symbol, which undoes KASLR.
pub fn read_kernel_symbols(
    release: Option<&str>,
    build_id: Option<&[u8]>,
    anchor: (&str, u64),
) -> Result<SymbolTable> {
    let cached_path = build_id.map(|id| get_cache_directory(id).join("kallsyms"));
    // /sys/kernel/notes holds the build ID of the running kernel.
    let is_running = match build_id {
        Some(id) => fs::read("/sys/kernel/notes")
            .is_ok_and(|notes| notes.windows(id.len().max(1)).any(|bytes| bytes == id)),
        None => {
            perf_events::read_text("/proc/sys/kernel/osrelease")
                .ok()
                .as_deref()
                == release
        }
    };
    let path = if is_running {
        "/proc/kallsyms".into()
    } else {
        (cached_path.filter(|path| path.is_file())).context("this machine runs another kernel")?
    };
    parse_kallsyms(&String::from_utf8_lossy(&fs::read(path)?), anchor)
}

fn parse_kallsyms(text: &str, (anchor_name, anchor_address): (&str, u64)) -> Result<SymbolTable> {
    let functions = text.lines().filter_map(|line| {
        let mut fields = line.split_ascii_whitespace();
        let (address, kind, name) = (fields.next()?, fields.next()?, fields.next()?);
        let address = u64::from_str_radix(address, 16).ok()?;
        let is_in_module = fields.next().is_some();
        matches!(kind, "t" | "T" | "w" | "W").then_some((address, name, is_in_module))
    });
    let anchor = functions.clone().find(|&(_, name, _)| name == anchor_name);
    let current_address = anchor.map_or(0, |(address, ..)| address);
    ensure!(
        current_address != 0 && anchor_address != 0,
        "kernel.kptr_restrict hides the addresses in /proc/kallsyms"
    );
    let displacement = anchor_address.wrapping_sub(current_address);
    // After a reboot, modules are at unrelated addresses.
    let symbols = functions
        .filter(|&(.., is_in_module)| displacement == 0 || !is_in_module)
        .map(|(address, name, _)| Symbol {
            address: address.wrapping_add(displacement),
            size: MAX_FUNCTION_SIZE,
            name: name.into(),
        });
    Ok(SymbolTable::new(symbols.collect()))
}
