// SPDX-License-Identifier: GPL-2.0

//! Validates an event's attributes, and precomputes what the NMI handler needs from them.

use super::{
    attr::{EventAttr, PrivilegeLevels},
    branch_filter::BranchFilter,
    count_source::CountSource,
    error::ConfigError,
    filter::Filter,
    hw_config::HwConfig,
    period::parse_period,
    period_mode::PeriodMode,
    terms::{self, *},
};
use crate::{
    hw::{Cap, Counter, CpuInfo, Unit},
    uapi::sample::*,
};

/// The maximum number of events that share one unit on one CPU.
pub const MAX_EVENTS: u32 = 8;

/// The configuration of an open event. It never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventConfig {
    /// The CPU model that it was validated for.
    pub cpu: CpuInfo,
    /// The unit's counter on that CPU.
    pub counter: Counter,
    /// How the period is chosen.
    pub mode: PeriodMode,
    /// The counter behind its count.
    pub count_source: CountSource,
    /// The initial `hw_perf_event::sample_period`: the first period or, in [`PeriodMode::Steady`],
    /// the frequency.
    pub period: u64,
    /// The requested frequency, or 0.
    pub frequency: u64,
    /// The control registers while no other event is started, with the hardware filters.
    pub exclusive_hw_config: HwConfig,
    /// The control registers while the unit is shared. They have no hardware filter, because each
    /// op that one dropped would restart the counter, and delay all events.
    pub shared_hw_config: HwConfig,
    /// The maximum period for which `exclusive_hw_config` can be used. A longer one consists of
    /// several hardware periods, and a hardware filter would apply to each.
    pub max_exclusive_period: u64,
    /// The random bits of the count after an overflow that the next hardware period starts from.
    pub jitter_mask: u64,
    /// The maximum hardware period that can start from count 0. It is 0 if there is jitter.
    pub max_period_without_jitter: u64,
    /// The software filters.
    pub filter: Filter,
    /// The privilege levels whose samples are dropped.
    pub excluded: PrivilegeLevels,
    /// Whether `excluded` or a condition on `IbsOpData` can drop anything.
    pub checks_instruction: bool,
    /// Drop samples that are taken outside a virtual machine.
    pub exclude_host: bool,
    /// Drop samples that are taken in a virtual machine.
    pub exclude_guest: bool,
    /// Whether `exclude_host`, `exclude_guest`, `mode` or `samples_count` must be checked before a
    /// sample is output.
    pub has_output_checks: bool,
    /// Whether each sample contains the count: `PERF_SAMPLE_READ`.
    pub samples_count: bool,
    /// The `PERF_SAMPLE_*` fields that the driver fills in.
    pub sample_type: u64,
    /// The branches that get an entry in the branch stack.
    pub branch_filter: BranchFilter,
    /// Whether raw samples contain physical addresses.
    pub allow_phys_addr: bool,
}

impl EventConfig {
    /// Validates `attr` for `unit` on `cpu`.
    ///
    /// The order of the checks is ABI: with several errors in `attr`, the first decides the error
    /// number, and it must be the one that the kernel's C driver returns.
    pub fn new(unit: Unit, cpu: &CpuInfo, attr: &EventAttr) -> Result<Self, ConfigError> {
        let counter = Counter::new(unit, cpu);
        let period_bits = unit.encode_counts(counter.max_period, 0);
        let attr = &clear_ignored_terms(unit, cpu, attr);
        let [config, other_words @ ..] = attr.config;

        validate_config(unit, cpu, attr, 0, config & !period_bits)?;
        let branch_filter = BranchFilter::parse(unit, cpu, attr)?;
        for (config_index, bits) in [1, 2, 3, 4].into_iter().zip(other_words) {
            validate_config(unit, cpu, attr, config_index, bits)?;
        }
        if attr.forwarded && unit == Unit::Op && attr.is_set(&LDLAT) {
            validate_term(&BUILTIN_LDLAT, cpu, attr)?;
        }
        // perf's fallbacks for a forwarded event rely on exactly the C driver's errors.
        if attr.exclude_idle || (attr.forwarded && (attr.exclude_host || attr.exclude_guest)) {
            return Err(ConfigError::ExcludeContext);
        }
        let maximum = if attr.forwarded { 1 } else { MAX_EVENTS };
        if attr.group_event_count >= maximum {
            return Err(ConfigError::GroupTooLarge { maximum });
        }

        let filter = match unit {
            Unit::Fetch => Filter::for_fetch(attr, cpu),
            Unit::Op => Filter::for_op(attr, cpu)?,
        };
        let shared_hw_config = HwConfig::without_filters(unit, attr);
        let exclusive_hw_config = shared_hw_config.with_filters(unit, cpu, attr);
        let has_filter_term = filter.is_active() || exclusive_hw_config.has_source_filter(unit);
        let (mode, period) = parse_period(unit, attr, has_filter_term)?;
        validate_privilege_filter(cpu, attr, has_filter_term)?;

        let samples_count = attr.sample_type & READ != 0;
        // With a constant number of ops in a period, a loop could be tagged at the same op each time.
        let jitter_mask = match unit {
            Unit::Op if attr.is_set(&CNT_CTL) => 0x7f & counter.cur_count_mask,
            _ => 0,
        };
        Ok(Self {
            cpu: *cpu,
            counter,
            mode,
            count_source: CountSource::new(unit, attr, mode),
            period,
            frequency: if attr.freq { attr.period } else { 0 },
            exclusive_hw_config,
            shared_hw_config,
            max_exclusive_period: if exclusive_hw_config == shared_hw_config {
                u64::MAX
            } else {
                counter.max_period
            },
            jitter_mask,
            max_period_without_jitter: if jitter_mask == 0 {
                counter.max_period
            } else {
                0
            },
            filter,
            excluded: PrivilegeLevels {
                user: attr.exclude_user,
                kernel: attr.exclude_kernel,
            },
            checks_instruction: !filter.op_data_match.is_empty()
                || attr.exclude_user
                || attr.exclude_kernel,
            exclude_host: attr.exclude_host,
            exclude_guest: attr.exclude_guest,
            samples_count,
            has_output_checks: samples_count
                || attr.exclude_host
                || attr.exclude_guest
                || matches!(mode, PeriodMode::Steady | PeriodMode::Estimating),
            sample_type: select_sample_fields(attr),
            branch_filter,
            allow_phys_addr: attr.allow_phys_addr,
        })
    }
}

/// Clears the bits of a forwarded event that the C driver ignores. Such an event was written for
/// the core PMU, so `config1` to `config4` may contain anything.
fn clear_ignored_terms(unit: Unit, cpu: &CpuInfo, attr: &EventAttr) -> EventAttr {
    let mut cleared = *attr;
    if attr.forwarded {
        let [config, ..] = attr.config;
        cleared.config = [config, 0, 0, 0, 0];
        for term in terms::list_supported(unit, *cpu).filter(|term| !term.is_extension()) {
            cleared.set(term, attr.value(term));
        }
        if !BUILTIN_LDLAT.is_supported(cpu) && unit == Unit::Op {
            cleared.set(&BUILTIN_LDLAT, 0);
        }
    }
    cleared
}

/// Checks that all `bits` of a config word belong to terms that `cpu` supports, and that their
/// values are in range.
fn validate_config(
    unit: Unit,
    cpu: &CpuInfo,
    attr: &EventAttr,
    config_index: usize,
    mut bits: u64,
) -> Result<(), ConfigError> {
    let all_terms = terms::list_all(unit).iter();
    let mut terms = all_terms.filter(|term| term.config_index == config_index);
    while bits != 0 {
        let term = terms.find(|term| term.bits.get(bits) != 0);
        let term = term.ok_or(ConfigError::UnknownBits { config_index, bits })?;
        validate_term(term, cpu, attr)?;
        bits &= !term.bits.mask();
    }
    Ok(())
}

/// Checks that `cpu` supports `term`, which is set in `attr`, and that its value is in range.
fn validate_term(term: &'static Term, cpu: &CpuInfo, attr: &EventAttr) -> Result<(), ConfigError> {
    let value = attr.value(term);
    match term.range {
        _ if !term.is_supported(cpu) => Err(ConfigError::UnsupportedTerm(term, value)),
        Some((minimum, maximum)) if !(minimum..=maximum).contains(&value) => {
            Err(ConfigError::OutOfRange(term, value))
        }
        _ => Ok(()),
    }
}

/// Checks that an event that excludes a privilege level may do so.
///
/// The driver can always filter in software. But perf's test `amd-ibs-swfilt.sh` requires that a
/// plain `ibs_op//u` fails, and an ordinary user's `cycles:P` must fail so that perf falls back to
/// the core PMU. `swfilt` is therefore implied only if the event asks for more than a plain sample.
fn validate_privilege_filter(
    cpu: &CpuInfo,
    attr: &EventAttr,
    has_filter_term: bool,
) -> Result<(), ConfigError> {
    const IBS_FIELDS: u64 =
        ADDR | PHYS_ADDR | DATA_SRC | WEIGHT | WEIGHT_STRUCT | DATA_PAGE_SIZE | BRANCH_STACK;

    let excludes_level = attr.exclude_user || attr.exclude_kernel || attr.exclude_hv;
    let implies_swfilt = !attr.forwarded
        && (has_filter_term || attr.is_set(&COUNTING) || attr.sample_type & IBS_FIELDS != 0);
    if excludes_level && !(cpu.has_cap(Cap::Bit63Filter) || attr.is_set(&SWFILT) || implies_swfilt)
    {
        return Err(ConfigError::NeedsSwfilt);
    }
    Ok(())
}

/// Returns the requested fields that the driver fills in, and `ADDR` if one of them depends on it.
fn select_sample_fields(attr: &EventAttr) -> u64 {
    const DRIVER_FIELDS: u64 =
        ADDR | PHYS_ADDR | DATA_SRC | WEIGHT | WEIGHT_STRUCT | RAW | BRANCH_STACK;
    let requested = attr.sample_type;

    // perf looks up the page size by address. With `exclude_kernel`, the linear address tells
    // whether a physical address is the kernel's.
    let needs_addr = attr.sigtrap
        || requested & (DATA_PAGE_SIZE | RAW) != 0
        || (requested & PHYS_ADDR != 0 && attr.exclude_kernel);
    (requested & DRIVER_FIELDS) | if needs_addr { ADDR } else { 0 }
}
