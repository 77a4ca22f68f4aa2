// SPDX-License-Identifier: GPL-2.0

//! Fault injection into loading and opening, on the debug kernel.
//!
//! After each failure, sysfs must be unchanged and the built-in driver must work.

use crate::sysfs_snapshot::{read_sysfs, SysfsSnapshot};
use anyhow::{ensure, Context, Result};
use ibs_testkit::attrs::{build_attr, build_base_attr, open_dummy_event};
use ibs_testkit::module::{self, ModuleFile, GUEST_PATH};
use ibs_testkit::{cpu::Unit, kernel_log::KernelLog, process::Child, recording::Recording};
use perf_events::{field, sys, Event, SysctlGuard, Target};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

/// Makes one slab allocation of this thread fail.
struct FaultInjector {
    countdown: File,
    _guards: [SysctlGuard; 3],
}

impl FaultInjector {
    /// With `marked_only`, the caches that `slab_debug=` did not mark never fail.
    fn new(marked_only: bool) -> Result<Self> {
        const COUNTDOWN: &str = "/proc/thread-self/fail-nth";
        let set =
            |name, value: u8| SysctlGuard::set(format!("/sys/kernel/debug/failslab/{name}"), value);
        Ok(Self {
            countdown: File::options()
                .read(true)
                .write(true)
                .open(COUNTDOWN)
                .context(COUNTDOWN)?,
            _guards: [
                set("ignore-gfp-wait", 0)?,
                set("verbose", 0)?,
                set("cache-filter", marked_only.into())?,
            ],
        })
    }

    /// Runs `action` with its `nth` allocation failing. Also returns the remaining countdown.
    fn fail_nth<T>(&self, nth: u32, action: impl FnOnce() -> T) -> Result<(T, u32)> {
        let mut remaining = [0; 16];
        self.countdown.write_all_at(nth.to_string().as_bytes(), 0)?;
        let result = action();
        let length = self.countdown.read_at(&mut remaining, 0)?;
        self.countdown.write_all_at(b"0", 0)?;
        Ok((
            result,
            std::str::from_utf8(&remaining[..length])?.trim().parse()?,
        ))
    }

    fn count_allocations<T>(&self, action: impl FnOnce() -> T) -> Result<(T, u32)> {
        const MAX_ALLOCATIONS: u32 = 1_000_000;
        self.fail_nth(MAX_ALLOCATIONS, action)
            .map(|(result, remaining)| (result, MAX_ALLOCATIONS - remaining))
    }
}

/// Both units and `cycles:p` give exact samples.
fn check_sampling() -> Result<()> {
    let mut forwarded = build_base_attr(sys::PERF_TYPE_HARDWARE, 20_000, 0);
    forwarded.set_precise_ip(2);
    for attr in [
        build_attr(Unit::Fetch, &[], 8000, 0)?,
        build_attr(Unit::Op, &[], 20_000, 0)?,
        forwarded,
    ] {
        let samples =
            Recording::from_event(Event::open(attr, Target::Cpu(0))?, 1)?.record_spin(100_000)?;
        ensure!(
            samples.iter().any(|sample| sample.is_exact()),
            "PMU type {} gave no exact sample",
            attr.type_
        );
    }
    Ok(())
}

fn check_builtin_driver(initial_sysfs: &SysfsSnapshot) -> Result<()> {
    ensure!(!module::is_loaded(), "the module is still loaded");
    ensure!(
        !fs::exists("/sys/kernel/debug/amd_ibs")?,
        "the debugfs directory still exists"
    );
    ensure!(read_sysfs()? == *initial_sysfs, "sysfs changed");
    check_sampling()
}

/// If `perf_pmu_register()` cannot allocate a CPU's context, Linux 7.3's `perf_pmu_free()`
/// dereferences NULL. That context comes from kmalloc-512, so the kernel must be booted with every
/// cache marked but that one.
pub fn fail_loading(stride: u32) -> Result<()> {
    const SLAB_DEBUG_ARGUMENT: &str = "slab_debug=A;-,kmalloc-512";
    ensure!(
        fs::read_to_string("/proc/cmdline")?.contains(SLAB_DEBUG_ARGUMENT),
        "boot with {SLAB_DEBUG_ARGUMENT}"
    );
    module::ensure_not_loaded()?;
    let (file, initial_sysfs, injector) = (
        ModuleFile::open(GUEST_PATH)?,
        read_sysfs()?,
        FaultInjector::new(true)?,
    );
    // The first load also allocates the page cache of the file.
    drop(file.load_scoped()?);
    let (module, load_allocations) = injector.count_allocations(|| file.load_scoped())?;
    let module = module?;
    let ((), unload_allocations) = injector.count_allocations(|| drop(module))?;

    let mut failed_load_count = 0_u32;
    // Start from the end, so that any stride reaches the driver's own allocations.
    for nth in (1..=load_allocations).rev().step_by(stride as usize) {
        match injector.fail_nth(nth, || file.load_scoped())?.0 {
            Ok(_module) => check_sampling(),
            Err(_) => {
                failed_load_count += 1;
                Ok(())
            }
        }
        .and_then(|()| check_builtin_driver(&initial_sysfs))
        .with_context(|| format!("after allocation {nth} of loading failed"))?;
    }
    for nth in (1..=unload_allocations).step_by(stride as usize) {
        let module = file.load_scoped()?;
        injector.fail_nth(nth, || drop(module))?;
        check_builtin_driver(&initial_sysfs)
            .with_context(|| format!("after allocation {nth} of unloading failed"))?;
    }
    println!("# loading has {load_allocations} allocations and unloading {unload_allocations}; {failed_load_count} loads failed");
    ensure!(failed_load_count != 0, "no load failed");
    Ok(())
}

pub fn fail_opening() -> Result<()> {
    let initial_sysfs = read_sysfs()?;
    let module = ModuleFile::open(GUEST_PATH)?.load_scoped()?;
    let injector = FaultInjector::new(false)?;
    // perf waits for RCU when its first task event opens.
    let _first = open_dummy_event()?;
    let mut parents = Vec::new();
    for unit in [Unit::Fetch, Unit::Op] {
        let mut attr = build_attr(unit, &[], 1_000_000, field::RAW)?;
        attr.set_inherit(1);
        let open = || Event::open(attr, Target::SELF);
        fail_each_allocation(&injector, "opening", || open().is_ok())?;
        parents.push(open()?);
    }
    fail_each_allocation(&injector, "inheriting", || Child::fork(|| ()).is_ok())?;
    drop(parents);
    check_sampling()?;
    // This fails if an event still holds the module.
    drop(module);
    check_builtin_driver(&initial_sysfs)
}

fn fail_each_allocation(
    injector: &FaultInjector,
    operation: &str,
    succeeds: impl Fn() -> bool,
) -> Result<()> {
    let (succeeded, allocations) = injector.count_allocations(&succeeds)?;
    let mut failures = 0;
    for nth in 1..=allocations {
        failures += u32::from(!injector.fail_nth(nth, &succeeds)?.0);
    }
    println!("# {operation} has {allocations} allocations, and failed {failures} times");
    ensure!(
        succeeded && succeeds() && failures >= 2,
        "{operation} did not fail and recover"
    );
    Ok(())
}

/// Renames each function in a copy of the module, so that the kernel does not have it.
pub fn fail_lookups() -> Result<()> {
    const NAMES: [&str; 4] = [
        "perf_event_overflow",
        "perf_event_account_interrupt",
        "perf_prepare_sample",
        "perf_sample_event_took",
    ];
    module::ensure_not_loaded()?;
    let (original, initial_sysfs, mut log) =
        (fs::read(GUEST_PATH)?, read_sysfs()?, KernelLog::follow()?);
    let starts = original
        .windows(5)
        .enumerate()
        .filter(|(_, text)| text == b"perf_");
    let starts = Vec::from_iter(starts.map(|(start, _)| start));
    let path = std::env::temp_dir().join("amd_ibs_modified.ko");
    for name in NAMES {
        let mut image = original.clone();
        let string = format!("{name}\0");
        for &start in starts
            .iter()
            .filter(|&&start| original[start..].starts_with(string.as_bytes()))
        {
            image[start] = b'x';
        }
        fs::write(&path, image)?;
        let error = ModuleFile::open(&path)?.load_scoped().err();
        fs::remove_file(&path)?;
        let errno = error.and_then(|error| error.downcast().ok());
        ensure!(
            errno == Some(nix::Error::ENOENT),
            "loading without {name} gave {errno:?}"
        );
        ensure!(
            log.count_lines(&format!("cannot find x{}()", &name[1..])) == 1,
            "the log does not name {name}"
        );
        check_builtin_driver(&initial_sysfs)
            .with_context(|| format!("after loading without {name}"))?;
    }
    Ok(())
}
