// SPDX-License-Identifier: GPL-2.0

//! The module's entry points and metadata.

use crate::{bindings, error::Error};
use pin_init::PinInit;

/// `THIS_MODULE`
pub struct ThisModule;

impl ThisModule {
    /// Returns the `struct module`.
    pub fn as_ptr(&self) -> *mut bindings::module {
        // SAFETY: The helper has no preconditions.
        unsafe { bindings::get_this_module() }
    }
}

/// A module whose state is initialized in place when it loads, and dropped when it unloads.
pub trait InPlaceModule: Sync + Send + Sized {
    /// Returns the initializer. If that fails, so does the load.
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error>;
}

/// Declares the module, and defines the functions that glue.c calls to load and unload it.
#[macro_export]
macro_rules! module {
    (type: $type:ty, name: $name:literal, $($key:ident: $value:literal,)*) => {
        const __LOG_PREFIX: &[u8] = $name.as_bytes();

        const _: () = {
            const MODINFO: &str = concat!($(stringify!($key), "=", $value, "\0"),*);

            // With `#[used]`, recent compilers set SHF_GNU_RETAIN. The linker then keeps this section
            // apart from the `.modinfo` of the C files, and the kernel rejects a module with two.
            #[no_mangle]
            #[link_section = ".modinfo"]
            // SAFETY: The array has the length of the string.
            static RUST_MODULE_INFO: [u8; MODINFO.len()] = unsafe { *MODINFO.as_ptr().cast() };

            static mut STATE: ::core::mem::MaybeUninit<$type> = ::core::mem::MaybeUninit::uninit();

            /// # Safety
            ///
            /// Must be called only once.
            #[no_mangle]
            unsafe extern "C" fn rust_module_init() -> $crate::ffi::c_int {
                let init = <$type as $crate::module::InPlaceModule>::init(&$crate::module::ThisModule);
                // SAFETY: Nothing else accesses `STATE` yet, and a static never moves.
                let result =
                    unsafe { ::pin_init::PinInit::init_in_place(init, (&raw mut STATE).cast()) };
                $crate::error::from_result(|| result.map(|()| 0))
            }

            /// # Safety
            ///
            /// Must be called only once, after `rust_module_init` has returned 0.
            #[no_mangle]
            unsafe extern "C" fn rust_module_exit() {
                // SAFETY: The caller guarantees that `STATE` is initialized.
                unsafe { (&raw mut STATE).cast::<$type>().drop_in_place() }
            }
        };
    };
}
