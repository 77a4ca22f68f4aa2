// SPDX-License-Identifier: GPL-2.0

//! Implements the multiplexer's traits for a [`FakeCpu`], as `rust/driver/platform.rs` does for the
//! kernel.

use super::cpu::{FakeCpu, Observer, TraceEvent, JIFFY_NS, LATE_NMI_TIMEOUT_JIFFIES};
use ibs::{
    config::EventConfig,
    decode::{decode_sample, DecodedSample, DropReason, RegisterSnapshot},
    hw::{Cap, Msr, ReadMsr, Unit, WriteMsr},
    mux::{
        Event, EventState, LocalAtomic, Multiplexer, Multiplexers, NmiPlatform, OverflowAction,
        PendingSample, Platform,
    },
};

/// A reference to a fake CPU, with the key of one of its units or events.
pub(super) struct Handle<'a, O: Observer, K>(pub(super) &'a FakeCpu<O>, pub(super) K);

type FakePlatform<'a, O> = Handle<'a, O, Unit>;
pub(super) type FakeEventRef<'a, O> = Handle<'a, O, usize>;

impl<O: Observer, K: Copy> Clone for Handle<'_, O, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: Observer, K: Copy> Copy for Handle<'_, O, K> {}

impl<O: Observer> FakeCpu<O> {
    pub(super) fn multiplexers(
        &self,
    ) -> Multiplexers<'_, FakePlatform<'_, O>, FakePlatform<'_, O>> {
        Multiplexers {
            fetch: Multiplexer::new(&self.fetch, Handle(self, Unit::Fetch)),
            op: Multiplexer::new(&self.op, Handle(self, Unit::Op)),
        }
    }
}

/// Returns the addresses of the two control registers of `unit`.
fn get_control_addresses(unit: Unit) -> [u32; 2] {
    match unit {
        Unit::Fetch => [0xc001_1030, 0xc001_103f],
        Unit::Op => [0xc001_1033, 0xc001_103e],
    }
}

impl<O: Observer> ReadMsr for FakePlatform<'_, O> {
    #[track_caller]
    fn read(&self, msr: Msr) -> u64 {
        let Self(fake_cpu, unit) = *self;
        let (reads, writes) = fake_cpu.msr_accesses.get();
        fake_cpu.msr_accesses.set((reads + 1, writes));
        if msr as u32 != get_control_addresses(unit)[0] {
            let registers = fake_cpu.tagged[unit as usize].get().registers();
            return RegisterSnapshot::new(&registers).read(msr);
        }
        O::step(fake_cpu, true);
        O::on_event(fake_cpu, TraceEvent::ReadControl(unit));
        fake_cpu.counter(unit).read_ctl()
    }
}

impl<O: Observer> WriteMsr for FakePlatform<'_, O> {
    #[track_caller]
    fn write(&self, msr: Msr, value: u64) {
        let Self(fake_cpu, unit) = *self;
        O::step(fake_cpu, true);
        let (reads, writes) = fake_cpu.msr_accesses.get();
        fake_cpu.msr_accesses.set((reads, writes + 1));

        let ([ctl, ctl2], before) = (get_control_addresses(unit), fake_cpu.counter(unit));
        if msr as u32 == ctl {
            fake_cpu.modify_counter(unit, |counter| counter.write_ctl(value));
        } else {
            assert!(msr as u32 == ctl2 && fake_cpu.cpu.has_cap(Cap::Dis));
            fake_cpu.modify_counter(unit, |counter| counter.ctl2 = value);
        }
        O::on_event(fake_cpu, TraceEvent::WroteControl(unit, msr, before));
    }
}

impl<'a, O: Observer> Platform for FakePlatform<'a, O> {
    type Atomic = O::Atomic;
    type Event = FakeEventRef<'a, O>;

    const HZ: u64 = 1_000_000_000 / JIFFY_NS;
    const LATE_NMI_TIMEOUT_JIFFIES: u64 = LATE_NMI_TIMEOUT_JIFFIES;

    fn used_mask(&self) -> u32 {
        self.0.tables[self.1 as usize].used_mask()
    }

    fn event(&self, index: u32) -> Option<Self::Event> {
        self.0.lookup_count.set(self.0.lookup_count.get() + 1);
        let id = self.0.tables[self.1 as usize].get(index)? - 1;
        Some(Handle(self.0, id as usize))
    }

    fn jiffies(&self) -> u64 {
        self.0.now.get() / JIFFY_NS
    }

    fn read_aperf(&self) -> u64 {
        let (reads, writes) = self.0.msr_accesses.get();
        self.0.msr_accesses.set((reads + 1, writes));
        self.0.aperf.get()
    }
}

impl<O: Observer> NmiPlatform for FakePlatform<'_, O> {
    type SampleStorage = ();

    fn tsc(&self) -> u64 {
        self.0.now.get()
    }

    fn cycles_to_ns(&self, cycles: u64) -> u64 {
        cycles
    }

    fn report_nmi_duration(&self, nanoseconds: u64) {
        self.0
            .nmi_time_ns
            .set(self.0.nmi_time_ns.get() + nanoseconds);
    }

    fn is_kernel_mode(&self) -> bool {
        false
    }

    fn is_guest_mode(&self) -> bool {
        self.0.is_guest_mode.get()
    }

    fn skip_frequency_adjustment(&self, Handle(fake_cpu, id): Self::Event) {
        let count = &fake_cpu.event(id).skipped_adjustment_count;
        count.set(count.get() + 1);
    }

    fn output_sample(
        &self,
        Handle(fake_cpu, id): Self::Event,
        msrs: &impl ReadMsr,
        PendingSample {
            ctl,
            period,
            tsc,
            registers,
        }: PendingSample,
        _storage: &mut (),
    ) -> Result<OverflowAction, DropReason> {
        let (event, mut sample) = (fake_cpu.event(id), DecodedSample::default());
        decode_sample(self.1, &event.config, msrs, ctl, registers, &mut sample)?;
        event.sample_count.set(event.sample_count.get() + 1);
        event.period_sum.set(event.period_sum.get() + period);
        fake_cpu.sample_tsc.set(tsc);
        fake_cpu.advance_time(fake_cpu.sample_ns);
        Ok(fake_cpu.respond_to_overflow(id, period, sample.ip))
    }

    fn account_interrupt(&self, Handle(fake_cpu, id): Self::Event, period: u64) -> OverflowAction {
        fake_cpu.respond_to_overflow(id, period, None)
    }
}

macro_rules! period_accessors {
    ($($getter:ident $setter:ident),*) => {$(
        #[track_caller]
        fn $getter(&self) -> u64 {
            self.0.event(self.1).$getter.load()
        }

        #[track_caller]
        fn $setter(&self, value: u64) {
            self.0.event(self.1).$getter.store(value);
        }
    )*};
}

impl<O: Observer> Event for FakeEventRef<'_, O> {
    type Atomic = O::Atomic;

    fn index(&self) -> u32 {
        self.0.event(self.1).index.get()
    }

    fn config(&self) -> &EventConfig {
        &self.0.event(self.1).config
    }

    fn state(&self) -> &EventState<O::Atomic> {
        &self.0.event(self.1).state
    }

    period_accessors!(
        sample_period set_sample_period, last_period set_last_period, period_left set_period_left
    );

    fn has_ring_buffer(&self) -> bool {
        self.0.event(self.1).has_ring_buffer.get()
    }

    #[track_caller]
    fn add_count(&self, delta: u64) {
        O::step(self.0, false);
        let count = &self.0.event(self.1).count;
        count.set(count.get().wrapping_add(delta));
        if delta != 0 {
            O::on_event(self.0, TraceEvent::CountIncreased(self.1));
        }
    }
}
