// SPDX-License-Identifier: GPL-2.0

//! The attributes that an event is opened with.
//!
//! C header: `include/uapi/linux/perf_event.h`

use perf_bindings as bindings;

/// A read-only view of `struct perf_event_attr`. See `perf_event_open(2)` for the fields.
#[derive(Clone, Copy)]
pub struct Attr<'a>(pub(crate) &'a bindings::perf_event_attr);

/// Defines a getter for each one-bit field.
macro_rules! flag_getters {
    ($($field:ident),*) => {$(
        #[doc = concat!("Returns whether `", stringify!($field), "` is set.")]
        #[inline]
        pub fn $field(self) -> bool {
            self.0.$field() != 0
        }
    )*};
}

impl Attr<'_> {
    /// Returns `config`, followed by `config1` to `config4`.
    #[inline]
    pub fn config(self) -> [u64; 5] {
        let attr = self.0;
        // SAFETY: Every variant of these unions is a `u64`.
        let (config1, config2) =
            unsafe { (attr.__bindgen_anon_3.config1, attr.__bindgen_anon_4.config2) };
        // SAFETY: `attr` is valid.
        let config4 = unsafe { bindings::attr_config4(attr) };
        [attr.config, config1, config2, attr.config3, config4]
    }

    /// Returns `sample_freq` if [`freq`](Self::freq) is set, and otherwise `sample_period`. It is 0
    /// for an event that only counts.
    #[inline]
    pub fn sample_period_or_freq(self) -> u64 {
        // SAFETY: Every variant of the union is a `u64`.
        unsafe { self.0.__bindgen_anon_1.sample_period }
    }

    /// Returns the mask of requested `PERF_SAMPLE_*` fields.
    #[inline]
    pub fn sample_type(self) -> u64 {
        self.0.sample_type
    }

    /// Returns the mask of `PERF_FORMAT_*` flags.
    #[inline]
    pub fn read_format(self) -> u64 {
        self.0.read_format
    }

    /// Returns the mask of `PERF_SAMPLE_BRANCH_*` flags.
    #[inline]
    pub fn branch_sample_type(self) -> u64 {
        self.0.branch_sample_type
    }

    flag_getters!(
        freq,
        exclude_user,
        exclude_kernel,
        exclude_hv,
        exclude_idle,
        exclude_host,
        exclude_guest,
        sigtrap
    );
}
