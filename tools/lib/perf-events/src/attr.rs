// SPDX-License-Identifier: GPL-2.0

//! `struct perf_event_attr`, its config words and its sample types.

/// `struct perf_event_attr`. `Event::open` fills in its size.
pub type Attr = perf_event_open_sys::bindings::perf_event_attr;

/// The bits of `Attr::sample_type`, all as `u64`.
pub mod field {
    macro_rules! fields {
        ($($name:ident = $constant:ident,)*) => {
            $(pub const $name: u64 = perf_event_open_sys::bindings::$constant as u64;)*
        };
    }

    fields! {
        IP = PERF_SAMPLE_IP,
        TID = PERF_SAMPLE_TID,
        TIME = PERF_SAMPLE_TIME,
        ADDR = PERF_SAMPLE_ADDR,
        READ = PERF_SAMPLE_READ,
        CALLCHAIN = PERF_SAMPLE_CALLCHAIN,
        ID = PERF_SAMPLE_ID,
        CPU = PERF_SAMPLE_CPU,
        PERIOD = PERF_SAMPLE_PERIOD,
        STREAM_ID = PERF_SAMPLE_STREAM_ID,
        RAW = PERF_SAMPLE_RAW,
        BRANCH_STACK = PERF_SAMPLE_BRANCH_STACK,
        REGS_USER = PERF_SAMPLE_REGS_USER,
        STACK_USER = PERF_SAMPLE_STACK_USER,
        WEIGHT = PERF_SAMPLE_WEIGHT,
        DATA_SRC = PERF_SAMPLE_DATA_SRC,
        IDENTIFIER = PERF_SAMPLE_IDENTIFIER,
        TRANSACTION = PERF_SAMPLE_TRANSACTION,
        REGS_INTR = PERF_SAMPLE_REGS_INTR,
        PHYS_ADDR = PERF_SAMPLE_PHYS_ADDR,
        AUX = PERF_SAMPLE_AUX,
        CGROUP = PERF_SAMPLE_CGROUP,
        DATA_PAGE_SIZE = PERF_SAMPLE_DATA_PAGE_SIZE,
        CODE_PAGE_SIZE = PERF_SAMPLE_CODE_PAGE_SIZE,
        WEIGHT_STRUCT = PERF_SAMPLE_WEIGHT_STRUCT,
    }
}

/// The names of the config words, as sysfs spells them.
pub const CONFIG_WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

/// The config word with this index in [`CONFIG_WORDS`].
pub fn config_word(attr: &mut Attr, index: usize) -> &mut u64 {
    match index {
        0 => &mut attr.config,
        1 => &mut attr.config1,
        2 => &mut attr.config2,
        3 => &mut attr.config3,
        _ => &mut attr.config4,
    }
}

/// The values of all config words, in the order of [`CONFIG_WORDS`].
pub fn config_words(attr: &Attr) -> [u64; 5] {
    [
        attr.config,
        attr.config1,
        attr.config2,
        attr.config3,
        attr.config4,
    ]
}
