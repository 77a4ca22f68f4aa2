// SPDX-License-Identifier: GPL-2.0

//! `repeat-samples INPUT OUTPUT COUNT` copies a perf.data file, and repeats its samples at later
//! times until there are COUNT. The emulator would need hours to record ten million.

use anyhow::{bail, ensure, Result};
use perf_events::{field, sys};
use std::io::{BufWriter, Seek, Write};
use std::{env, fs, os::unix::fs::FileExt};

const FINISHED_ROUND: u32 = 68;
/// Offsets in `struct perf_file_header`.
const ATTRS_OFFSET: usize = 24;
const DATA_OFFSET: usize = 40;
const DATA_SIZE: usize = 48;
const FEATURE_BITS: std::ops::Range<usize> = 72..104;
/// The offset of `sample_type` in `struct perf_event_attr`.
const SAMPLE_TYPE: usize = 24;

fn read_word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().expect("8 bytes"))
}

fn add_to_word(bytes: &mut [u8], offset: usize, increment: u64) {
    let sum = read_word(bytes, offset).wrapping_add(increment);
    bytes[offset..offset + 8].copy_from_slice(&sum.to_le_bytes());
}

/// Returns the type and the bytes of each record.
fn split_records(mut data: &[u8]) -> Vec<(u32, &[u8])> {
    let mut records = Vec::new();
    while !data.is_empty() {
        let (header, record) = (read_word(data, 0), data);
        let size = (header >> 48) as usize;
        records.push((header as u32, &record[..size]));
        data = &data[size..];
    }
    records
}

fn main() -> Result<()> {
    let [_, input_path, output_path, count] = &Vec::from_iter(env::args())[..] else {
        bail!("usage: repeat-samples INPUT OUTPUT COUNT");
    };
    let (input, mut remaining_count) = (fs::read(input_path)?, count.parse::<u64>()?);
    let (head, rest) = input.split_at(read_word(&input, DATA_OFFSET) as usize);
    let (data, features) = rest.split_at(read_word(head, DATA_SIZE) as usize);
    let sample_type = read_word(head, read_word(head, ATTRS_OFFSET) as usize + SAMPLE_TYPE);
    let earlier_fields = sample_type & (field::IDENTIFIER | field::IP | field::TID);
    let time_offset = 8 + 8 * earlier_fields.count_ones() as usize;

    let records = split_records(data);
    let samples = records
        .iter()
        .filter(|(kind, _)| *kind == sys::PERF_RECORD_SAMPLE);
    let times = samples.map(|(_, sample)| read_word(sample, time_offset));
    ensure!(times.clone().count() > 0, "{input_path} has no samples");
    let duration = times.clone().max().unwrap_or(0) - times.min().unwrap_or(0) + 1;

    let mut output = BufWriter::new(fs::File::create(output_path)?);
    output.write_all(head)?;
    let mut round = 0;
    while remaining_count > 0 {
        for &(kind, record) in &records {
            match kind {
                sys::PERF_RECORD_SAMPLE if remaining_count > 0 => {
                    let mut sample = record.to_vec();
                    add_to_word(&mut sample, time_offset, round * duration);
                    output.write_all(&sample)?;
                    remaining_count -= 1;
                }
                // The process must outlive the repeated samples.
                sys::PERF_RECORD_SAMPLE | sys::PERF_RECORD_EXIT => {}
                _ if round == 0 || kind == FINISHED_ROUND => output.write_all(record)?,
                _ => {}
            }
        }
        round += 1;
    }

    let data_size = output.stream_position()? - head.len() as u64;
    let mut features = features.to_vec();
    let feature_count: u32 = head[FEATURE_BITS]
        .iter()
        .map(|bits| bits.count_ones())
        .sum();
    for index in 0..feature_count as usize {
        add_to_word(
            &mut features,
            16 * index,
            data_size.wrapping_sub(data.len() as u64),
        );
    }
    output.write_all(&features)?;
    Ok(output
        .into_inner()?
        .write_all_at(&data_size.to_le_bytes(), DATA_SIZE as u64)?)
}
