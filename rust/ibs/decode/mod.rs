// SPDX-License-Identifier: GPL-2.0

//! Converts the registers of a tagged op or fetch to a sample, or to a [`DropReason`].
//!
//! A register is read only when a filter or a sample field needs it, and only if its valid bit is
//! set. An invalid register may still describe an earlier op, possibly the kernel's.

mod branch;
mod data_src;
mod fetch;
mod hw_filter;
mod op;
mod sample;
mod snapshot;
mod unit;

pub use data_src::{decode_op_data_src, has_data_source};
pub use hw_filter::emulate_hw_filters;
pub use sample::{
    BranchEntry, BranchType, DropReason, FilteredRegisters, RawData, SampleWriter,
    FUSED_CODE_LENGTH, MAX_RAW_WORDS,
};
pub use snapshot::{DecodedSample, RegisterSnapshot};
pub use unit::{decode_sample, filter_sample};
