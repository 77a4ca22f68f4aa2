// SPDX-License-Identifier: GPL-2.0

//! The heap log, a sequence of little-endian 64-bit words.
//!
//! The header is a magic number, an ID, the capacity and the reserved length, both in words from
//! the start of the file. A record is `frame_count << 32 | pid`, a `CLOCK_MONOTONIC` time, an
//! address, a size and `frame_count` return addresses. A release has no frames. A writer that was
//! killed leaves zero words, or a record whose time is 0.

use anyhow::{ensure, Context, Result};
use byteorder::{LittleEndian, ReadBytesExt};
use std::fs::File;
use std::io::{self, BufReader};
use std::{os::unix::fs::FileExt, path::Path};

/// The log stops growing at this size, in bytes.
pub const MAX_LOG_SIZE: u64 = 4 << 30;

const MAGIC: u64 = u64::from_le_bytes(*b"IBSHEAP1");
const HEADER_WORDS: u64 = 4;
const CAPACITY_OFFSET: u64 = 16;
const LENGTH_OFFSET: u64 = 24;
/// The library reserves disk space from its third chunk on.
const INITIAL_SIZE: usize = 2 << 20;
const MAX_FRAME_COUNT: u64 = 64;

/// A log that the library can write to.
pub struct LogFile(File);

impl LogFile {
    /// Creates a sparse file of `size` bytes. Fails if `path` exists.
    pub fn create(path: &Path, log_id: u64, size: u64) -> io::Result<Self> {
        let file = File::create_new(path)?;
        let header = [MAGIC, log_id, size / 8, HEADER_WORDS].map(u64::to_le_bytes);
        file.write_all_at(&vec![0; INITIAL_SIZE], 0)?;
        file.write_all_at(header.as_flattened(), 0)?;
        file.set_len(size)?;
        Ok(Self(file))
    }

    /// Stops any process that still logs, and truncates the file to its records.
    pub fn finish(self) -> io::Result<()> {
        let read_word = |offset| {
            let mut word = [0; 8];
            self.0.read_exact_at(&mut word, offset)?;
            io::Result::Ok(u64::from_le_bytes(word))
        };
        let capacity = read_word(CAPACITY_OFFSET)?;
        self.0.write_all_at(&[0; 8], CAPACITY_OFFSET)?;
        let length = read_word(LENGTH_OFFSET)?;
        self.0.set_len(length.min(capacity) * 8)
    }
}

#[derive(Default)]
pub struct HeapEvent {
    pub time: u64,
    pub pid: u32,
    pub address: u64,
    pub size: u64,
    /// Return addresses, innermost first. Empty for a release.
    pub frames: Vec<u64>,
}

pub struct LogReader {
    reader: BufReader<File>,
    /// The next event, if `has_event`.
    event: HeapEvent,
    has_event: bool,
    is_consumed: bool,
    /// Whether events are missing after the last one that can be read.
    is_incomplete: bool,
}

impl LogReader {
    pub fn open(path: &Path, log_id: u64) -> Result<Self> {
        ensure!(path.is_file(), "it does not exist");
        let file = File::open(path)?;
        let file_words = file.metadata()?.len() / 8;
        let mut reader = BufReader::new(file);
        let mut header = [0; HEADER_WORDS as usize];
        (reader.read_u64_into::<LittleEndian>(&mut header)).context("it is truncated")?;
        let [magic, id, _, length] = header;
        ensure!(magic == MAGIC, "it is not a heap log");
        ensure!(id == log_id, "it belongs to another recording");
        Ok(Self {
            reader,
            event: HeapEvent::default(),
            has_event: false,
            is_consumed: true,
            is_incomplete: length > file_words,
        })
    }

    /// Returns the next event, if it happened at or before `time`.
    pub fn read_until(&mut self, time: u64) -> Option<&HeapEvent> {
        if self.is_consumed {
            self.has_event = self.read_event().is_ok();
        }
        self.is_consumed = self.has_event && self.event.time <= time;
        self.is_consumed.then_some(&self.event)
    }

    /// Whether the reader has passed the end of a log that lacks later events.
    pub fn has_lost_events(&self) -> bool {
        self.is_incomplete && !self.has_event && !self.is_consumed
    }

    fn read_event(&mut self) -> io::Result<()> {
        loop {
            let first_word = self.reader.read_u64::<LittleEndian>()?;
            if first_word == 0 {
                continue;
            }
            let frame_count = first_word >> 32;
            if frame_count > MAX_FRAME_COUNT {
                self.is_incomplete = true;
                return Err(io::ErrorKind::InvalidData.into());
            }
            let (event, mut words) = (&mut self.event, [0; 3]);
            self.reader.read_u64_into::<LittleEndian>(&mut words)?;
            [event.time, event.address, event.size] = words;
            event.pid = first_word as u32;
            event.frames.resize(frame_count as usize, 0);
            self.reader
                .read_u64_into::<LittleEndian>(&mut event.frames)?;
            if event.time != 0 {
                return Ok(());
            }
        }
    }
}
