// SPDX-License-Identifier: GPL-2.0

//! What perf and the kernel's perf core do with an event before the driver receives it.

use crate::event_syntax::{parse_event_list, set_branch_types, Event};
use anyhow::{anyhow, Result};
use ibs::{
    config::EventAttr,
    uapi::{branch, sample},
};
use perf_events::{read_text, sysctl_path};
use std::str::FromStr;

/// perf's default for `-F`.
const DEFAULT_FREQUENCY: u64 = 4000;

/// The limits that the perf core applies to the calling process.
#[derive(Clone, Copy)]
pub struct Limits {
    /// `kernel.perf_event_paranoid`, or -1 if the process has a capability that overrides it.
    pub paranoid: i64,
    /// `kernel.perf_event_max_sample_rate`.
    pub max_sample_rate: u64,
}

impl Limits {
    /// The limits of root, with the kernel's default sample rate.
    pub const PRIVILEGED: Self = Self {
        paranoid: -1,
        max_sample_rate: 100_000,
    };

    /// A kernel without perf has neither sysctl, and gives [`Self::PRIVILEGED`].
    pub fn detect() -> Result<Self> {
        const CAP_SYS_ADMIN: u64 = 1 << 21;
        const CAP_PERFMON: u64 = 1 << 38;
        fn read_sysctl<T: FromStr>(name: &str) -> Option<T> {
            read_text(sysctl_path(name)).ok()?.parse().ok()
        }
        let status = read_text("/proc/self/status")?;
        let capabilities = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
        let capabilities = u64::from_str_radix(capabilities.unwrap_or("0").trim(), 16)?;
        let is_privileged = capabilities & (CAP_SYS_ADMIN | CAP_PERFMON) != 0;
        let paranoid = read_sysctl("perf_event_paranoid").filter(|_| !is_privileged);
        let max_sample_rate = read_sysctl("perf_event_max_sample_rate");
        Ok(Self {
            paranoid: paranoid.unwrap_or(Self::PRIVILEGED.paranoid),
            max_sample_rate: max_sample_rate.unwrap_or(Self::PRIVILEGED.max_sample_rate),
        })
    }

    /// As the kernel's `perf_allow_kernel()`.
    fn allows_kernel(self) -> bool {
        self.paranoid <= 1
    }

    /// Returns the error number and the reason if the perf core refuses `attr`.
    pub fn find_core_error(self, attr: &EventAttr) -> Option<(&'static str, String)> {
        let deny = |subject| {
            let reason = format!(
                "{subject} needs CAP_PERFMON at kernel.perf_event_paranoid={}; run as root, or set it to 1",
                self.paranoid
            );
            Some(("EACCES", reason))
        };
        if !self.allows_kernel()
            && (!attr.exclude_kernel
                || attr.branch_sample_type & (branch::KERNEL | branch::HV) != 0)
        {
            deny("sampling kernel mode")
        } else if attr.freq && attr.period > self.max_sample_rate {
            let reason = format!(
                "freq={} is above kernel.perf_event_max_sample_rate; use {} or less",
                attr.period, self.max_sample_rate
            );
            Some(("EINVAL", reason))
        } else if !attr.freq && attr.period > i64::MAX as u64 {
            Some((
                "EINVAL",
                format!("period {} is too long; use less than 2^63", attr.period),
            ))
        } else if !self.allows_kernel() && attr.sample_type & sample::PHYS_ADDR != 0 {
            deny("--phys-data")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy)]
enum Frequency {
    Hertz(u64),
    Max,
}

impl FromStr for Frequency {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(hertz @ 1..) => Ok(Self::Hertz(hertz)),
            _ if text.eq_ignore_ascii_case("max") => Ok(Self::Max),
            _ => Err(anyhow!("expected a number above 0, or 'max'")),
        }
    }
}

// The options of `perf record` that affect whether and how an IBS event opens.
#[derive(clap::Args)]
pub struct RecordOptions {
    /// What perf record -e takes, such as ibs_op/ldlat=256/u, mem-loads:u, cycles:P or a {group}
    #[arg(required_unless_present = "event")]
    events: Option<String>,
    /// The same as EVENTS; may be repeated
    #[arg(short, long, value_name = "EVENTS")]
    event: Vec<String>,
    /// The period; 0 means no period, as with perf stat
    #[arg(short, long, value_name = "N", value_parser = parse_int::parse::<u64>)]
    count: Option<u64>,
    /// The samples per second, or 'max' [default: 4000]
    #[arg(short = 'F', long, value_name = "HZ", conflicts_with = "count")]
    freq: Option<Frequency>,
    /// Request data addresses and data sources, as perf mem record does
    #[arg(short, long)]
    data: bool,
    /// Request latencies, as perf mem record does
    #[arg(short = 'W', long)]
    weight: bool,
    /// Request physical addresses
    #[arg(long)]
    phys_data: bool,
    /// Request the page sizes of data addresses
    #[arg(long)]
    data_page_size: bool,
    /// Request branch records
    #[arg(short, long)]
    branch_any: bool,
    /// Request branch records of these types, such as any_ret,u
    #[arg(short = 'j', long, value_name = "TYPES", conflicts_with = "branch_any")]
    branch_filter: Option<String>,
    /// Sample only user mode, in all events
    #[arg(long)]
    all_user: bool,
    /// Sample only kernel mode, in all events
    #[arg(long, conflicts_with = "all_user")]
    all_kernel: bool,
}

impl RecordOptions {
    /// Returns the events with the attributes that perf finally passes to the kernel.
    pub fn build_events(&self, limits: Limits) -> Result<Vec<Event>> {
        let requested_frequency = match self.freq {
            Some(Frequency::Hertz(hertz)) => hertz,
            Some(Frequency::Max) => limits.max_sample_rate,
            None => DEFAULT_FREQUENCY,
        };
        let base = self.build_base_attr(requested_frequency.min(limits.max_sample_rate))?;
        let mut events = Vec::new();
        for list in self.events.iter().chain(&self.event) {
            events.extend(parse_event_list(list, base)?);
        }
        for Event { attr, notes, .. } in &mut events {
            if attr.freq && attr.period == base.period && base.period < requested_frequency {
                notes.push(format!(
                    "lowers -F {requested_frequency} to kernel.perf_event_max_sample_rate, {}",
                    base.period
                ));
            }
            if self.all_user || self.all_kernel {
                (attr.exclude_user, attr.exclude_kernel) = (self.all_kernel, self.all_user);
            }
            // perf's response to EACCES, in evsel__fallback().
            if !limits.allows_kernel() && !attr.exclude_kernel && !attr.exclude_user {
                (attr.exclude_kernel, attr.exclude_hv) = (true, true);
                notes.push(format!(
                    "adds :u for this user, because kernel.perf_event_paranoid is {}",
                    limits.paranoid
                ));
            }
            if limits.paranoid > 2 {
                notes.push(format!(
                    "may get EACCES for every event: Debian and Ubuntu allow only root at paranoid {}",
                    limits.paranoid
                ));
            }
        }
        Ok(events)
    }

    fn build_base_attr(&self, frequency: u64) -> Result<EventAttr> {
        let fields = [
            (self.count != Some(0), sample::IP),
            (self.data, sample::ADDR | sample::DATA_SRC),
            (self.weight, sample::WEIGHT_STRUCT),
            (self.phys_data, sample::PHYS_ADDR),
            (self.data_page_size, sample::DATA_PAGE_SIZE),
        ];
        let mut attr = EventAttr {
            period: self.count.unwrap_or(frequency),
            freq: self.count.is_none(),
            sample_type: fields
                .iter()
                .filter(|field| field.0)
                .map(|field| field.1)
                .sum(),
            ..EventAttr::default()
        };
        let any = self.branch_any.then_some("any");
        if let Some(type_names) = self.branch_filter.as_deref().or(any) {
            set_branch_types(&mut attr, type_names)?;
        }
        Ok(attr)
    }
}
