// SPDX-License-Identifier: GPL-2.0

//! A vCPU's registers and memory.

use super::{fatal::exit_with_error, sys};
use crate::{bits::bit, cpu::Machine, memory::Page};
use std::{ffi::CStr, slice};

/// The general registers come first, in the order of their numbers in instructions.
const REGISTER_NAMES: [&str; 21] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "cs", "cr0", "cr3", "cr4",
];

#[derive(Clone, Copy)]
pub struct Register(pub u8);

impl Register {
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RBX: Self = Self(3);
    pub const RSP: Self = Self(4);
    pub const RIP: Self = Self(16);
    pub const CS: Self = Self(17);
    pub const CR0: Self = Self(18);
    pub const CR3: Self = Self(19);
    pub const CR4: Self = Self(20);
}

/// # Invariants
///
/// A `Guest` is used only in callbacks of the vCPU that created it. `registers` are that vCPU's
/// handles, and `buffer` is a live array that nothing else refers to.
pub struct Guest {
    apic_id: u64,
    registers: [*mut sys::qemu_plugin_register; REGISTER_NAMES.len()],
    buffer: *mut sys::GByteArray,
}

impl Guest {
    /// # Safety
    ///
    /// The caller is a callback of vCPU `index`, and keeps the result for that vCPU's callbacks.
    pub unsafe fn new(index: usize) -> Self {
        // SAFETY: In a vCPU's callback, QEMU returns an array of descriptors with C strings in
        // them.
        let available: Vec<_> = unsafe {
            let array = &*sys::qemu_plugin_get_registers();
            let descriptors: &[sys::qemu_plugin_reg_descriptor] =
                slice::from_raw_parts(array.data.cast(), array.len as usize);
            let name_and_handle =
                |d: &sys::qemu_plugin_reg_descriptor| (CStr::from_ptr(d.name), d.handle);
            descriptors.iter().map(name_and_handle).collect()
        };
        let find_handle = |name: &str| match available
            .iter()
            .find(|(n, _)| n.to_bytes() == name.as_bytes())
        {
            Some(&(_, handle)) => handle,
            None => exit_with_error(format!(
                "QEMU has no register {name}; the guest must be x86-64"
            )),
        };
        Self {
            apic_id: index as u64,
            registers: REGISTER_NAMES.map(find_handle),
            // SAFETY: The function has no preconditions.
            buffer: unsafe { sys::g_byte_array_new() },
        }
    }

    fn set_buffer(&mut self, bytes: &[u8]) -> *mut sys::GByteArray {
        // SAFETY: `self` owns the buffer, which is resized to `bytes.len()` before the copy.
        unsafe {
            sys::g_byte_array_set_size(self.buffer, bytes.len() as u32);
            if !bytes.is_empty() {
                (*self.buffer).data.copy_from(bytes.as_ptr(), bytes.len());
            }
        }
        self.buffer
    }

    /// The 32-bit or 64-bit value that QEMU stored in the buffer.
    fn buffer_value(&self) -> u64 {
        // SAFETY: `self` owns the buffer, which holds `len` bytes.
        unsafe {
            match *self.buffer {
                sys::GByteArray { data, len: 8 } => data.cast::<u64>().read_unaligned(),
                sys::GByteArray { data, len: 4 } => data.cast::<u32>().read_unaligned().into(),
                _ => exit_with_error("QEMU refused access to a register"),
            }
        }
    }

    pub fn read(&mut self, register: Register) -> u64 {
        let handle = self.registers[usize::from(register.0)];
        // SAFETY: By the invariants, the handle and the buffer are valid here.
        unsafe { sys::qemu_plugin_read_register(handle, self.set_buffer(&[])) };
        self.buffer_value()
    }

    pub fn write(&mut self, register: Register, value: u64) {
        let handle = self.registers[usize::from(register.0)];
        // SAFETY: As in `read`, and no register in `REGISTER_NAMES` is wider than `value`.
        if !unsafe {
            sys::qemu_plugin_write_register(handle, self.set_buffer(&value.to_le_bytes()))
        } {
            exit_with_error("QEMU refused to write a register");
        }
    }

    pub fn is_privileged(&mut self) -> bool {
        self.read(Register::CS) & 3 == 0
    }

    fn read_physical(&mut self, address: u64) -> Option<u64> {
        // SAFETY: By the invariants, this is a vCPU's callback and the buffer is valid.
        let result = unsafe { sys::qemu_plugin_read_memory_hwaddr(address, self.buffer, 8) };
        (result == sys::QEMU_PLUGIN_HWADDR_OPERATION_OK).then(|| self.buffer_value())
    }
}

impl Machine for Guest {
    fn rip(&mut self) -> u64 {
        self.read(Register::RIP)
    }

    #[inline(never)]
    fn walk_page_table(&mut self, address: u64) -> Option<Page> {
        let levels = 4 + bit(12).get(self.read(Register::CR4)) as u32;
        let root = self.read(Register::CR3);
        Page::walk(root, levels, address, |entry| self.read_physical(entry))
    }

    /// Delivers the NMI as a message-signalled interrupt to this CPU's APIC.
    fn raise_nmi(&mut self) {
        const NMI: u32 = 4 << 8;
        let address = 0xfee0_0000 | (self.apic_id << 12);
        let message = self.set_buffer(&NMI.to_le_bytes());
        // SAFETY: By the invariants, this is a vCPU's callback and the buffer is valid.
        let result = unsafe { sys::qemu_plugin_write_memory_hwaddr(address, message) };
        if result != sys::QEMU_PLUGIN_HWADDR_OPERATION_OK {
            exit_with_error("cannot write the NMI message to the APIC");
        }
    }
}
