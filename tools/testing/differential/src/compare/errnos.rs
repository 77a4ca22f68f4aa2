// SPDX-License-Identifier: GPL-2.0

//! The errnos of `perf_event_open`, and of `PERF_EVENT_IOC_PERIOD` after it.

use super::attributes::{Leader, OpenRequest};
use super::difference_log::{DifferenceLog, KnownDifference};
use super::filters;
use anyhow::Result;
use ibs_testkit::attrs::{build_attr, build_base_attr, open_dummy_event};
use ibs_testkit::cpu::{CpuInfo, Unit};
use ibs_testkit::terms::{self, COUNTING, LDLAT, SWFILT};
use ibs_testkit::{process::run_with_privilege, regs::get_period_mask};
use libc::{EINVAL, EOPNOTSUPP};
use perf_events::{config_words, field, sys, Attr, Event, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenResult {
    Refused(i32),
    /// With the errno of `PERF_EVENT_IOC_PERIOD`, if it failed.
    Opened(Option<i32>),
}

/// The sample fields with which a direct open needs no `swfilt`.
const MEMORY_FIELDS: u64 = field::ADDR
    | field::PHYS_ADDR
    | field::DATA_SRC
    | field::WEIGHT
    | field::WEIGHT_STRUCT
    | field::DATA_PAGE_SIZE
    | field::BRANCH_STACK;

/// Opens requests on the current driver.
struct Opener {
    core: Event,
    ibs: Vec<(Unit, Event)>,
}

impl Opener {
    fn new() -> Result<Self> {
        let open = |attr| anyhow::Ok(Event::open(attr, Target::SELF)?);
        let ibs = |&unit| anyhow::Ok((unit, open(build_attr(unit, &[], 4096, 0)?)?));
        Ok(Self {
            core: open(build_base_attr(sys::PERF_TYPE_HARDWARE, 0, 0))?,
            ibs: Result::from_iter(CpuInfo::detect().units().iter().map(ibs))?,
        })
    }

    fn ibs(&self, unit: Unit) -> &Event {
        &self.ibs.iter().find(|ibs| ibs.0 == unit).expect("a unit").1
    }

    fn try_open(&self, request: &OpenRequest) -> OpenResult {
        let mut attr = request.attr;
        if let Some(unit) = request.unit {
            attr.type_ = self.ibs(unit).attr().type_;
        }
        // A software leader stays with the PMU of its first sibling, so it cannot be reused.
        let mut software = None;
        let leader = request.leader.map(|leader| match leader {
            Leader::Software => &*software.insert(open_dummy_event().expect("a software event")),
            Leader::Core => &self.core,
            Leader::Ibs(unit) => self.ibs(unit),
        });
        let open = || Event::open_in_group(attr, Target::SELF, leader);
        let errno = |error: std::io::Error| error.raw_os_error().expect("an errno");
        match run_with_privilege(request.privileged, open) {
            Ok(event) => OpenResult::Opened(event.set_period(request.new_period).err().map(errno)),
            Err(error) => OpenResult::Refused(errno(error)),
        }
    }
}

/// Returns the results that amd_ibs must give. The built-in driver must be active.
pub fn compute_expected(
    cpu: CpuInfo,
    requests: impl Iterator<Item = OpenRequest>,
    log: &mut DifferenceLog,
) -> Result<Vec<OpenResult>> {
    let opener = Opener::new()?;
    let results = requests.map(|request| {
        let result = opener.try_open(&request);
        match request.unit {
            Some(unit) => apply_differences(cpu, unit, request, result, &opener, log),
            None => result,
        }
    });
    Ok(results.collect())
}

/// Where amd_ibs accepts an extension, its result must be the built-in driver's for the same
/// attribute without that extension.
fn apply_differences(
    cpu: CpuInfo,
    unit: Unit,
    mut request: OpenRequest,
    mut result: OpenResult,
    opener: &Opener,
    log: &mut DifferenceLog,
) -> OpenResult {
    let attr = request.attr;
    if attr.sample_type & field::BRANCH_STACK != 0 && result == OpenResult::Refused(EOPNOTSUPP) {
        if unit == Unit::Fetch || !has_supported_branch_types(&attr) {
            return result;
        }
        request.attr.sample_type &= !field::BRANCH_STACK;
        log.override_expected(
            KnownDifference::BranchRecords,
            &mut result,
            opener.try_open(&request),
        );
    }

    let mut retry = |difference, request: &OpenRequest| {
        log.override_expected(difference, &mut result, opener.try_open(request));
    };
    let builtin_ldlat = filters::compute_builtin_ldlat(LDLAT.get(&attr));
    if unit == Unit::Op && builtin_ldlat != LDLAT.get(&attr) {
        LDLAT.set(&mut request.attr, builtin_ldlat);
        retry(KnownDifference::Ldlat, &request);
    }
    let has_filter =
        terms::list_available(cpu, unit).any(|term| term.is_filter() && term.is_set(&attr));
    let implies_swfilt =
        has_filter || COUNTING.is_set(&attr) || attr.sample_type & MEMORY_FIELDS != 0;
    let excludes_level = attr.exclude_user() | attr.exclude_kernel() | attr.exclude_hv() != 0;
    if implies_swfilt && excludes_level && !SWFILT.is_set(&attr) {
        SWFILT.set(&mut request.attr, 1);
        retry(KnownDifference::ImplicitSwfilt, &request);
    }
    if attr.exclude_host() | attr.exclude_guest() != 0 {
        request.attr.set_exclude_host(0);
        request.attr.set_exclude_guest(0);
        retry(KnownDifference::ExcludeGuest, &request);
    }
    if matches!(request.leader, Some(Leader::Ibs(leader_unit)) if leader_unit == unit) {
        request.leader = Some(Leader::Software);
        retry(KnownDifference::Groups, &request);
    }

    let has_steady_period =
        attr.freq() != 0 && (has_filter || attr.exclude_user() | attr.exclude_kernel() != 0);
    if has_steady_period && matches!(result, OpenResult::Opened(_)) {
        let is_valid = (1..1 << 63).contains(&request.new_period);
        let expected = OpenResult::Opened((!is_valid).then_some(EINVAL));
        log.override_expected(KnownDifference::FrequencyIoctl, &mut result, expected);
    }

    let has_period = attr.sample_period | attr.freq() | (attr.config & get_period_mask(unit)) != 0;
    let expects_samples =
        attr.sample_type & !field::IDENTIFIER != 0 && attr.sample_type & field::READ == 0;
    if ((has_filter && !expects_samples) || COUNTING.is_set(&attr)) && !has_period {
        request.attr.sample_period = 4096;
        let counting = match opener.try_open(&request) {
            OpenResult::Opened(_) => OpenResult::Opened(Some(EINVAL)),
            refused => refused,
        };
        log.override_expected(KnownDifference::Counting, &mut result, counting);
    }

    // perf refuses extended registers only once the driver has accepted the event.
    if matches!(
        result,
        OpenResult::Opened(_) | OpenResult::Refused(EOPNOTSUPP)
    ) {
        let refusals = [
            (
                KnownDifference::UnknownBits,
                has_unknown_bits(cpu, unit, &attr),
            ),
            (
                KnownDifference::Counting,
                COUNTING.is_set(&attr) && has_period,
            ),
            (
                KnownDifference::Unsatisfiable,
                unit == Unit::Op && !filters::is_satisfiable(cpu, &attr),
            ),
        ];
        for (difference, _) in refusals.into_iter().filter(|refusal| refusal.1) {
            log.override_expected(difference, &mut result, OpenResult::Refused(EINVAL));
        }
    }
    result
}

fn has_supported_branch_types(attr: &Attr) -> bool {
    let supported = sys::PERF_SAMPLE_BRANCH_USER
        | sys::PERF_SAMPLE_BRANCH_KERNEL
        | sys::PERF_SAMPLE_BRANCH_HV
        | sys::PERF_SAMPLE_BRANCH_ANY
        | sys::PERF_SAMPLE_BRANCH_ANY_RETURN
        | sys::PERF_SAMPLE_BRANCH_NO_FLAGS
        | sys::PERF_SAMPLE_BRANCH_NO_CYCLES
        | sys::PERF_SAMPLE_BRANCH_TYPE_SAVE
        | sys::PERF_SAMPLE_BRANCH_HW_INDEX
        | sys::PERF_SAMPLE_BRANCH_PRIV_SAVE;
    attr.branch_sample_type & !u64::from(supported) == 0
}

/// Both drivers check `config`; this is about the words after it.
fn has_unknown_bits(cpu: CpuInfo, unit: Unit, attr: &Attr) -> bool {
    let mut words = config_words(attr);
    for term in terms::list_available(cpu, unit) {
        words[term.config_index] &= !term.mask();
    }
    words[1..] != [0; 4]
}

pub fn check(
    requests: impl Iterator<Item = OpenRequest>,
    expected: &[OpenResult],
    log: &mut DifferenceLog,
) -> Result<()> {
    let opener = Opener::new()?;
    for (request, &expected) in requests.zip(expected) {
        let actual = opener.try_open(&request);
        log.require(actual == expected, || {
            let OpenRequest {
                attr,
                unit,
                leader,
                privileged,
                new_period,
            } = request;
            format!(
                "expected {expected:?}, got {actual:?}, for {unit:?} under {leader:?}, privileged \
                 {privileged}, words {:x?}, period {} then {new_period}, {attr:x?}",
                config_words(&attr),
                attr.sample_period,
            )
        });
    }
    let opened = expected
        .iter()
        .filter(|result| matches!(result, OpenResult::Opened(_)))
        .count();
    log.add_to_total("attributes", expected.len());
    log.add_to_total("attributes that open", opened);
    log.require(opened * 5 > expected.len(), || {
        format!(
            "{opened} of {} attributes open, expected more than a fifth",
            expected.len()
        )
    });
    Ok(())
}
