// SPDX-License-Identifier: GPL-2.0

//! Why an event cannot be opened, with messages that name the cause and the fix.

use super::terms::{Term, FETCHLAT};
use crate::hw::Cap;
use core::fmt;

/// A reason to refuse an event. The kernel log and `ibstool explain` both display it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigError {
    /// Bits are set that belong to no term.
    UnknownBits {
        /// The config word.
        config_index: usize,
        /// The bits.
        bits: u64,
    },
    /// A term is set that this CPU lacks.
    UnsupportedTerm(&'static Term, u64),
    /// A term's value is out of range.
    OutOfRange(&'static Term, u64),
    /// Branch records were asked of a unit, a CPU or a forwarded event that gives none.
    BranchStackUnsupported,
    /// Branch records were asked for kinds of branch that IBS cannot tell.
    UnsupportedBranchTypes(u64),
    /// `exclude_idle` is set or, for a forwarded event, `exclude_host` or `exclude_guest`.
    ExcludeContext,
    /// The group already has the maximum number of events of this PMU.
    GroupTooLarge {
        /// That maximum.
        maximum: u32,
    },
    /// A privilege level is excluded, and nothing would filter it.
    NeedsSwfilt,
    /// There is a period in `config` as well as in `sample_period`.
    ConflictingPeriods,
    /// There is no period and no frequency.
    NoPeriod,
    /// The period is below the unit's minimum.
    PeriodTooSmall {
        /// The period as given.
        period: u64,
        /// The minimum.
        minimum: u64,
    },
    /// `counting` is set together with a period or a frequency.
    CountingAndSampling,
    /// No op can pass all the filters.
    Unsatisfiable,
}

/// The error number of a [`ConfigError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    /// `EINVAL`.
    Invalid,
    /// `EOPNOTSUPP`.
    NotSupported,
}

impl ConfigError {
    /// Returns the error number for `perf_event_open`.
    pub fn errno(&self) -> Errno {
        match self {
            Self::BranchStackUnsupported | Self::UnsupportedBranchTypes(_) => Errno::NotSupported,
            _ => Errno::Invalid,
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownBits { config_index, bits } => {
                f.write_str("config")?;
                if config_index != 0 {
                    write!(f, "{config_index}")?;
                }
                write!(
                    f,
                    " bits {bits:#x} belong to no term on this CPU; clear them"
                )
            }
            Self::UnsupportedTerm(term, value) => {
                write!(f, "{}={value} ", term.name)?;
                match term.required_cap {
                    Cap::Avail => f.write_str("is unreliable on this CPU (erratum 1238)")?,
                    cap => write!(
                        f,
                        "needs CPUID 0x8000001B bit {}, which this CPU lacks",
                        cap as u32
                    )?,
                }
                if let Some((minimum, maximum)) = term.range {
                    write!(f, " (elsewhere it takes {minimum} to {maximum})")?;
                }
                write_hint(f, term, value, "remove it")
            }
            Self::OutOfRange(term, value) => {
                write!(f, "{}={value} is out of range", term.name)?;
                if let Some((minimum, maximum)) = term.range {
                    write!(f, ": it takes {minimum} to {maximum}, or 0 for off")?;
                }
                write_hint(f, term, value, "change it")
            }
            Self::BranchStackUnsupported => f.write_str(
                "branch records need ibs_op and a CPU that reports targets; \
                 remove -b, or use ibs_op/branch_filter=1/",
            ),
            Self::UnsupportedBranchTypes(bits) => write!(
                f,
                "IBS cannot select branch_sample_type bits {bits:#x}; use -j any or -j any_ret"
            ),
            Self::ExcludeContext => f.write_str(
                "IBS cannot exclude the idle task, or the host or guests from a forwarded event; \
                 remove the I, G and H modifiers",
            ),
            Self::GroupTooLarge { maximum } => write!(
                f,
                "the group already has the maximum of {maximum} IBS event(s) of this PMU; \
                 open the others without braces"
            ),
            Self::NeedsSwfilt => {
                f.write_str("this CPU cannot tell user from kernel mode in hardware; add swfilt=1")
            }
            Self::ConflictingPeriods => f.write_str(
                "there is a period in config as well as a period or frequency; \
                 clear the period bits of config",
            ),
            Self::NoPeriod => f.write_str(
                "there is no period or frequency; give one, or add counting=1 for perf stat",
            ),
            Self::PeriodTooSmall { period, minimum } => {
                write!(f, "period {period} is too short; use {minimum} or more")
            }
            Self::CountingAndSampling => f.write_str(
                "counting=1 takes no samples, but there is a period or frequency; \
                 remove counting=1, or use perf stat",
            ),
            Self::Unsatisfiable => f.write_str(
                "no op can pass all these filters (only loads have a latency, and a branch is \
                 never locked or streaming); remove one",
            ),
        }
    }
}

/// Ends a message about `term` with what to do instead.
fn write_hint(
    f: &mut fmt::Formatter<'_>,
    term: &Term,
    value: u64,
    default_hint: &str,
) -> fmt::Result {
    if *term == FETCHLAT {
        write!(f, "; min_latency={value} works on every CPU")
    } else {
        write!(f, "; {default_hint}")
    }
}
