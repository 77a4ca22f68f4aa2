// SPDX-License-Identifier: GPL-2.0

//! An open event.

use crate::{attr::Attr, ring::Ring};
use byteorder::{NativeEndian, ReadBytesExt};
use perf_event_open_sys::{bindings as sys, ioctls, perf_event_open};
use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};

/// What an event monitors. Task 0 is the calling thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Task(u32),
    Cpu(usize),
    TaskOnCpu(u32, usize),
}

impl Target {
    /// The calling thread, on any CPU.
    pub const SELF: Self = Self::Task(0);
}

/// An open event. Its errors are the kernel's, so `raw_os_error` gives the errno.
pub struct Event {
    file: File,
    attr: Attr,
}

fn check_result(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(result)
}

impl Event {
    pub fn open(attr: Attr, target: Target) -> io::Result<Self> {
        Self::open_in_group(attr, target, None)
    }

    pub fn open_in_group(
        mut attr: Attr,
        target: Target,
        leader: Option<&Event>,
    ) -> io::Result<Self> {
        attr.size = size_of::<Attr>() as u32;
        let (task, cpu) = match target {
            Target::Task(task) => (task as c_int, -1),
            Target::Cpu(cpu) => (-1, cpu as c_int),
            Target::TaskOnCpu(task, cpu) => (task as c_int, cpu as c_int),
        };
        let leader = leader.map_or(-1, Self::fd);
        let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attr.size` is the size of `attr`.
        let fd = check_result(unsafe { perf_event_open(&mut attr, task, cpu, leader, flags) })?;
        // SAFETY: The descriptor is new, so nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        Ok(Self { file, attr })
    }

    pub fn attr(&self) -> &Attr {
        &self.attr
    }

    /// Maps a ring buffer with `page_count` data pages, which must be a power of two.
    pub fn map(&self, page_count: usize) -> io::Result<Ring> {
        Ring::map(&self.file, self.attr, page_count)
    }

    /// Reads the count. `read_format` must not have `PERF_FORMAT_GROUP`.
    pub fn read_count(&self) -> io::Result<u64> {
        let words = self.read()?;
        let first = words.first().copied();
        first.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    /// Reads all the values that `read_format` selects.
    pub fn read(&self) -> io::Result<Vec<u64>> {
        let mut bytes = [0; 1024];
        let length = (&self.file).read(&mut bytes)?;
        let mut words = vec![0; length / 8];
        (&bytes[..]).read_u64_into::<NativeEndian>(&mut words)?;
        Ok(words)
    }

    pub fn enable(&self) -> io::Result<()> {
        self.ioctl(ioctls::ENABLE, 0)
    }

    pub fn disable(&self) -> io::Result<()> {
        self.ioctl(ioctls::DISABLE, 0)
    }

    pub fn reset(&self) -> io::Result<()> {
        self.ioctl(ioctls::RESET, 0)
    }

    /// Enables the event for `sample_count` more samples.
    pub fn refresh(&self, sample_count: i32) -> io::Result<()> {
        self.ioctl(ioctls::REFRESH, sample_count)
    }

    pub fn pause_output(&self, paused: bool) -> io::Result<()> {
        self.ioctl(ioctls::PAUSE_OUTPUT, paused.into())
    }

    /// Sends this event's records to the ring of `other`.
    pub fn set_output(&self, other: &Event) -> io::Result<()> {
        self.ioctl(ioctls::SET_OUTPUT, other.fd())
    }

    /// Attaches a BPF program of type `BPF_PROG_TYPE_PERF_EVENT`.
    pub fn set_bpf(&self, program: BorrowedFd<'_>) -> io::Result<()> {
        self.ioctl(ioctls::SET_BPF, program.as_raw_fd() as u32)
    }

    /// Changes the period, or the rate of a frequency event.
    pub fn set_period(&self, period: u64) -> io::Result<()> {
        // The binding takes an integer, but the kernel expects a pointer to it.
        self.ioctl(
            ioctls::PERIOD,
            (&raw const period).expose_provenance() as u64,
        )
    }

    fn ioctl<T>(&self, request: unsafe fn(c_int, T) -> c_int, argument: T) -> io::Result<()> {
        // SAFETY: The descriptor is a perf event, and no request above writes to our memory.
        check_result(unsafe { request(self.fd(), argument) }).map(drop)
    }

    fn fd(&self) -> c_int {
        self.file.as_raw_fd()
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
