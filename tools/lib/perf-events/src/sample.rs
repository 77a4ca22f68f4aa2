// SPDX-License-Identifier: GPL-2.0

//! `PERF_RECORD_SAMPLE`, as `uapi/linux/perf_event.h` lays it out.

use crate::attr::{field::*, Attr};
use byteorder::{NativeEndian, ReadBytesExt};
use perf_event_open_sys::bindings as sys;
use std::io;

/// One sample. A field that the event did not request is 0 or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// From the record's header: `PERF_RECORD_MISC_*`.
    pub misc: u16,
    pub identifier: u64,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub addr: u64,
    pub id: u64,
    pub stream_id: u64,
    pub cpu: u32,
    pub period: u64,
    /// The values that `read_format` selects.
    pub read: Vec<u64>,
    pub callchain: Vec<u64>,
    pub raw: Vec<u8>,
    pub branch_index: u64,
    pub branches: Vec<Branch>,
    pub regs_user: Registers,
    /// The part of the dump that the kernel filled.
    pub stack_user: Vec<u8>,
    /// With `WEIGHT_STRUCT`, see [`Self::weights`].
    pub weight: u64,
    pub data_src: u64,
    pub transaction: u64,
    pub regs_intr: Registers,
    pub phys_addr: u64,
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    pub aux: Vec<u8>,
}

/// `struct perf_branch_entry`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    pub flags: u64,
}

impl Branch {
    pub fn is_mispredicted(&self) -> bool {
        self.flags & 1 != 0
    }

    pub fn is_predicted(&self) -> bool {
        self.flags & 2 != 0
    }

    /// A `PERF_BR_*`.
    pub fn branch_type(&self) -> u32 {
        (self.flags >> 20) as u32 & 0xf
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// `PERF_SAMPLE_REGS_ABI_*`; 0 if there are none.
    pub abi: u64,
    /// One for each bit of the mask, from the lowest.
    pub values: Vec<u64>,
}

impl Sample {
    /// Whether the IP is marked as that of the sampled instruction.
    pub fn is_exact(&self) -> bool {
        u32::from(self.misc) & sys::PERF_RECORD_MISC_EXACT_IP != 0
    }

    /// `PERF_RECORD_MISC_USER`, `PERF_RECORD_MISC_KERNEL` and so on.
    pub fn cpu_mode(&self) -> u32 {
        u32::from(self.misc) & sys::PERF_RECORD_MISC_CPUMODE_MASK
    }

    /// The three parts of `WEIGHT_STRUCT`.
    pub fn weights(&self) -> (u32, u16, u16) {
        let all = self.weight;
        (all as u32, (all >> 32) as u16, (all >> 48) as u16)
    }

    /// Parses the bytes that follow the record header. `misc` is that of the header.
    pub fn parse(attr: &Attr, misc: u16, bytes: &[u8]) -> io::Result<Self> {
        let mut reader = SampleReader { attr, bytes };
        let (identifier, ip, task) = (
            reader.read_field(IDENTIFIER)?,
            reader.read_field(IP)?,
            reader.read_field(TID)?,
        );
        let branch_index;
        // The order here is that of the record.
        let sample = Self {
            misc,
            identifier,
            ip,
            pid: task as u32,
            tid: (task >> 32) as u32,
            time: reader.read_field(TIME)?,
            addr: reader.read_field(ADDR)?,
            id: reader.read_field(ID)?,
            stream_id: reader.read_field(STREAM_ID)?,
            cpu: reader.read_field(CPU)? as u32,
            period: reader.read_field(PERIOD)?,
            read: reader.read_if_requested(READ, SampleReader::read_counts)?,
            callchain: reader
                .read_field(CALLCHAIN)
                .and_then(|n| reader.read_values(n))?,
            raw: reader.read_if_requested(RAW, SampleReader::read_raw)?,
            branches: {
                let branches;
                (branch_index, branches) =
                    reader.read_if_requested(BRANCH_STACK, SampleReader::read_branches)?;
                branches
            },
            branch_index,
            regs_user: reader.read_registers(REGS_USER, attr.sample_regs_user)?,
            stack_user: reader.read_stack()?,
            weight: reader.read_field(WEIGHT | WEIGHT_STRUCT)?,
            data_src: reader.read_field(DATA_SRC)?,
            transaction: reader.read_field(TRANSACTION)?,
            regs_intr: reader.read_registers(REGS_INTR, attr.sample_regs_intr)?,
            phys_addr: reader.read_field(PHYS_ADDR)?,
            cgroup: reader.read_field(CGROUP)?,
            data_page_size: reader.read_field(DATA_PAGE_SIZE)?,
            code_page_size: reader.read_field(CODE_PAGE_SIZE)?,
            aux: reader.read_field(AUX).and_then(|n| reader.read_bytes(n))?,
        };
        match reader.bytes.len() {
            0 => Ok(sample),
            extra => Err(io::Error::other(format!(
                "a sample of type {:#x} has {extra} trailing bytes",
                attr.sample_type
            ))),
        }
    }
}

/// The unread part of a sample.
struct SampleReader<'a> {
    attr: &'a Attr,
    bytes: &'a [u8],
}

impl SampleReader<'_> {
    fn read_if_requested<T: Default>(
        &mut self,
        bits: u64,
        read: fn(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        match self.attr.sample_type & bits {
            0 => Ok(T::default()),
            _ => read(self),
        }
    }

    fn read_field(&mut self, bits: u64) -> io::Result<u64> {
        self.read_if_requested(bits, Self::read_value)
    }

    fn read_value(&mut self) -> io::Result<u64> {
        self.bytes.read_u64::<NativeEndian>()
    }

    fn read_values(&mut self, count: u64) -> io::Result<Vec<u64>> {
        (0..count).map(|_| self.read_value()).collect()
    }

    fn read_bytes(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let split = self.bytes.split_at_checked(length as usize);
        let (taken, rest) = split.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.bytes = rest;
        Ok(taken.to_vec())
    }

    fn read_counts(&mut self) -> io::Result<Vec<u64>> {
        let count_flags = |bits: u32| u64::from((self.attr.read_format as u32 & bits).count_ones());
        let times =
            count_flags(sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING);
        let values_per_event = 1 + count_flags(sys::PERF_FORMAT_ID | sys::PERF_FORMAT_LOST);
        if count_flags(sys::PERF_FORMAT_GROUP) == 0 {
            return self.read_values(times + values_per_event);
        }
        let members = self.read_value()?;
        let rest = self.read_values(
            members
                .saturating_mul(values_per_event)
                .saturating_add(times),
        )?;
        Ok([vec![members], rest].concat())
    }

    fn read_raw(&mut self) -> io::Result<Vec<u8>> {
        let length = self.bytes.read_u32::<NativeEndian>()?;
        self.read_bytes(length.into())
    }

    fn read_branches(&mut self) -> io::Result<(u64, Vec<Branch>)> {
        let count = self.read_value()?;
        let indexed = self.attr.branch_sample_type as u32 & sys::PERF_SAMPLE_BRANCH_HW_INDEX != 0;
        let index = if indexed { self.read_value()? } else { 0 };
        let words = self.read_values(count.saturating_mul(3))?;
        let entries = words.chunks(3).map(|entry| Branch {
            from: entry[0],
            to: entry[1],
            flags: entry[2],
        });
        Ok((index, entries.collect()))
    }

    fn read_registers(&mut self, bits: u64, mask: u64) -> io::Result<Registers> {
        let abi = self.read_field(bits)?;
        let count = if abi == 0 { 0 } else { mask.count_ones() };
        let values = self.read_values(count.into())?;
        Ok(Registers { abi, values })
    }

    fn read_stack(&mut self) -> io::Result<Vec<u8>> {
        let length = self.read_field(STACK_USER)?;
        let mut dump = self.read_bytes(length)?;
        if length != 0 {
            dump.truncate(self.read_value()? as usize);
        }
        Ok(dump)
    }
}
