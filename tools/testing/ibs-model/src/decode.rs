// SPDX-License-Identifier: GPL-2.0

//! Classifies x86-64 instructions into the kinds that the model distinguishes.
//!
//! QEMU supplies each instruction's length and memory accesses, so the opcode is enough.

/// The type of a branch instruction.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Branch {
    Conditional,
    Jump,
    IndirectJump,
    Call,
    IndirectCall,
    Return,
    /// SYSCALL and SYSRET.
    Far,
    Iret,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Kind {
    Plain,
    Branch(Branch),
    Locked,
    StreamingStore,
    /// A string instruction with a REP prefix.
    Repeated,
    Prefetch(Operand),
    Invlpg(Operand),
    WriteCr(u8),
    ReadMsr,
    WriteMsr,
    ReadPmc,
    Cpuid,
    Halt,
}

/// A memory operand. Registers are identified by their number in the instruction encoding.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Operand {
    pub base: Option<u8>,
    /// The index register, and the base-2 logarithm of its scale.
    pub index: Option<(u8, u8)>,
    pub displacement: i32,
    pub rip_relative: bool,
}

impl Operand {
    fn decode(rex: u8, bytes: &[u8]) -> Option<Self> {
        let (&modrm, mut rest) = bytes.split_first()?;
        let (mode, mut base) = (modrm >> 6, modrm & 7);
        let mut operand = Self::default();
        if mode == 3 {
            return None;
        } else if base == 4 {
            let sib;
            (sib, rest) = rest.split_first()?;
            let index = (sib >> 3) & 7 | ((rex & 2) << 2);
            operand.index = (index != 4).then_some((index, sib >> 6));
            base = sib & 7;
        } else {
            operand.rip_relative = mode == 0 && base == 5;
        }
        operand.base = (mode != 0 || base != 5).then_some(base | ((rex & 1) << 3));
        operand.displacement = match *rest {
            [byte] => (byte as i8).into(),
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
            _ => 0,
        };
        Some(operand)
    }

    pub fn address(self, next_rip: u64, mut register: impl FnMut(u8) -> u64) -> u64 {
        let base = self.base.map_or(0, &mut register);
        let index = self.index.map_or(0, |(r, shift)| register(r) << shift);
        let rip = next_rip * u64::from(self.rip_relative);
        (base | rip)
            .wrapping_add(index)
            .wrapping_add_signed(self.displacement.into())
    }
}

pub fn classify(mut bytes: &[u8]) -> Kind {
    let (mut repeated, mut rex) = (false, 0);
    while let [prefix, rest @ ..] = bytes {
        match prefix {
            0xf0 => return Kind::Locked,
            0xf2 | 0xf3 => repeated = true,
            0x40..=0x4f => rex = *prefix,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 => {}
            _ => break,
        }
        bytes = rest;
    }
    let extension = |modrm: u8| (modrm >> 3) & 7;
    let with_operand =
        |kind: fn(_) -> _| Operand::decode(rex, &bytes[2..]).map_or(Kind::Plain, kind);
    match *bytes {
        [0x70..=0x7f | 0xe0..=0xe3, ..] | [0x0f, 0x80..=0x8f, ..] => {
            Kind::Branch(Branch::Conditional)
        }
        [0xe9 | 0xeb, ..] => Kind::Branch(Branch::Jump),
        [0xe8, ..] => Kind::Branch(Branch::Call),
        [0xc2 | 0xc3, ..] => Kind::Branch(Branch::Return),
        [0xff, modrm, ..] if extension(modrm) == 2 => Kind::Branch(Branch::IndirectCall),
        [0xff, modrm, ..] if extension(modrm) == 4 => Kind::Branch(Branch::IndirectJump),
        [0x0f, 0x05 | 0x07] => Kind::Branch(Branch::Far),
        [0xcf] => Kind::Branch(Branch::Iret),
        // XCHG with memory locks without a prefix.
        [0x86 | 0x87, ..0xc0, ..] => Kind::Locked,
        [0xa4..=0xa7 | 0xaa..=0xaf] if repeated => Kind::Repeated,
        [0x0f, 0x2b | 0xc3 | 0xe7, ..] | [0xc5, _, 0x2b | 0xe7, ..] => Kind::StreamingStore,
        [0xc4, map, _, 0x2b | 0xe7, ..] if map & 0x1f == 1 => Kind::StreamingStore,
        [0x0f, 0x0d | 0x18, modrm, ..] if extension(modrm) < 4 => with_operand(Kind::Prefetch),
        [0x0f, 0x01, modrm, ..] if extension(modrm) == 7 => with_operand(Kind::Invlpg),
        [0x0f, 0x22, modrm] if rex & 4 == 0 => Kind::WriteCr(extension(modrm)),
        [0x0f, 0x30] => Kind::WriteMsr,
        [0x0f, 0x32] => Kind::ReadMsr,
        [0x0f, 0x33] => Kind::ReadPmc,
        [0x0f, 0xa2] => Kind::Cpuid,
        [0xf4] | [0x0f, 0x01, 0xc9] => Kind::Halt,
        _ => Kind::Plain,
    }
}

/// A classified instruction. `start` and `end` are offsets from the start of its page.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Instruction {
    pub kind: Kind,
    pub start: u16,
    pub end: u16,
    pub ends_block: bool,
}

/// A QEMU translation block. All its instructions start in one page, and only the last can be a
/// branch or have a REP prefix.
#[derive(Debug, Eq, Hash, PartialEq)]
pub struct Block {
    /// The virtual address at translation time. QEMU reuses a block at every mapping of its
    /// physical page, so for user code only the page offset is reliable.
    pub address: u64,
    /// Identifies the physical page. This is the host's page number for it.
    pub page: u64,
    /// The page offset of each instruction, followed by that of the block's end.
    pub offsets: Box<[u16]>,
    pub last_kind: Kind,
    /// Whether the last two instructions are one op.
    pub ends_fused: bool,
}

impl Block {
    pub fn instruction_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The index of the first instruction at or after `offset`.
    pub fn index_of(&self, offset: u16) -> usize {
        self.offsets.partition_point(|&start| start < offset)
    }
}

pub const PAGE_MASK: u64 = 0xfff;

pub fn page_offset(address: u64) -> u16 {
    (address & PAGE_MASK) as u16
}
