// SPDX-License-Identifier: GPL-2.0

//! perf PMU driver for AMD Instruction-Based Sampling: `ibs_op` and `ibs_fetch`.
//!
//! This crate connects the logic in the `ibs` crate to the abstractions in the `perf` crate. Loading
//! the module unregisters the kernel's built-in IBS driver, and unloading it restores that driver.
//!
//! # Limitations
//!
//! It needs Zen 1 or later, and has so far run only on an emulated CPU.

mod cpuhp;
mod debugfs;
mod error_log;
mod msr;
mod nmi;
mod platform;
mod pmu;
mod probe;
mod sample;
mod slice_timer;
mod state;
mod takeover;
mod watchdog;

use cpuhp::PowerCallbacks;
use ibs::hw::{ClockRates, Fetch, Op};
use kernel::{prelude::*, InPlaceModule};
use kernel_ext::x86::tsc;
use takeover::BuiltinDriver;
use watchdog::Watchdog;

module! {
    type: AmdIbs,
    name: "amd_ibs",
    description: "AMD Instruction-Based Sampling PMU driver",
    license: "GPL",
}

/// The fields are dropped from first to last, and initialised in the reverse order.
#[pin_data]
struct AmdIbs {
    _op: pmu::Registration<Op>,
    _fetch: pmu::Registration<Fetch>,
    _watchdog: kernel_ext::cpuhp::Registration,
    clock_rates: ClockRates,
    #[pin]
    _syscore: kernel_ext::syscore::Registration,
    _cpuhp: kernel_ext::cpuhp::Registration,
    _counters: debugfs::CountersFile,
    builtin: BuiltinDriver,
    #[pin]
    overflow_handler: kernel_ext::x86::nmi::Registration,
    #[pin]
    _unknown_nmi_handler: kernel_ext::x86::nmi::Registration,
}

impl InPlaceModule for AmdIbs {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let cpu_info = probe::probe_cpu()?;
            perf::resolve_unexported_symbols()?;
            tsc::init_cyc2ns();

            Ok(try_pin_init!(Self {
                _unknown_nmi_handler <- nmi::register_unknown_nmi_handler(),
                overflow_handler <- nmi::register_overflow_handler(),
                builtin: BuiltinDriver::unregister(&overflow_handler)?,
                _counters: debugfs::CountersFile::new(cpu_info)?,
                _cpuhp: kernel_ext::cpuhp::Registration::new::<PowerCallbacks>(
                    c"perf/amd_ibs:online",
                )?,
                _syscore <- kernel_ext::syscore::Registration::new::<PowerCallbacks>(),
                clock_rates: probe::measure_clock_rates(&cpu_info),
                _watchdog: kernel_ext::timer::register::<Watchdog>(c"perf/amd_ibs/watchdog:online")?,
                _fetch: pmu::register_pmu(module, cpu_info, *clock_rates)?,
                _op: {
                    let op = pmu::register_pmu(module, cpu_info, *clock_rates)?;
                    if let Some(op) = &op {
                        builtin.set_forward_type(op.pmu_type());
                    }
                    op
                },
                _: {
                    let (caps, core_mhz) = (cpu_info.caps(), clock_rates.core_khz / 1000);
                    pr_info!("IBS caps {caps:#010x}{}\n", builtin.log_suffix());
                    pr_info!("steady periods assume a core clock of {core_mhz} MHz\n");
                },
            }))
        })
    }
}
