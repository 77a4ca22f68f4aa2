// SPDX-License-Identifier: GPL-2.0

//! Describes the registers, the period, the filters and the side effects of a valid event.

use crate::register::Register;
use ibs::{
    config::{
        terms::{self, *},
        EventAttr, EventConfig, HwConfig, PeriodMode,
    },
    hw::{
        regs::{FetchCtl2, OpCtl},
        Cap, Unit,
    },
    mux::MAX_RATE_FACTOR,
};
use serde::Serialize;

/// The hardware's latency thresholds are multiples of this many cycles.
const LATENCY_GRANULARITY: u64 = 128;

/// Where `ldlat` is applied.
#[derive(Serialize)]
pub struct Ldlat {
    /// `hardware`, `software` or `hardware and software`.
    pub applied_in: &'static str,
    pub cost: String,
}

/// What the driver does with an event that has the unit to itself.
#[derive(Serialize)]
pub struct Effects {
    pub period: String,
    pub registers: Vec<Register>,
    pub hardware_filters: Vec<String>,
    pub software_filters: Vec<String>,
    pub ldlat: Option<Ldlat>,
    pub side_effects: Vec<String>,
}

pub struct ValidEvent {
    pub unit: Unit,
    pub attr: EventAttr,
    pub config: EventConfig,
}

impl ValidEvent {
    pub fn describe_effects(&self) -> Effects {
        let (hardware_filters, software_filters) = self.describe_filters();
        Effects {
            period: self.describe_period(),
            registers: self.list_registers(),
            ldlat: (self.unit == Unit::Op && self.attr.is_set(&LDLAT))
                .then(|| self.describe_ldlat()),
            side_effects: self
                .describe_side_effects(!hardware_filters.is_empty(), !software_filters.is_empty()),
            hardware_filters,
            software_filters,
        }
    }

    /// Whether the period is too long for the hardware filters to be used.
    fn exceeds_filtered_period(&self) -> bool {
        self.config.mode == PeriodMode::Fixed
            && self.config.period > self.config.max_exclusive_period
    }

    fn hw_config(&self) -> HwConfig {
        match self.exceeds_filtered_period() {
            true => self.config.shared_hw_config,
            false => self.config.exclusive_hw_config,
        }
    }

    /// Returns the programmed `ldlat` or `fetchlat` threshold in cycles, or 0 if there is none.
    fn hardware_threshold(&self) -> u64 {
        let HwConfig { ctl, ctl2 } = self.hw_config();
        LATENCY_GRANULARITY
            * match self.unit {
                Unit::Fetch => FetchCtl2(ctl2).fetch_lat_filter(),
                Unit::Op if OpCtl(ctl).ld_lat_en() => OpCtl(ctl).ld_lat_thrsh() + 1,
                Unit::Op => 0,
            }
    }

    /// Whether the driver sets `L3MissOnly` for erratum 1606, although the user did not.
    fn forces_l3missonly(&self) -> bool {
        self.unit == Unit::Op
            && self.config.exclusive_hw_config.is_l3_miss_only(Unit::Op)
            && !self.attr.is_set(&OP_L3MISSONLY)
    }

    fn list_registers(&self) -> Vec<Register> {
        let Self { unit, config, .. } = *self;
        let max_count = match config.mode {
            // These periods depend on the clock rate that the module measures when it loads.
            PeriodMode::Steady | PeriodMode::Estimating => 0,
            _ => {
                config
                    .counter
                    .compute_period(unit, config.period, config.period, 0)
                    .max_count
            }
        };
        let HwConfig { ctl, ctl2 } = self.hw_config();
        let mut registers = vec![Register::new(
            unit.ctl_msr(),
            ctl | unit.encode_counts(max_count, 0),
        )];
        if config.cpu.has_cap(Cap::Dis) {
            registers.push(Register::new(unit.ctl2_msr(), ctl2));
        }
        registers
    }

    fn describe_period(&self) -> String {
        let count_unit = match self.unit {
            Unit::Fetch => "fetches",
            Unit::Op if self.attr.is_set(&CNT_CTL) => "ops",
            Unit::Op => "cycles",
        };
        let EventConfig {
            period, frequency, ..
        } = self.config;
        match self.config.mode {
            PeriodMode::Fixed => format!("{period} {count_unit}"),
            PeriodMode::Frequency => format!("{period} {count_unit} at first, then perf adjusts it to give {frequency} samples a second"),
            PeriodMode::Steady => format!("steady: a constant number of {count_unit}, for about {frequency} tags a second before filtering"),
            PeriodMode::Counting => format!("none: it counts {count_unit}"),
            PeriodMode::Estimating => format!("none: it samples internally, and estimates the {count_unit} that pass the filters"),
        }
    }

    /// Returns the filters that the hardware applies, and those that software then applies.
    fn describe_filters(&self) -> (Vec<String>, Vec<String>) {
        let (mut hardware, mut software) = (Vec::new(), Vec::new());
        let mut add = |is_hardware, description: String| match is_hardware
            && !self.exceeds_filtered_period()
        {
            true => hardware.push(description),
            false => software.push(description),
        };
        for term in terms::list_all(self.unit)
            .iter()
            .filter(|term| self.attr.is_set(term))
        {
            let value = self.attr.value(term);
            let describe = |value: u64| term.description.replace("this many", &value.to_string());
            if [LDLAT, FETCHLAT].contains(term) {
                let threshold = self.hardware_threshold();
                if threshold != 0 {
                    add(true, describe(threshold));
                }
                if threshold != value {
                    add(false, describe(value));
                }
            } else if [OP_L3MISSONLY, FETCH_L3MISSONLY, STRMST].contains(term) {
                add(true, describe(value));
            } else if term.is_extension() && *term != COUNTING {
                add(false, describe(value));
            }
        }
        if self.forces_l3missonly() {
            add(true, OP_L3MISSONLY.description.into());
        }
        let has_privilege_filter = self.config.cpu.has_cap(Cap::Bit63Filter);
        for (is_excluded, is_hardware, description) in [
            (self.attr.exclude_user, has_privilege_filter, "no user mode"),
            (
                self.attr.exclude_kernel,
                has_privilege_filter,
                "no kernel mode",
            ),
            (self.attr.exclude_host, false, "only virtual machines"),
            (self.attr.exclude_guest, false, "no virtual machines"),
        ] {
            if is_excluded {
                add(is_hardware, description.into());
            }
        }
        (hardware, software)
    }

    fn describe_ldlat(&self) -> Ldlat {
        let ldlat = self.attr.value(&LDLAT);
        let (applied_in, cost) = match self.hardware_threshold() {
            0 => {
                let reason = if !self.config.cpu.has_cap(Cap::OpLdLat) {
                    "this CPU has no latency filter"
                } else if ldlat < LATENCY_GRANULARITY {
                    "the hardware's minimum is 128"
                } else {
                    "the period is longer than the hardware counter"
                };
                (
                    "software",
                    format!("every tagged op costs an NMI, because {reason}"),
                )
            }
            threshold if threshold == ldlat => {
                ("hardware", "the ops that it drops cost no NMI".into())
            }
            threshold => (
                "hardware and software",
                format!(
                    "of the ops that it drops, only loads of {} to {ldlat} cycles cost an NMI",
                    threshold + 1
                ),
            ),
        };
        Ldlat { applied_in, cost }
    }

    fn describe_side_effects(
        &self,
        has_hardware_filter: bool,
        has_software_filter: bool,
    ) -> Vec<String> {
        let Self { attr, config, .. } = self;
        let is_fixed = config.mode == PeriodMode::Fixed;
        let is_sampling = !matches!(config.mode, PeriodMode::Counting | PeriodMode::Estimating);
        let mut effects = Vec::new();
        let mut add =
            |applies: bool, effect: &str| effects.extend(applies.then(|| effect.to_owned()));
        add(attr.forwarded, "the core PMU forwards it to ibs_op");
        add(
            is_fixed && attr.period > config.period,
            &format!("the period is rounded down from {}", attr.period),
        );
        let nmi_count = config.period.div_ceil(config.counter.max_period);
        add(
            is_fixed && nmi_count > 1,
            &format!("each period takes {nmi_count} NMIs"),
        );
        add(
            config.mode == PeriodMode::Steady,
            &format!(
                "samples above {} a second are dropped (rejected_rate)",
                config.frequency.saturating_mul(MAX_RATE_FACTOR)
            ),
        );
        add(
            self.forces_l3missonly(),
            "ldlat forces l3missonly on Zen 5 (erratum 1606); min_latency does not",
        );
        add(
            has_hardware_filter && is_sampling,
            "period skew: what the hardware drops is missing from the periods and the count",
        );
        add(
            has_hardware_filter,
            "while another event shares the unit, all filters run in software",
        );
        add(
            has_software_filter && is_sampling,
            "what software drops costs an NMI, and counts toward throttling",
        );
        add(
            config.jitter_mask != 0 && is_sampling,
            &format!(
                "each period varies by up to {} ops, to avoid aliasing with loops",
                config.jitter_mask
            ),
        );
        add(
            attr.exclude_user && attr.exclude_kernel,
            "both modes are excluded, so there will be no sample",
        );
        effects
    }
}
