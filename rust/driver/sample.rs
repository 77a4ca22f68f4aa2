// SPDX-License-Identifier: GPL-2.0

//! Decodes the IBS registers into a perf sample, and outputs it.

use crate::state::{IbsPmu, IbsUnit};
use core::{array, mem::MaybeUninit, num::NonZeroU64};
use ibs::{
    decode::{
        self, BranchEntry, BranchType, DropReason, RawData, SampleWriter, FUSED_CODE_LENGTH,
        MAX_RAW_WORDS,
    },
    hw::ReadMsr,
    mux::{OverflowAction, PendingSample},
};
use kernel_ext::context::NmiContext;
use perf::{Event, SampleBuffer, SampleData};

/// An IBS sample describes one op, and so at most one branch.
const MAX_BRANCHES: usize = 1;

/// The raw data: 32 capability bits, and then the registers. Four bytes of padding come first, so
/// that each element is written with one store.
type RawBuffer = [[u8; 8]; 1 + MAX_RAW_WORDS];
const RAW_PADDING_BYTES: usize = 4;

/// The memory that one sample needs until perf has copied it.
pub(crate) struct SampleStorage {
    buffer: SampleBuffer<MAX_BRANCHES>,
    raw_buffer: MaybeUninit<RawBuffer>,
}

impl Default for SampleStorage {
    #[inline]
    fn default() -> Self {
        Self {
            buffer: SampleBuffer::uninit(),
            raw_buffer: MaybeUninit::uninit(),
        }
    }
}

/// Outputs the sample that the registers of `U` hold.
#[inline(always)]
pub(crate) fn output_sample<'a, U: IbsUnit>(
    event: Event<'a, IbsPmu<U>>,
    nmi: NmiContext<'a>,
    msrs: &impl ReadMsr,
    sample: PendingSample,
    time: Option<NonZeroU64>,
    storage: &'a mut SampleStorage,
) -> Result<OverflowAction, DropReason> {
    let mut writer = PerfSampleWriter {
        sample: SampleData::new(event, nmi.interrupt(), sample.period, &mut storage.buffer),
        raw_buffer: Some(&mut storage.raw_buffer),
        nmi,
    };
    if let Some(time) = time {
        writer.sample.set_time(time.get());
    }
    let config = &event.data().config;
    decode::decode_sample(
        U::UNIT,
        config,
        msrs,
        sample.ctl,
        sample.registers,
        &mut writer,
    )?;
    Ok(to_overflow_action(writer.sample.output_sample()))
}

/// Converts the result of `perf_event_overflow()` or `perf_event_account_interrupt()`.
#[inline]
pub(crate) fn to_overflow_action(is_stopped: bool) -> OverflowAction {
    if is_stopped {
        OverflowAction::Stop
    } else {
        OverflowAction::Continue
    }
}

/// Writes each field directly into `struct perf_sample_data`.
struct PerfSampleWriter<'a, U: IbsUnit> {
    sample: SampleData<'a, IbsPmu<U>, MAX_BRANCHES>,
    /// `None` once `sample` has borrowed the buffer.
    raw_buffer: Option<&'a mut MaybeUninit<RawBuffer>>,
    nmi: NmiContext<'a>,
}

impl<U: IbsUnit> SampleWriter for PerfSampleWriter<'_, U> {
    #[inline]
    fn has_overflow_handler(&self) -> bool {
        self.sample.has_overflow_handler()
    }

    #[inline(always)]
    fn read_code(&self, address: u64) -> [u8; FUSED_CODE_LENGTH] {
        let mut code = [0; FUSED_CODE_LENGTH];
        // A guest's address means nothing in the host's address space.
        if !self.nmi.interrupt().is_vcpu_running() {
            self.nmi.read_code(address, &mut code);
        }
        code
    }

    #[inline(always)]
    fn set_ip(&mut self, ip: u64) {
        self.sample.set_exact_ip(self.nmi, ip);
    }

    #[inline]
    fn set_addr(&mut self, addr: u64) {
        self.sample.set_addr(addr);
    }

    #[inline]
    fn set_phys_addr(&mut self, addr: u64) {
        self.sample.set_phys_addr(addr);
    }

    #[inline]
    fn set_data_src(&mut self, data_src: u64) {
        self.sample.set_data_src(data_src);
    }

    #[inline]
    fn set_weight(&mut self, weight: u64) {
        self.sample.set_weight(weight);
    }

    #[inline(always)]
    fn set_raw(&mut self, raw: RawData) {
        let Some(buffer) = self.raw_buffer.take() else {
            return;
        };
        let header = u64::from(raw.caps) << 32;
        let words = buffer.write(array::from_fn(|index| {
            let register = raw.words.get(index.wrapping_sub(1));
            register.unwrap_or(&header).to_le_bytes()
        }));
        let end = raw.len.min(MAX_RAW_WORDS).wrapping_add(1).wrapping_mul(8);
        if let Some(bytes) = words.as_flattened().get(RAW_PADDING_BYTES..end) {
            self.sample.save_raw_data(bytes);
        }
    }

    #[inline(always)]
    fn set_branch(&mut self, branch: Option<BranchEntry>) {
        let entry = branch.map(|branch| perf::BranchEntry {
            from: branch.from,
            to: branch.to,
            mispredicted: branch.mispredicted,
            branch_type: match branch.branch_type {
                BranchType::Unknown => perf::BranchType::Unknown,
                BranchType::Conditional => perf::BranchType::Conditional,
                BranchType::Return => perf::BranchType::Return,
            },
        });
        // An empty stack is set too. Before Linux 7.3, perf's own default lacks the hardware index.
        self.sample.save_branch_stack(entry.as_slice());
    }
}
