// SPDX-License-Identifier: GPL-2.0

//! Sample output.

use crate::{branch::BranchEntry, event::Event, pmu::Pmu};
use core::{
    mem::{offset_of, MaybeUninit},
    ptr::null_mut,
};
use kernel::prelude::*;
use kernel_ext::{
    context::{InterruptContext, NmiContext},
    ptrace,
};
use perf_bindings::{
    self as bindings, PERF_SAMPLE_ADDR, PERF_SAMPLE_BRANCH_HW_INDEX, PERF_SAMPLE_BRANCH_PRIV_SAVE,
    PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_IP,
    PERF_SAMPLE_PERIOD, PERF_SAMPLE_PHYS_ADDR, PERF_SAMPLE_RAW, PERF_SAMPLE_REGS_INTR,
    PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER, PERF_SAMPLE_TIME, PERF_SAMPLE_WEIGHT,
    PERF_SAMPLE_WEIGHT_STRUCT,
};

// A record's size must fit in the 16 bits of `perf_event_header::size`.
const MAX_RAW_BYTES: usize = 1024;
const MAX_BRANCH_ENTRIES: usize = 64;

/// Stack memory for one [`SampleData`] with up to `BRANCHES` branch entries, which is at most 64.
pub struct SampleBuffer<const BRANCHES: usize = 0>(MaybeUninit<SampleBufferInner<BRANCHES>>);

impl<const BRANCHES: usize> SampleBuffer<BRANCHES> {
    /// Creates a buffer without writing to it.
    #[inline]
    pub fn uninit() -> Self {
        const {
            assert!(BRANCHES <= MAX_BRANCH_ENTRIES);
            assert!(
                offset_of!(SampleBufferInner<BRANCHES>, branch_entries)
                    == offset_of!(SampleBufferInner<BRANCHES>, branch_stack.entries)
            );
        };
        Self(MaybeUninit::uninit())
    }
}

#[repr(C)]
struct SampleBufferInner<const BRANCHES: usize> {
    data: bindings::perf_sample_data,
    raw: bindings::perf_raw_record,
    branch_stack: bindings::perf_branch_stack,
    /// The flexible array at the end of `branch_stack`.
    branch_entries: [[u64; 3]; BRANCHES],
}

/// Defines the setter of a 64-bit field of `perf_sample_data`. A field that has a default needs no flag.
macro_rules! field_setter {
    ($(#[$doc:meta])* $name:ident, $field:ident $(, $flag:expr)?) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(&mut self, value: u64) {
            // SAFETY: `buffer` is valid for writes, and any 64 bits are valid for the field.
            unsafe { (&raw mut (*self.buffer).data.$field).cast::<u64>().write(value) };
            $(
                // SAFETY: The field has just been initialised.
                unsafe { self.add_flag($flag) };
            )?
        }
    };
}

/// A `struct perf_sample_data` that is being filled in.
///
/// perf supplies a default for each requested field that the driver does not set.
///
/// # Invariants
///
/// - `buffer` is valid for writes for `'a`.
/// - Its `sample_flags` and `dyn_size` are initialised. Each field that the flags name is too, and all
///   that it points to is valid for `'a`. `dyn_size` is the number of bytes that they add to the record.
/// - If `is_exact`, the IP is set and the current context is an NMI.
///
/// # Examples
///
/// ```
/// use kernel_ext::context::NmiContext;
/// use perf::{Event, Pmu, SampleBuffer, SampleData};
///
/// /// Returns whether perf has stopped `event`.
/// fn report_load<T: Pmu>(event: Event<'_, T>, nmi: NmiContext<'_>, ip: u64, address: u64) -> bool {
///     let mut buffer: SampleBuffer = SampleBuffer::uninit();
///     let mut sample = SampleData::new(event, nmi.interrupt(), event.last_period(), &mut buffer);
///     sample.set_exact_ip(nmi, ip);
///     sample.set_addr(address);
///     sample.output_sample()
/// }
/// ```
///
/// perf reads raw data in place, so it must outlive the sample:
///
/// ```compile_fail,E0597
/// fn save_local_data<T: perf::Pmu>(mut sample: perf::SampleData<'_, T>) {
///     let bytes = [0; 4];
///     sample.save_raw_data(&bytes);
/// }
/// ```
pub struct SampleData<'a, T: Pmu, const BRANCHES: usize = 0> {
    event: Event<'a, T>,
    interrupt: InterruptContext<'a>,
    buffer: *mut SampleBufferInner<BRANCHES>,
    is_exact: bool,
}

impl<'a, T: Pmu, const BRANCHES: usize> SampleData<'a, T, BRANCHES> {
    /// Starts a sample of `event` that represents `period` counts. Its IP is that of the interrupted
    /// code, unless it is set.
    #[inline]
    pub fn new(
        event: Event<'a, T>,
        interrupt: InterruptContext<'a>,
        period: u64,
        buffer: &'a mut SampleBuffer<BRANCHES>,
    ) -> Self {
        // perf would supply the same defaults, but only on a path that is far longer.
        const INITIAL_FIELDS: u32 = PERF_SAMPLE_PERIOD
            | PERF_SAMPLE_ADDR
            | PERF_SAMPLE_DATA_SRC
            | PERF_SAMPLE_WEIGHT
            | PERF_SAMPLE_WEIGHT_STRUCT;
        let buffer = buffer.0.as_mut_ptr();
        // SAFETY: `buffer` is valid for writes.
        unsafe {
            let data = &raw mut (*buffer).data;
            (*data).sample_flags = INITIAL_FIELDS.into();
            (*data).period = period;
            (*data).dyn_size = 0;
            (*data).addr = 0;
            (*data).data_src.val = bindings::PERF_MEM_DATA_SRC_NA as u64;
            (*data).weight.full = 0;
        }
        // INVARIANT: `buffer` is borrowed for `'a`, and the fields have just been initialised.
        Self {
            event,
            interrupt,
            buffer,
            is_exact: false,
        }
    }

    /// Returns whether a BPF program or an in-kernel callback will receive the sample. Those can
    /// read fields that are not in the event's `sample_type`.
    #[inline]
    pub fn has_overflow_handler(&self) -> bool {
        self.event.has_overflow_handler()
    }

    /// Sets the IP and marks it `PERF_RECORD_MISC_EXACT_IP`. The address determines whether the
    /// sample is a user or a kernel sample. Callchains, registers and the user stack still come from
    /// the interrupted context, but the callchain of an `exclude_kernel` event has no kernel frames.
    ///
    /// A kernel address is ignored while the task runs a virtual machine, because it may be the host's.
    #[inline]
    pub fn set_exact_ip(&mut self, _: NmiContext<'_>, ip: u64) {
        // SAFETY: `buffer` is valid for writes, and the field is initialised before its flag is set.
        unsafe {
            (*self.buffer).data.ip = ip;
            self.add_flag(PERF_SAMPLE_IP);
        }
        // INVARIANT: The token proves the context.
        self.is_exact = true;
    }

    field_setter!(
        /// Sets the time, in nanoseconds of the event's clock.
        set_time, time, PERF_SAMPLE_TIME
    );
    field_setter!(
        /// Sets the virtual address of the data.
        set_addr, addr
    );
    field_setter!(
        /// Sets the physical address of the data.
        set_phys_addr, phys_addr, PERF_SAMPLE_PHYS_ADDR
    );
    field_setter!(
        /// Sets `perf_mem_data_src::val`.
        set_data_src, data_src
    );
    field_setter!(
        /// Sets `perf_sample_weight::full`.
        set_weight, weight
    );

    /// # Safety
    ///
    /// The field that `flag` names must be initialised before `self` is used again.
    #[inline]
    unsafe fn add_flag(&mut self, flag: u32) {
        // SAFETY: The flags are initialised by the type invariant.
        unsafe { (*self.buffer).data.sample_flags |= u64::from(flag) };
    }

    /// Returns whether the event requested any of `fields`.
    #[inline]
    fn has_sample_type(&self, fields: u32) -> bool {
        // SAFETY: The event is valid, and this field is constant after `event_init`.
        unsafe { (*self.event.as_raw()).attr.sample_type & u64::from(fields) != 0 }
    }

    /// Adds a variable-length field of `size` bytes to the record. Returns `false` if the field was not
    /// requested or has been added already.
    ///
    /// # Safety
    ///
    /// If the result is `true`, the field must be initialised before `self` is used again.
    #[inline]
    unsafe fn reserve_field(&mut self, field: u32, size: usize) -> bool {
        // SAFETY: The type invariant covers the flags and the size, and the caller the field.
        unsafe {
            let data = &raw mut (*self.buffer).data;
            let is_new =
                self.has_sample_type(field) && (*data).sample_flags & u64::from(field) == 0;
            if is_new {
                self.add_flag(field);
                (*data).dyn_size = (*data).dyn_size.wrapping_add(size as u64);
            }
            is_new
        }
    }

    /// Sets the raw data to the first 1024 of `bytes`: `perf_sample_save_raw_data()`.
    #[inline(always)]
    pub fn save_raw_data(&mut self, bytes: &'a [u8]) {
        let length = bytes.len().min(MAX_RAW_BYTES);
        // The record holds a 32-bit size, the data, and padding to a multiple of 8 bytes.
        let field_size = length.wrapping_add(size_of::<u32>()).wrapping_add(7) & !7;
        let padded_length = field_size.wrapping_sub(size_of::<u32>());
        // SAFETY: `buffer` is valid for writes, and the field is initialised here. perf only reads
        // `bytes`, which is valid for `'a`.
        unsafe {
            if !self.reserve_field(PERF_SAMPLE_RAW, field_size) {
                return;
            }
            let raw = &raw mut (*self.buffer).raw;
            (*raw).frag.__bindgen_anon_1.pad = padded_length.wrapping_sub(length) as c_ulong;
            (*raw).frag.copy = None;
            (*raw).frag.data = bytes.as_ptr().cast_mut().cast();
            (*raw).frag.size = length as u32;
            (*raw).size = padded_length as u32;
            (*self.buffer).data.raw = raw;
        }
    }

    /// Sets the branch stack to the first `BRANCHES` of `entries`, most recent branch first:
    /// `perf_sample_save_brstack()`.
    #[inline(always)]
    pub fn save_branch_stack(&mut self, entries: &[BranchEntry]) {
        // SAFETY: The event is valid, and this field is constant after `event_init`.
        let branch_sample_type = unsafe { (*self.event.as_raw()).attr.branch_sample_type };
        let is_requested = |flag: u32| branch_sample_type & u64::from(flag) != 0;

        let entry_count = entries.len().min(BRANCHES);
        let header_size = if is_requested(PERF_SAMPLE_BRANCH_HW_INDEX) {
            size_of::<bindings::perf_branch_stack>()
        } else {
            size_of::<u64>()
        };
        let entries_size = entry_count.wrapping_mul(size_of::<bindings::perf_branch_entry>());
        let buffer = self.buffer;
        // SAFETY: `buffer` is valid for writes, and has room for `entry_count` entries. The field is
        // initialised here.
        unsafe {
            if !self.reserve_field(
                PERF_SAMPLE_BRANCH_STACK,
                header_size.wrapping_add(entries_size),
            ) {
                return;
            }
            let destination = (&raw mut (*buffer).branch_entries).cast::<[u64; 3]>();
            for (index, entry) in (0..entry_count).zip(entries) {
                let words = entry.encode(is_requested(PERF_SAMPLE_BRANCH_PRIV_SAVE));
                destination.add(index).write(words);
            }
            (*buffer).branch_stack.nr = entry_count as u64;
            (*buffer).branch_stack.hw_idx = u64::MAX;
            (*buffer).data.br_stack = &raw mut (*buffer).branch_stack;
            (*buffer).data.br_stack_cntr = null_mut();
        }
    }

    /// Outputs the sample: `perf_event_overflow()`. Update the event's count first, because
    /// `PERF_SAMPLE_READ` reports it as it is.
    ///
    /// perf may call [`PmuOps::stop`](crate::PmuOps::stop), [`PmuOps::start`](crate::PmuOps::start)
    /// and [`PmuOps::read`](crate::PmuOps::read) before this returns, also for other events of the
    /// group. Returns `true` if the event is throttled or has reached its limit, and must stay
    /// stopped.
    #[inline(always)]
    pub fn output_sample(self) -> bool {
        let (event, interrupt_regs) = (self.event.as_raw(), self.interrupt.regs());
        // SAFETY: `buffer` is valid.
        let data = unsafe { &raw mut (*self.buffer).data };
        let regs = if self.is_exact {
            // SAFETY: `data` is initialised, and `is_exact` is set.
            unsafe { self.build_exact_regs(data) }
        } else {
            self.scrub_kernel_state();
            interrupt_regs
        };
        let primary_event = self.event.private().primary_event;
        // SAFETY: The event is active on this CPU, and its registration has resolved the symbol.
        // `data` is initialised by the type invariant, and `regs` is valid during the call.
        unsafe { bindings::output_sample(event, data, regs, primary_event, interrupt_regs) != 0 }
    }

    /// Keeps the IP and the registers of interrupted kernel code from an `exclude_kernel` event.
    #[inline(always)]
    fn scrub_kernel_state(&self) {
        if self.interrupt.is_kernel_mode() {
            // SAFETY: The data is initialised by the type invariant, and the event is valid.
            unsafe { bindings::scrub_sample(&raw mut (*self.buffer).data, self.event.as_raw()) };
        }
    }

    /// Returns registers from which perf derives the exact IP and its privilege level.
    ///
    /// They are a copy, because a nested NMI relies on the frame that the first NMI saved.
    ///
    /// # Safety
    ///
    /// `data` must be the initialised field of `buffer`, and `is_exact` must be set.
    #[inline(always)]
    unsafe fn build_exact_regs(
        &self,
        data: *mut bindings::perf_sample_data,
    ) -> *mut bindings::pt_regs {
        const FIELDS_FROM_INTERRUPT_REGS: u32 = PERF_SAMPLE_CALLCHAIN
            | PERF_SAMPLE_REGS_USER
            | PERF_SAMPLE_REGS_INTR
            | PERF_SAMPLE_STACK_USER;

        let interrupt_regs = self.interrupt.regs();
        // The exact IP does not match the interrupted stack pointer, so unwinding from the copy
        // would fail. Fill in these fields from the real registers first.
        if self.has_sample_type(FIELDS_FROM_INTERRUPT_REGS) {
            // SAFETY: The event is active on this CPU, and its registration has resolved the symbol.
            unsafe {
                self.scrub_kernel_state();
                if self.interrupt.is_kernel_mode() {
                    bindings::save_user_only_callchain(data, self.event.as_raw());
                }
                bindings::perf_prepare_sample(data, self.event.as_raw(), interrupt_regs);
                // If perf fetched the user registers only for `PERF_SAMPLE_STACK_USER`, it leaves
                // this flag clear and would fetch them again, from the copy.
                (*data).sample_flags |= u64::from(PERF_SAMPLE_REGS_USER);
            }
        }
        // The perf core now reads only the IP and the mode. An overflow handler can read them all.
        let source = self
            .has_overflow_handler()
            .then_some(interrupt_regs.cast_const());
        let regs = self.event.private().sample_regs.get();
        // SAFETY: This is an NMI by the type invariant, NMI handlers do not nest, and no callback of
        // `PmuOps` receives a token with which to output a sample. So nothing else accesses `regs`.
        unsafe { ptrace::set_exact_ip(regs, source, (*data).ip) };
        regs
    }
}

/// Reports that handling a PMU's overflows took `duration_ns`: `perf_sample_event_took()`.
///
/// perf lowers the maximum sample rate if the average is too long. The NMI is also counted in the
/// PMI row of `/proc/interrupts`.
#[inline]
pub fn sample_event_took(_: NmiContext<'_>, duration_ns: u64) {
    // SAFETY: The helper only requires that the task cannot migrate.
    unsafe { bindings::sample_event_took(duration_ns) }
}
