// SPDX-License-Identifier: GPL-2.0

//! The registration of the two PMUs, and their `struct pmu` callbacks.

use crate::{
    platform::{create_multiplexer, PerfEvent},
    slice_timer,
    state::{IbsEvent, IbsPmu, IbsUnit},
};
use ibs::{
    config::{self, aliases, terms, Errno, EventAttr, EventConfig, PeriodMode},
    hw::{round_down, ClockRates, CpuInfo},
    mux::EventState,
    uapi,
};
use kernel::prelude::*;
use kernel_ext::{error::eopnotsupp, random::get_random_u16};
use perf::{AttributeGroups, Event, EventInit, PmuOps, ThisCpu};

/// The registered PMU of unit `U`, or `None` if the CPU lacks that unit.
pub(crate) type Registration<U> = Option<Pin<KBox<perf::Registration<IbsPmu<U>>>>>;

/// Registers the PMU of unit `U`, with the terms and aliases that `cpu_info` supports.
pub(crate) fn register_pmu<U: IbsUnit>(
    module: &'static ThisModule,
    cpu_info: CpuInfo,
    clock_rates: ClockRates,
) -> Result<Registration<U>> {
    if !U::UNIT.is_supported(&cpu_info) {
        return Ok(None);
    }

    let mut groups = AttributeGroups::new()?;
    for term in terms::list_supported(U::UNIT, cpu_info) {
        groups.add_format(term.name, term.config_index, term.bits.lsb..=term.bits.msb)?;
    }
    for name in terms::list_caps_files(U::UNIT, cpu_info) {
        groups.add_cap(name, 1)?;
    }
    for alias in aliases::list_supported(U::UNIT, cpu_info) {
        groups.add_event(alias.name, alias)?;
    }

    let pmu = IbsPmu::new(cpu_info, clock_rates);
    let registration =
        perf::Registration::new(module, U::PMU_NAME, U::cpu_hw_events(), groups, pmu);
    KBox::pin_init(registration, GFP_KERNEL).map(Some)
}

impl<U: IbsUnit> IbsPmu<U> {
    /// Validates the attributes of `event`, and logs the reason if they are invalid.
    fn build_event_config(&self, event: &EventInit<'_, Self>) -> Result<EventConfig> {
        let attr = event.attr();
        let event_attr = EventAttr {
            config: attr.config(),
            period: attr.sample_period_or_freq(),
            freq: attr.freq(),
            sample_type: attr.sample_type(),
            branch_sample_type: attr.branch_sample_type(),
            read_format: attr.read_format(),
            exclude_user: attr.exclude_user(),
            exclude_kernel: attr.exclude_kernel(),
            exclude_hv: attr.exclude_hv(),
            exclude_host: attr.exclude_host(),
            exclude_guest: attr.exclude_guest(),
            exclude_idle: attr.exclude_idle(),
            sigtrap: attr.sigtrap(),
            forwarded: event.is_forwarded(),
            // The permission check is audited, so it is made only if its result is needed.
            allow_phys_addr: attr.sample_type() & uapi::sample::RAW != 0 && event.allow_kernel(),
            has_aperf: self.has_aperf,
            group_event_count: event.group_event_count(),
        };

        EventConfig::new(U::UNIT, &self.cpu_info, &event_attr).map_err(|error| {
            self.error_log.log_error(U::PMU_NAME, &event_attr, error);
            match error.errno() {
                Errno::Invalid => EINVAL,
                Errno::NotSupported => eopnotsupp(),
            }
        })
    }
}

// SAFETY: `start`, `stop` and `read` run only the `ibs` crate, which has neither an allocator nor
// locks, and MSR accesses. `scripts/check-binary` verifies this, and that nothing can panic.
unsafe impl<U: IbsUnit> PmuOps for IbsPmu<U> {
    fn event_init(&self, event: &mut EventInit<'_, Self>) -> Result<IbsEvent> {
        let (config, is_inherited) = match event.parent() {
            Some(parent) => (parent.config, true),
            None => (self.build_event_config(event)?, false),
        };

        // For a child, `config.period` is stale if `PERF_EVENT_IOC_PERIOD` has changed the parent.
        match config.mode {
            PeriodMode::Fixed => {
                event.set_default_sample_period(config.period);
                event.set_period(round_down(event.attr().sample_period_or_freq()));
            }
            PeriodMode::Steady => {
                // perf then leaves the frequency in `hw.sample_period`, as if it were a period.
                let frequency = event.attr().sample_period_or_freq();
                event.clear_freq(frequency);
                event.set_period(frequency);
            }
            _ => event.set_period(config.period),
        }
        let has_random_phase = is_inherited || config.mode == PeriodMode::Estimating;
        let initial_phase = if has_random_phase {
            get_random_u16()
        } else {
            0
        };

        Ok(IbsEvent {
            config,
            state: EventState::new(U::UNIT, &config, &self.clock_rates, initial_phase),
        })
    }

    #[inline]
    fn add(&self, cpu: ThisCpu<'_, Self>, _: Event<'_, Self>, other_mask: u32) -> Result {
        if other_mask != 0 {
            slice_timer::start_if_needed(self, cpu.irqs_disabled());
        }
        Ok(())
    }

    #[cold]
    fn handle_no_free_counter(&self, cpu: ThisCpu<'_, Self>) {
        create_multiplexer(cpu, ()).count_unscheduled_event();
        self.unscheduled_warning.print_once();
    }

    #[inline(always)]
    fn start(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        create_multiplexer(cpu, ()).start(PerfEvent(event));
    }

    #[inline(always)]
    fn stop(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        create_multiplexer(cpu, ()).stop(PerfEvent(event));
    }

    #[inline]
    fn read(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        create_multiplexer(cpu, ()).read(PerfEvent(event));
    }

    fn check_period(&self, event: &IbsEvent, period: u64) -> Result {
        // In steady mode, `period` is a frequency.
        if event.config.mode != PeriodMode::Fixed || config::is_exact_period(U::UNIT, period) {
            Ok(())
        } else {
            Err(EINVAL)
        }
    }
}
