// SPDX-License-Identifier: GPL-2.0

//! A stand-in for the part of the kernel's `pin_init` crate that the driver uses.
//!
//! No distribution packages that crate apart from the kernel source, and a DKMS build has no
//! network to fetch it from.
//!
//! # Limitations
//!
//! Every field is treated as structurally pinned. That is sound only for a struct with no `Drop`
//! and no `Unpin` implementation of its own. The real `#[pin_data]` enforces this, and the same
//! driver source is compiled against it. The stand-in does not repeat the check.

use core::{convert::Infallible, marker::PhantomData, pin::Pin};
pub use macros::{pin_data, pinned_drop};

/// An initializer that constructs a `T` at its final address.
///
/// # Safety
///
/// [`PinInit::init_in_place`] must leave a valid `T` in `slot` if it returns `Ok`, and nothing
/// that needs to be dropped if it returns `Err`.
#[must_use]
pub unsafe trait PinInit<T, E = Infallible>: Sized {
    /// Runs the initializer.
    ///
    /// # Safety
    ///
    /// `slot` must be valid for writes. After `Ok`, the value must not move until it is dropped.
    unsafe fn init_in_place(self, slot: *mut T) -> Result<(), E>;
}

// SAFETY: It writes a valid `T`, and cannot fail.
unsafe impl<T> PinInit<T> for T {
    unsafe fn init_in_place(self, slot: *mut T) -> Result<(), Infallible> {
        // SAFETY: The caller guarantees that `slot` is valid for writes.
        unsafe { slot.write(self) };
        Ok(())
    }
}

/// # Invariants
///
/// The closure meets the safety requirements of [`PinInit`].
struct InitClosure<F, T>(F, PhantomData<fn(T) -> T>);

// SAFETY: By the type invariant.
unsafe impl<T, E, F: FnOnce(*mut T) -> Result<(), E>> PinInit<T, E> for InitClosure<F, T> {
    unsafe fn init_in_place(self, slot: *mut T) -> Result<(), E> {
        (self.0)(slot)
    }
}

/// Creates an initializer from a closure.
///
/// # Safety
///
/// `f` must meet the safety requirements of [`PinInit`].
pub unsafe fn pin_init_from_closure<T, E>(
    f: impl FnOnce(*mut T) -> Result<(), E>,
) -> impl PinInit<T, E> {
    // INVARIANT: Guaranteed by the caller.
    InitClosure(f, PhantomData)
}

/// Returns an initializer that calls `create_init`, and then runs the initializer that it returns.
pub fn pin_init_scope<T, E, I: PinInit<T, E>>(
    create_init: impl FnOnce() -> Result<I, E>,
) -> impl PinInit<T, E> {
    // SAFETY: Only the inner initializer touches `slot`, and its result is passed on. It has the
    // same requirements on `slot` as the outer one.
    unsafe { pin_init_from_closure(|slot| create_init()?.init_in_place(slot)) }
}

/// The destructor of a pinned value. Implement it with [`macro@pinned_drop`].
pub trait PinnedDrop {
    /// # Safety
    ///
    /// Only `Drop::drop` may call this.
    unsafe fn drop(self: Pin<&mut Self>);
}

/// A type for which all zeroes is a valid value.
///
/// # Safety
///
/// That must be true of the implementing type.
pub unsafe trait Zeroable: Sized {}

/// Returns a `T` whose bytes are all zero.
pub const fn zeroed<T: Zeroable>() -> T {
    // SAFETY: `T` is `Zeroable`.
    unsafe { core::mem::zeroed() }
}

/// Drops an initialized field if the initializer of a later field fails.
///
/// # Invariants
///
/// The pointer is to a valid, pinned `T` that the guard owns.
#[doc(hidden)]
pub struct FieldGuard<T>(*mut T);

impl<T> FieldGuard<T> {
    /// # Safety
    ///
    /// `field` must point to a valid, pinned `T` that nothing else drops while the guard exists.
    pub unsafe fn new(field: *mut T) -> Self {
        // INVARIANT: Guaranteed by the caller.
        Self(field)
    }

    /// Returns the field, for use in the initializers of later fields.
    pub fn get(&self) -> Pin<&T> {
        // SAFETY: By the type invariant.
        unsafe { Pin::new_unchecked(&*self.0) }
    }
}

impl<T> Drop for FieldGuard<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { self.0.drop_in_place() }
    }
}

/// Creates an initializer for a struct, which sets the fields in the order given.
///
/// An entry is `field`, `field: value`, `field <- initializer` or `_: { statements }`. Later entries
/// see each earlier field as a shared reference, which is pinned after `<-`. `&this in` names the
/// struct's address, and `? Error` after the braces is the error type.
#[macro_export]
macro_rules! pin_init {
    ($(&$this:ident in)? $type:ident { $($fields:tt)* }) => {
        $crate::pin_init!($(&$this in)? $type { $($fields)* } ? ::core::convert::Infallible)
    };
    ($(&$this:ident in)? $type:ident { $($fields:tt)* } ? $error:ty) => {{
        let init = move |slot| -> ::core::result::Result<(), $error> {
            $crate::pin_init!(@check slot $type [] $($fields)*,);
            // SAFETY: `slot` is valid for writes, so it is not null.
            $(let $this = unsafe { ::core::ptr::NonNull::new_unchecked(slot) };)?
            $crate::pin_init!(@init slot [] $($fields)*,);
            Ok(())
        };
        // SAFETY: `@check` proves that every field is listed once. The closure returns `Ok` after
        // it has initialized them all, and the guards drop the initialized ones on an error.
        unsafe { $crate::pin_init_from_closure(init) }
    }};

    // A struct literal that is never evaluated gives `slot` its type, and checks the field list.
    (@check $slot:ident $type:ident [$($name:ident)*] $(,)?) => {
        #[allow(unreachable_code, clippy::diverging_sub_expression, clippy::empty_loop)]
        // SAFETY: The closure is never called.
        let _ = || unsafe { ::core::ptr::write($slot, $type { $($name: loop {}),* }) };
    };
    (@check $slot:ident $type:ident $names:tt _: $code:block, $($rest:tt)*) => {
        $crate::pin_init!(@check $slot $type $names $($rest)*)
    };
    (@check $slot:ident $type:ident [$($name:ident)*]
        $field:ident $(: $value:expr)? $(, $($rest:tt)*)?) => {
        $crate::pin_init!(@check $slot $type [$($name)* $field] $($($rest)*)?)
    };
    (@check $slot:ident $type:ident [$($name:ident)*] $field:ident <- $init:expr, $($rest:tt)*) => {
        $crate::pin_init!(@check $slot $type [$($name)* $field] $($rest)*)
    };

    (@init $slot:ident [$($guard:ident)*] $(,)?) => {
        $(::core::mem::forget($guard);)*
    };
    (@init $slot:ident $guards:tt _: $code:block, $($rest:tt)*) => {
        $code;
        $crate::pin_init!(@init $slot $guards $($rest)*)
    };
    (@init $slot:ident $guards:tt $field:ident, $($rest:tt)*) => {
        $crate::pin_init!(@init $slot $guards $field: $field, $($rest)*)
    };
    (@init $slot:ident $guards:tt $field:ident: $value:expr, $($rest:tt)*) => {
        let value = $value;
        // SAFETY: `slot` is valid for writes, and so is its field. The field is then valid, and
        // nothing else drops it.
        let guard = unsafe {
            ::core::ptr::write(&raw mut (*$slot).$field, value);
            $crate::FieldGuard::new(&raw mut (*$slot).$field)
        };
        #[allow(unused_variables)]
        let $field = guard.get().get_ref();
        $crate::pin_init!(@next $slot $guards guard $($rest)*)
    };
    (@init $slot:ident $guards:tt $field:ident <- $init:expr, $($rest:tt)*) => {
        let init = $init;
        // SAFETY: `slot` is valid for writes and pinned, and so is its field. If the initializer
        // succeeds, the field is valid, and nothing else drops it.
        let guard = unsafe {
            $crate::PinInit::init_in_place(init, &raw mut (*$slot).$field)?;
            $crate::FieldGuard::new(&raw mut (*$slot).$field)
        };
        #[allow(unused_variables)]
        let $field = guard.get();
        $crate::pin_init!(@next $slot $guards guard $($rest)*)
    };
    (@next $slot:ident [$($guard:ident)*] $new_guard:ident $($rest:tt)*) => {
        $crate::pin_init!(@init $slot [$($guard)* $new_guard] $($rest)*)
    };
}
