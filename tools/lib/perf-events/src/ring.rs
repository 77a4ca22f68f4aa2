// SPDX-License-Identifier: GPL-2.0

//! The ring buffer of an event.

use crate::{attr::Attr, sample::Sample};
use byteorder::{NativeEndian, ReadBytesExt};
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as sys;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, iter, slice};

const PAGE_SIZE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Sample(Box<Sample>),
    /// The number of records that were dropped because the ring buffer was full.
    Lost(u64),
    Throttle,
    Unthrottle,
    /// Another `PERF_RECORD_*`.
    Other(u32),
}

/// A mapped ring. It keeps its event alive until it is dropped.
pub struct Ring {
    mapping: MmapRaw,
    attr: Attr,
}

impl Ring {
    pub(crate) fn map(event: &File, attr: Attr, page_count: usize) -> io::Result<Self> {
        let mapping = MmapOptions::new()
            .len((1 + page_count) * PAGE_SIZE)
            .map_raw(event)?;
        Ok(Self { mapping, attr })
    }

    /// The number of unread bytes. It costs two loads, so a sampled loop can poll it.
    pub fn pending_bytes(&self) -> usize {
        let (head, tail) = self.head_and_tail();
        (head.load(Ordering::Acquire) - tail.load(Ordering::Relaxed)) as usize
    }

    /// Consumes all records without reading them.
    pub fn discard_records(&mut self) {
        let (head, tail) = self.head_and_tail();
        tail.store(head.load(Ordering::Acquire), Ordering::Release);
    }

    /// Consumes all records. Fails if the layout of one does not match the attribute.
    pub fn read_records(&mut self) -> io::Result<Vec<Record>> {
        let bytes = self.consume_bytes();
        let mut rest = &bytes[..];
        iter::from_fn(|| (!rest.is_empty()).then(|| self.parse_record(&mut rest))).collect()
    }

    /// Like [`Self::read_records`], but keeps only the samples.
    pub fn read_samples(&mut self) -> io::Result<Vec<Sample>> {
        let records = self.read_records()?.into_iter();
        let samples = records.filter_map(|record| match record {
            Record::Sample(sample) => Some(*sample),
            _ => None,
        });
        Ok(samples.collect())
    }

    fn head_and_tail(&self) -> (&AtomicU64, &AtomicU64) {
        let page = self
            .mapping
            .as_mut_ptr()
            .cast::<sys::perf_event_mmap_page>();
        // SAFETY: The first page has this layout and lives as long as `self`. The kernel accesses
        // both words atomically.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            )
        }
    }

    fn consume_bytes(&mut self) -> Vec<u8> {
        let (length, size) = (self.pending_bytes(), self.mapping.len() - PAGE_SIZE);
        if length == 0 {
            return Vec::new();
        }
        assert!(length <= size, "the kernel overran a writable ring");
        let (_, tail) = self.head_and_tail();
        let start = tail.load(Ordering::Relaxed) as usize % size;
        let before_wrap = length.min(size - start);
        let pieces = [(start, before_wrap), (0, length - before_wrap)].map(|(offset, length)| {
            // SAFETY: The piece is inside the mapping, and between tail and head, where the kernel
            // does not write.
            unsafe { slice::from_raw_parts(self.mapping.as_ptr().add(PAGE_SIZE + offset), length) }
        });
        let bytes = pieces.concat();
        tail.fetch_add(length as u64, Ordering::Release);
        bytes
    }

    fn parse_record(&self, rest: &mut &[u8]) -> io::Result<Record> {
        let record_type = rest.read_u32::<NativeEndian>()?;
        let misc = rest.read_u16::<NativeEndian>()?;
        let size = usize::from(rest.read_u16::<NativeEndian>()?);
        let split = size.checked_sub(8).and_then(|n| rest.split_at_checked(n));
        let (mut body, after) = split.ok_or(io::ErrorKind::InvalidData)?;
        *rest = after;
        Ok(match record_type {
            sys::PERF_RECORD_SAMPLE => {
                Record::Sample(Sample::parse(&self.attr, misc, body)?.into())
            }
            sys::PERF_RECORD_LOST => {
                let _id = body.read_u64::<NativeEndian>()?;
                Record::Lost(body.read_u64::<NativeEndian>()?)
            }
            sys::PERF_RECORD_THROTTLE => Record::Throttle,
            sys::PERF_RECORD_UNTHROTTLE => Record::Unthrottle,
            other => Record::Other(other),
        })
    }
}
