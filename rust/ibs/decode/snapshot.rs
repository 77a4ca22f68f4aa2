// SPDX-License-Identifier: GPL-2.0

//! Decodes saved register values, for `ibstool decode` and for tests.

use super::{
    sample::{BranchEntry, DropReason, RawData, SampleWriter, FUSED_CODE_LENGTH},
    unit::{decode_sample, filter_sample},
};
use crate::{
    config::EventConfig,
    hw::{Msr, ReadMsr, Unit},
};
use core::cell::Cell;

/// Saved register values. It counts the reads.
#[derive(Debug, Default)]
pub struct RegisterSnapshot<'a> {
    values: &'a [(Msr, u64)],
    read_count: Cell<u32>,
}

impl<'a> RegisterSnapshot<'a> {
    /// Wraps `values`. Registers that it omits read as 0.
    #[inline]
    pub fn new(values: &'a [(Msr, u64)]) -> Self {
        Self {
            values,
            read_count: Cell::new(0),
        }
    }

    /// Returns the sample that the driver produces if the NMI interrupts user mode.
    #[inline]
    pub fn read_sample(
        &self,
        unit: Unit,
        config: &EventConfig,
    ) -> Result<DecodedSample, DropReason> {
        let (ctl, mut sample) = (self.read(unit.ctl_msr()), DecodedSample::default());
        let registers = filter_sample(unit, config, self, ctl, || false)?;
        decode_sample(unit, config, self, ctl, registers, &mut sample)?;
        Ok(sample)
    }

    /// Returns the number of reads so far.
    #[inline]
    pub fn read_count(&self) -> u32 {
        self.read_count.get()
    }
}

impl ReadMsr for RegisterSnapshot<'_> {
    #[inline]
    fn read(&self, msr: Msr) -> u64 {
        self.read_count.set(self.read_count.get().saturating_add(1));
        let entry = self.values.iter().find(|(key, _)| *key == msr);
        entry.map_or(0, |(_, value)| *value)
    }
}

/// A [`SampleWriter`] that stores each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "see the methods of `SampleWriter`")]
pub struct DecodedSample {
    pub has_overflow_handler: bool,
    pub code: [u8; FUSED_CODE_LENGTH],
    pub ip: Option<u64>,
    pub addr: Option<u64>,
    pub phys_addr: Option<u64>,
    pub data_src: Option<u64>,
    pub weight: Option<u64>,
    pub raw: Option<RawData>,
    pub branch: Option<BranchEntry>,
}

macro_rules! setters {
    ($($setter:ident($field:ident: $type:ty);)*) => {$(
        #[inline]
        fn $setter(&mut self, value: $type) {
            self.$field = Some(value);
        }
    )*};
}

impl SampleWriter for DecodedSample {
    #[inline]
    fn has_overflow_handler(&self) -> bool {
        self.has_overflow_handler
    }

    #[inline]
    fn read_code(&self, _: u64) -> [u8; FUSED_CODE_LENGTH] {
        self.code
    }

    #[inline]
    fn set_branch(&mut self, branch: Option<BranchEntry>) {
        self.branch = branch;
    }

    setters! {
        set_ip(ip: u64);
        set_addr(addr: u64);
        set_phys_addr(phys_addr: u64);
        set_data_src(data_src: u64);
        set_weight(weight: u64);
        set_raw(raw: RawData);
    }
}
