// SPDX-License-Identifier: GPL-2.0

//! Checks that a perf.data file is complete.
//!
//! linux-perf-data trusts the header. It reports a truncated file as an I/O error, and for an
//! unfinished one it takes sample bytes for section sizes and tries to allocate them.

use anyhow::{ensure, Result};
use byteorder::{LittleEndian, ReadBytesExt};
use std::fs::File;
use std::io::{Seek, SeekFrom};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const PIPE_HEADER_SIZE: u64 = 16;
const FILE_HEADER_SIZE: u64 = 104;

#[derive(PartialEq)]
pub enum Layout {
    File,
    /// The output of `perf record -o -`.
    Pipe,
}

pub fn check_layout(file: &mut File) -> Result<Layout> {
    let file_size = file.metadata()?.len();
    ensure!(file_size > 0, "the file is empty");
    ensure!(
        file.read_u64::<LittleEndian>().ok() == Some(MAGIC),
        "not a perf.data file from x86: it does not start with PERFILE2"
    );
    let check_section = |offset: u64, size: u64| {
        let end = offset.saturating_add(size);
        ensure!(
            end <= file_size,
            "the file is truncated: it has {file_size} bytes, and its header needs at least {end}"
        );
        Ok(())
    };
    check_section(0, PIPE_HEADER_SIZE)?;
    if file.read_u64::<LittleEndian>()? == PIPE_HEADER_SIZE {
        return Ok(Layout::Pipe);
    }

    check_section(0, FILE_HEADER_SIZE)?;
    let mut header = [0; 11];
    file.read_u64_into::<LittleEndian>(&mut header)?;
    let [attr_size, attrs_offset, attrs_size, data_offset, data_size, _, event_types_size, features @ ..] =
        header;
    // No perf that supports IBS's memory fields writes an event_types section.
    ensure!(
        attr_size > 0 && event_types_size == 0,
        "the header is corrupt: attr_size is {attr_size}, and event_types has {event_types_size} bytes"
    );
    ensure!(
        data_size > 0,
        "the recording is unfinished: perf record is still running, or was killed"
    );
    check_section(attrs_offset, attrs_size)?;
    check_section(data_offset, data_size)?;

    let feature_count: u32 = features.iter().map(|word| word.count_ones()).sum();
    check_section(data_offset + data_size, u64::from(feature_count) * 16)?;
    file.seek(SeekFrom::Start(data_offset + data_size))?;
    for _ in 0..feature_count {
        let mut section = [0; 2];
        file.read_u64_into::<LittleEndian>(&mut section)?;
        check_section(section[0], section[1])?;
    }
    Ok(Layout::File)
}
