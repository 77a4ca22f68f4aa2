// SPDX-License-Identifier: GPL-2.0

//! The registration of a PMU, and the C callbacks that forward to its driver.

use crate::{
    cpu_events::{EventTable, TableEvent},
    event::{init::EventInit, Event, EventPrivate},
    ops::PmuOps,
    pmu::Scope,
    sysfs::{AttributeGroupList, AttributeGroups},
    this_cpu::{CpuHwEvents, ThisCpu},
};
use core::ptr::NonNull;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    types::Opaque,
};
use kernel_ext::{context::IrqsDisabled, local64::Local64, percpu::PerCpu};
use perf_bindings as bindings;

/// A registered PMU, which is unregistered on drop. Open events keep its module loaded.
///
/// See [`PmuOps`] for an example.
///
/// # Invariants
///
/// `pmu` is registered, with the callbacks below and with `groups`.
#[pin_data(PinnedDrop)]
pub struct Registration<T: PmuOps> {
    #[pin]
    driver: T,
    cpu_hw_events: &'static PerCpu<CpuHwEvents<T>>,
    groups: AttributeGroupList,
    #[pin]
    pmu: Opaque<bindings::pmu>,
}

// SAFETY: Any thread can unregister the PMU and free the groups, and `T` is `Send`.
unsafe impl<T: PmuOps> Send for Registration<T> {}
// SAFETY: perf locks the `struct pmu` itself, the groups are never written, and `T` is `Sync`.
unsafe impl<T: PmuOps> Sync for Registration<T> {}

/// The allocation behind `perf_event::pmu_private`.
///
/// It is aligned to a cache line, because events on different CPUs write theirs in every NMI.
#[repr(C, align(64))]
struct EventAllocation<T: PmuOps> {
    /// This is the first field, so that [`EventPrivate::from_event`] finds it.
    private: EventPrivate<T>,
    /// A copy of the registration's field, which saves a load in each context switch.
    cpu_hw_events: &'static PerCpu<CpuHwEvents<T>>,
}

impl<T: PmuOps> Registration<T> {
    /// Registers `driver` as the PMU `name`, with the lowest free type number.
    pub fn new<E>(
        module: &'static ThisModule,
        name: &'static CStr,
        cpu_hw_events: &'static PerCpu<CpuHwEvents<T>>,
        groups: AttributeGroups,
        driver: impl PinInit<T, E>,
    ) -> impl PinInit<Self, Error>
    where
        Error: From<E>,
    {
        try_pin_init!(&this in Self {
            driver <- driver,
            cpu_hw_events,
            groups: AttributeGroupList::new(groups),
            // This comes last, because perf can call `event_init` at once.
            pmu <- Opaque::try_ffi_init(|pmu: *mut bindings::pmu| {
                resolve_unexported_symbols()?;
                // SAFETY: `groups` is initialised. `pmu` is valid for writes, and all zeroes is a
                // valid value. It is pinned, and `drop` unregisters it before `groups` is freed.
                to_result(unsafe {
                    pmu.write_bytes(0, 1);
                    Self::init_pmu(&mut *pmu, module, &(*this.as_ptr()).groups);
                    if T::SCOPE == Scope::Package {
                        to_result(bindings::pmu_set_package_scope(pmu))?;
                    }
                    bindings::perf_pmu_register(pmu, name.as_char_ptr(), -1)
                })
            }),
        })
    }

    /// Returns the value of `perf_event_attr::type` that selects this PMU.
    pub fn pmu_type(&self) -> c_int {
        // SAFETY: The field is constant while the PMU is registered.
        unsafe { (*self.pmu.get()).type_ }
    }

    fn init_pmu(pmu: &mut bindings::pmu, module: &'static ThisModule, groups: &AttributeGroupList) {
        pmu.module = module.as_ptr();
        pmu.attr_groups = groups.as_raw();
        pmu.capabilities = T::CAPABILITIES.0 as c_int;
        pmu.task_ctx_nr = match T::SCOPE {
            Scope::Task => bindings::perf_hw_context,
            Scope::Package => bindings::perf_invalid_context,
        };
        pmu.event_init = Some(Self::event_init_callback);
        pmu.add = Some(Self::add_callback);
        pmu.del = Some(Self::del_callback);
        pmu.start = Some(Self::start_callback);
        pmu.stop = Some(Self::stop_callback);
        pmu.read = Some(Self::read_callback);
        pmu.check_period = Some(Self::check_period_callback);
    }

    /// # Safety
    ///
    /// `event.pmu` must point into a `Self` that stays registered for `'a`. That holds during each
    /// callback, because `perf_pmu_unregister()` waits for them.
    #[inline]
    unsafe fn from_event<'a>(event: *const bindings::perf_event) -> &'a Self {
        // SAFETY: The caller guarantees that the `struct pmu` is embedded in a live `Self`.
        unsafe { &*kernel::container_of!(Opaque::cast_from((*event).pmu), Self, pmu) }
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::event_init`.
    unsafe extern "C" fn event_init_callback(raw: *mut bindings::perf_event) -> c_int {
        from_result(|| {
            // SAFETY: perf has set `event.pmu`, and is calling `event_init`.
            let (this, parent, mut event) = unsafe {
                (
                    Self::from_event(raw),
                    (*raw).parent,
                    EventInit::<T>::from_raw(raw),
                )
            };
            if event.attr().0.type_ as c_int != this.pmu_type() {
                return Err(ENOENT);
            }
            // If the load fails, the module is freed regardless of its reference count.
            // SAFETY: The helper has no preconditions.
            if !unsafe { bindings::is_module_live() } {
                return Err(EBUSY);
            }

            let data = this.driver.event_init(&mut event)?;
            // perf schedules a group as a whole, so this group could never run.
            if event.group_event_count() >= T::NUM_COUNTERS {
                return Err(EINVAL);
            }

            let allocation = EventAllocation {
                private: EventPrivate::new(data, if parent.is_null() { raw } else { parent }),
                cpu_hw_events: this.cpu_hw_events,
            };
            let allocation = KBox::new(allocation, GFP_KERNEL)?;
            // SAFETY: No other code can reach the event yet, and these fields are the driver's.
            unsafe {
                (*raw).pmu_private = KBox::into_raw(allocation).cast();
                (*raw).destroy = Some(Self::destroy_callback);
            }
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only perf may call this, as `perf_event::destroy`.
    unsafe extern "C" fn destroy_callback(raw: *mut bindings::perf_event) {
        // SAFETY: `event_init_callback` created the box. perf calls this once, after the last `del`.
        drop(unsafe { KBox::from_raw((*raw).pmu_private.cast::<EventAllocation<T>>()) });
    }

    /// Returns the current CPU's table, and the argument for its methods.
    ///
    /// # Safety
    ///
    /// perf must be in a callback for `raw`, an event of `T`, with interrupts disabled for `'a`. The
    /// caller may only call the table's method that has the name of that callback.
    #[inline]
    unsafe fn callback_args<'a>(
        raw: *mut bindings::perf_event,
    ) -> (&'a EventTable<Local64>, CallbackArgs<'a, T>) {
        // SAFETY: The event and its allocation are valid during the callback. perf follows each
        // successful `add` with `del` on the same CPU, which upholds the invariant of `CpuHwEvents`.
        // The table passes the event to the driver only if the event is in it.
        unsafe {
            let event = Event::from_raw(NonNull::new_unchecked(raw));
            let allocation = &*(*raw).pmu_private.cast::<EventAllocation<T>>();
            let cpu = ThisCpu::new(allocation.cpu_hw_events, IrqsDisabled::assume_disabled());
            let driver = &Self::from_event(raw).driver;
            (cpu.table(), CallbackArgs { driver, cpu, event })
        }
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::add`.
    unsafe extern "C" fn add_callback(raw: *mut bindings::perf_event, flags: c_int) -> c_int {
        if T::SCOPE == Scope::Package {
            // perf would call `read` on any CPU of the package, where the event is in no table. It
            // sets this capability after `event_init`, so it cannot be cleared earlier.
            // SAFETY: The event is valid, and perf holds the lock of its context.
            unsafe { bindings::clear_read_scope(raw) };
        }
        // SAFETY: perf calls `add` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        // This runs in every context switch of a profiled task. With the other case out of line, an
        // insertion into an empty table compiles to three stores.
        if table.is_empty() {
            return args.add_to(table, flags, 0);
        }
        // SAFETY: This is `pmu::add`.
        unsafe { Self::add_out_of_line(raw, flags) }
    }

    /// # Safety
    ///
    /// perf must be in `pmu::add` for `raw`.
    #[inline(never)]
    unsafe fn add_out_of_line(raw: *mut bindings::perf_event, flags: c_int) -> c_int {
        // SAFETY: perf calls `add` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        args.add_to(table, flags, table.used_mask())
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::del`.
    unsafe extern "C" fn del_callback(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: perf calls `del` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        table.del(args);
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::start`.
    unsafe extern "C" fn start_callback(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: perf calls `start` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        table.start(args);
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::stop`.
    unsafe extern "C" fn stop_callback(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: perf calls `stop` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        table.stop(args);
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::read`.
    unsafe extern "C" fn read_callback(raw: *mut bindings::perf_event) {
        // SAFETY: perf calls `read` with interrupts disabled.
        let (table, args) = unsafe { Self::callback_args(raw) };
        table.read(args);
    }

    /// # Safety
    ///
    /// Only perf may call this, as `pmu::check_period`.
    unsafe extern "C" fn check_period_callback(
        raw: *mut bindings::perf_event,
        period: u64,
    ) -> c_int {
        // SAFETY: perf holds the mutex of the event's context, so it is neither revoked nor freed.
        let (this, private) =
            unsafe { (Self::from_event(raw), EventPrivate::<T>::from_event(raw)) };
        from_result(|| this.driver.check_period(&private.data, period).map(|()| 0))
    }
}

#[pinned_drop]
impl<T: PmuOps> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The PMU is registered. It has no events when its module is not live, and none can
        // be opened. Unregistering waits for every callback, and cannot fail without `event_unmapped`.
        unsafe {
            bindings::pmu_wait_for_contexts(self.pmu.get());
            bindings::perf_pmu_unregister(self.pmu.get());
        }
    }
}

/// The arguments of the per-CPU callbacks in [`PmuOps`].
struct CallbackArgs<'a, T: PmuOps> {
    driver: &'a T,
    cpu: ThisCpu<'a, T>,
    event: Event<'a, T>,
}

impl<T: PmuOps> Clone for CallbackArgs<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: PmuOps> Copy for CallbackArgs<'_, T> {}

impl<T: PmuOps> CallbackArgs<'_, T> {
    /// Calls [`EventTable::add`] with the arguments and the result of `pmu::add`.
    #[inline(always)]
    fn add_to(self, table: &EventTable<Local64>, flags: c_int, other_mask: u32) -> c_int {
        let start = flags as u32 & bindings::PERF_EF_START != 0;
        table
            .add(self, other_mask, start)
            .map_or_else(Error::to_errno, |()| 0)
    }
}

impl<T: PmuOps> TableEvent for CallbackArgs<'_, T> {
    type Error = Error;

    const NUM_COUNTERS: u32 = T::NUM_COUNTERS;

    #[inline]
    fn id(self) -> u64 {
        self.event.as_raw().expose_provenance() as u64
    }

    #[inline]
    fn index(self) -> u32 {
        self.event.index()
    }

    #[inline]
    fn set_index(self, index: u32) {
        self.event.private().index.store(index.into());
    }

    #[inline]
    fn add(self, other_mask: u32) -> Result {
        self.driver.add(self.cpu, self.event, other_mask)
    }

    #[inline]
    fn handle_no_free_counter(self) -> Error {
        self.driver.handle_no_free_counter(self.cpu);
        ENOSPC
    }

    #[inline(always)]
    fn start(self) {
        self.driver.start(self.cpu, self.event);
    }

    #[inline(always)]
    fn stop(self) {
        self.driver.stop(self.cpu, self.event);
    }

    #[inline]
    fn read(self) {
        self.driver.read(self.cpu, self.event);
    }

    #[inline]
    fn update_userpage(self) {
        self.event.update_userpage();
    }
}

/// Looks up the perf core's sampling functions, unless the kernel exports them.
///
/// [`Registration::new`] calls this. A driver can call it earlier, to fail before it changes any
/// other state.
pub fn resolve_unexported_symbols() -> Result {
    #[cfg(not(PERF_CORE_EXPORTED))]
    // SAFETY: This needs only task context.
    to_result(unsafe { bindings::resolve_unexported_symbols() })?;
    Ok(())
}
