// SPDX-License-Identifier: GPL-2.0

//! Determines which data object contains an address.

use super::cost::{Cost, Tally};
use super::files::Files;
use super::process::{AddressSpace, Mapping, MappingKind};
use crate::input::Op;
use rustc_hash::FxHashMap;

const KERNEL_START: u64 = 1 << 63;
/// The offsets in an object up to this size are exact. A larger one is divided into ranges.
const MAX_EXACT_SIZE: u64 = 4096;
const MAX_RANGE_COUNT: u64 = 16;
/// The stack pointer is that of the NMI, a few instructions after the access.
const STACK_SKID: u64 = 4096;
/// The default size of a thread's stack.
const STACK_SIZE: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Allocation {
        site: u32,
    },
    Global {
        file: u32,
        symbol: usize,
    },
    /// The contents of a file, including the parts of a binary that no symbol covers.
    File {
        file: u32,
    },
    Anonymous {
        pid: u32,
        start: u64,
        end: u64,
    },
    Heap,
    Stack,
    Kernel,
    Unmapped,
}

/// A position in an object whose bounds are known.
#[derive(Clone, Copy)]
pub struct Position {
    pub offset: u64,
    pub object_size: u64,
}

#[derive(Default)]
pub struct ObjectCost {
    pub cost: Cost,
    /// Loads by start offset and length of the range.
    pub offsets: FxHashMap<(u64, u64), Tally>,
}

impl ObjectCost {
    pub fn add_op(&mut self, op: &Op, position: Option<Position>) {
        self.cost.add_op(op);
        let latency = op.access.map_or(0, |access| access.latency);
        if let Some(position) = position.filter(|_| latency > 0) {
            let length = match position.object_size {
                ..=MAX_EXACT_SIZE => 1,
                size => size.div_ceil(MAX_RANGE_COUNT).next_power_of_two(),
            };
            let range = (position.offset / length * length, length);
            (self.offsets.entry(range).or_default()).add_sample(op.period, latency);
        }
    }
}

pub fn is_kernel_address(address: u64) -> bool {
    address >= KERNEL_START
}

/// `mapping` is the one that contains `address`.
pub fn find_object(
    files: &Files,
    space: &AddressSpace,
    mapping: Option<Mapping>,
    op: &Op,
    address: u64,
) -> (Object, Option<Position>) {
    if is_kernel_address(address) {
        return (Object::Kernel, None);
    }
    if let Some((allocation, offset)) = space.find_allocation(address) {
        let (site, object_size) = (allocation.site, allocation.size);
        let position = Position {
            offset,
            object_size,
        };
        return (Object::Allocation { site }, Some(position));
    }
    if mapping.is_some_and(|mapping| mapping.kind == MappingKind::Stack) {
        return (Object::Stack, None);
    }
    if let Some(global) = find_global(files, space, address) {
        return global;
    }
    let Some(mapping @ Mapping { start, end, .. }) = mapping else {
        return (Object::Unmapped, None);
    };
    // The stacks of other threads than the first are anonymous mappings.
    let is_thread_stack = op.stack_pointer.is_some_and(|pointer| {
        (start..end).contains(&pointer) && (address + STACK_SKID).wrapping_sub(pointer) < STACK_SIZE
    });
    let object = match mapping.kind {
        MappingKind::File => Object::File { file: mapping.file },
        MappingKind::Heap => Object::Heap,
        MappingKind::Anonymous if !is_thread_stack => {
            let pid = op.pid;
            Object::Anonymous { pid, start, end }
        }
        _ => Object::Stack,
    };
    (object, None)
}

fn find_global(
    files: &Files,
    space: &AddressSpace,
    address: u64,
) -> Option<(Object, Option<Position>)> {
    space.find_adjacent_code(address).find_map(|code| {
        let (file, elf) = (code.file, files.load_elf(code.file).ok()?);
        let code_address = elf.translate_offset(code.file_offset..code.to_file_offset(code.end))?;
        let address = code_address.wrapping_add(address.wrapping_sub(code.start));
        let Some(symbol) = elf.variables.find_index(address) else {
            return (elf.address_range.contains(&address)).then_some((Object::File { file }, None));
        };
        let variable = elf.variables.get(symbol);
        let position = Position {
            offset: address - variable.address,
            object_size: variable.size,
        };
        Some((Object::Global { file, symbol }, Some(position)))
    })
}
