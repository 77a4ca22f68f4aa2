// SPDX-License-Identifier: GPL-2.0

//! The deliberate differences, and how often each occurred.

use anyhow::{ensure, Result};
use ibs_testkit::cpu::{cap, CpuInfo};
use std::collections::BTreeMap;

macro_rules! define_differences {
    ($cpu:ident; $($difference:ident $id:literal if $is_expected_on:expr;)*) => {
        /// A row of the table in `Documentation/admin-guide/differences.rst`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum KnownDifference {
            $($difference,)*
        }

        impl KnownDifference {
            pub const ALL: &[Self] = &[$(Self::$difference),*];

            pub fn id(self) -> &'static str {
                [$($id),*][self as usize]
            }

            /// The difference must occur on these CPUs, and on no other.
            fn is_expected_on(self, $cpu: CpuInfo) -> bool {
                [$($is_expected_on),*][self as usize]
            }
        }
    };
}

define_differences! {
    cpu;
    AddedTerms "added-terms" if true;
    NamedEvents "named-events" if true;
    NoFetchUnit "no-fetch-unit" if !cpu.has_cap(cap::FETCH_SAM);
    UnknownBits "unknown-bits" if true;
    Unsatisfiable "unsatisfiable" if true;
    Counting "counting" if true;
    Ldlat "ldlat" if true;
    ImplicitSwfilt "implicit-swfilt" if !cpu.has_cap(cap::BIT63_FILTER);
    ExcludeGuest "exclude-guest" if true;
    Groups "groups" if true;
    FrequencyIoctl "frequency-ioctl" if true;
    BranchRecords "branch-records" if true;
    Filters "filters" if true;
    InvalidLatency "void-latency" if cpu.has_cap(cap::OP_LDLAT);
    KernelData "kernel-data" if true;
    InvalidAddress "void-address" if true;
    InvalidRawRegister "raw-void" if true;
    RawPeriod "raw-period" if true;
    PageSize "page-size" if true;
    InvalidPhysAddr "void-physical" if cpu.has_cap(cap::ZEN4);
    UserCallchain "user-callchain" if true;
    UncachedWeight "uncached-weight" if true;
    TagToRetire "tag-to-retire" if true;
    FetchFields "fetch-fields" if cpu.has_cap(cap::FETCH_SAM);
    Operation "operation" if true;
    Uncached "uncached" if true;
    StoreMiss "store-miss" if true;
    StoreL2Hit "store-l2-hit" if true;
    UnknownSource "unknown-source" if true;
    NodeCache "node-cache" if !cpu.has_cap(cap::ZEN4);
    RemoteHit "remote-hit" if true;
    SlowMemory "slow-memory" if cpu.has_cap(cap::ZEN4);
    PeerAgent "peer-agent" if cpu.has_cap(cap::ZEN4);
    OtherSocket "other-socket" if cpu.has_cap(cap::STRMST_RMTSOCKET);
}

#[derive(Default)]
pub struct DifferenceLog {
    occurrences: BTreeMap<&'static str, u64>,
    totals: BTreeMap<&'static str, u64>,
    failure_count: u64,
}

impl DifferenceLog {
    /// Replaces `expected` with `value`, and counts `difference` if that changes it.
    pub fn override_expected<T: PartialEq>(
        &mut self,
        difference: KnownDifference,
        expected: &mut T,
        value: T,
    ) {
        if *expected != value {
            *expected = value;
            self.record_difference(difference);
        }
    }

    pub fn record_difference(&mut self, difference: KnownDifference) {
        *self.occurrences.entry(difference.id()).or_default() += 1;
    }

    pub fn add_to_total(&mut self, name: &'static str, count: usize) {
        *self.totals.entry(name).or_default() += count as u64;
    }

    /// Fails the test unless `condition`. Only the first ten failures are printed.
    pub fn require(&mut self, condition: bool, describe: impl FnOnce() -> String) {
        self.failure_count += u64::from(!condition);
        if !condition && self.failure_count <= 10 {
            println!("# {}", describe().replace('\n', "\n# "));
        }
    }

    /// Fails if a requirement failed since the last call.
    pub fn take_result(&mut self) -> Result<()> {
        let failure_count = std::mem::take(&mut self.failure_count);
        ensure!(
            failure_count == 0,
            "{failure_count} mismatches; see Documentation/admin-guide/differences.rst"
        );
        Ok(())
    }

    /// Prints the totals, and checks that each difference occurred if and only if `cpu` has it.
    pub fn finish(mut self, cpu: CpuInfo) -> Result<()> {
        for (name, count) in &self.totals {
            println!("# {name}: {count}");
        }
        for &difference in KnownDifference::ALL {
            let id = difference.id();
            let count = self.occurrences.get(id).copied().unwrap_or(0);
            if count != 0 {
                println!("# {id}: {count} occurrences");
            }
            let is_expected = difference.is_expected_on(cpu);
            self.require(is_expected == (count != 0), || {
                let expected = if is_expected { "at least one" } else { "none" };
                format!(
                    "known difference {id}: expected {expected} on a CPU with caps {:#x}, \
                     observed {count} occurrences",
                    cpu.caps
                )
            });
        }
        self.take_result()
    }
}
