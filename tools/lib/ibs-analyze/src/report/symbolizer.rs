// SPDX-License-Identifier: GPL-2.0

//! Names instructions.

use super::{schema::Frame, text::sanitize_text};
use crate::input::Metadata;
use crate::profile::{Instruction, Profile};
use crate::symbols::{read_kernel_symbols, DebugInfo, Elf, SymbolTable};
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

const KERNEL: &str = "[kernel]";
const UNKNOWN_CODE: &str = "[JIT or unmapped code]";

/// A function, or all the code of a binary that no symbol covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FunctionId {
    pub binary: Binary,
    pub symbol: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binary {
    File(u32),
    Kernel,
    Unknown,
}

pub struct Symbolizer<'a> {
    profile: &'a Profile,
    metadata: &'a Metadata,
    kernel_symbols: OnceCell<Result<SymbolTable>>,
    debug_info: RefCell<FxHashMap<u32, Option<DebugInfo>>>,
}

impl<'a> Symbolizer<'a> {
    pub fn new(profile: &'a Profile, metadata: &'a Metadata) -> Self {
        Self {
            profile,
            metadata,
            kernel_symbols: OnceCell::new(),
            debug_info: RefCell::default(),
        }
    }

    fn load_elf(&self, file: u32) -> Option<&Elf> {
        self.profile.files.load_elf(file).ok()
    }

    /// Returns the function symbols of `binary`, or the reason why there are none.
    pub fn load_symbols(&self, binary: Binary) -> Result<&SymbolTable, String> {
        let read_kernel = || {
            let kernel =
                (self.profile.kernel.as_ref()).context("perf did not record its address")?;
            read_kernel_symbols(
                self.metadata.kernel_release.as_deref(),
                kernel.build_id.as_deref(),
                (&kernel.anchor_name, kernel.anchor_address),
            )
        };
        let symbols = match binary {
            Binary::File(file) => self.profile.files.load_elf(file).map(|elf| &elf.functions),
            Binary::Kernel => self.kernel_symbols.get_or_init(read_kernel).as_ref(),
            Binary::Unknown => return Err("it is in no recorded file mapping".into()),
        };
        symbols.map_err(ToString::to_string)
    }

    /// Returns the binary of `instruction`, and its address as the symbols give it.
    fn translate(&self, instruction: Instruction) -> (Binary, Option<u64>) {
        match instruction {
            Instruction::File { file, offset } => {
                let translate = |elf: &Elf| elf.translate_offset(offset..offset.saturating_add(1));
                (Binary::File(file), self.load_elf(file).and_then(translate))
            }
            Instruction::Kernel { address } => (Binary::Kernel, Some(address)),
            Instruction::Unknown => (Binary::Unknown, None),
        }
    }

    pub fn find_function(&self, instruction: Instruction) -> FunctionId {
        let (binary, address) = self.translate(instruction);
        let symbol =
            address.and_then(|address| self.load_symbols(binary).ok()?.find_index(address));
        FunctionId { binary, symbol }
    }

    pub fn format_binary(&self, binary: Binary) -> String {
        match binary {
            Binary::File(file) => sanitize_text(&self.profile.files.base_name(file)),
            Binary::Kernel => KERNEL.into(),
            Binary::Unknown => UNKNOWN_CODE.into(),
        }
    }

    pub fn format_function(&self, FunctionId { binary, symbol }: FunctionId) -> String {
        match symbol.and_then(|index| Some(self.load_symbols(binary).ok()?.get(index))) {
            Some(symbol) => sanitize_text(&symbol.demangle()),
            None => "[no symbol]".into(),
        }
    }

    /// Returns at least one frame, innermost first.
    pub fn find_frames(&self, instruction: Instruction) -> Vec<Frame> {
        let (binary, address) = self.translate(instruction);
        let function = self.format_function(self.find_function(instruction));
        let binary_name = self.format_binary(binary);
        let location = match (instruction, address) {
            (_, Some(address))
            | (
                Instruction::File {
                    offset: address, ..
                },
                _,
            ) => {
                format!("{binary_name}+{address:#x}")
            }
            _ => binary_name,
        };
        let fallback = Frame {
            function,
            location,
            file: None,
            line: None,
        };
        let (Binary::File(file), Some(address)) = (binary, address) else {
            return vec![fallback];
        };

        let mut cache = self.debug_info.borrow_mut();
        let debug_info =
            (cache.entry(file)).or_insert_with(|| DebugInfo::load(self.load_elf(file)?));
        let source_frames = debug_info.iter().flat_map(|info| info.find_frames(address));
        let mut frames: Vec<_> = source_frames
            .map(|frame| {
                let path = frame.file.as_deref().map(sanitize_text);
                let base_name = path.as_deref().and_then(|path| path.rsplit('/').next());
                Frame {
                    function: sanitize_text(frame.function.as_ref().unwrap_or(&fallback.function)),
                    location: match base_name.zip(frame.line) {
                        Some((base_name, line)) => format!("{base_name}:{line}"),
                        None => fallback.location.clone(),
                    },
                    file: path,
                    line: frame.line,
                }
            })
            .collect();
        if frames.is_empty() {
            frames.push(fallback);
        }
        frames
    }
}

/// Whether `frame` is in an allocator or a language's standard library, not in its user.
fn is_library_frame(frame: &Frame) -> bool {
    const PREFIXES: [&str; 9] = [
        "std::",
        "core::",
        "alloc::",
        "hashbrown::",
        "__rust",
        "__rdl_",
        "__gnu_cxx::",
        "operator new",
        "strdup",
    ];
    const SUFFIXES: [&str; 3] = ["malloc", "calloc", "realloc"];
    const DIRECTORIES: [&str; 3] = ["/rustc", "/include/c++/", "/rustlib/"];
    let name = frame.function.trim_start_matches('<').to_ascii_lowercase();
    let path = frame.file.as_deref().unwrap_or_default();
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || DIRECTORIES.iter().any(|directory| path.contains(directory))
}

/// Returns `function (location)` for the innermost of `frames` that is the program's own code.
pub fn describe_frames(frames: &[Frame]) -> String {
    let own_frame = frames.iter().find(|frame| !is_library_frame(frame));
    let describe = |frame: &Frame| format!("{} ({})", frame.function, frame.location);
    own_frame
        .or(frames.last())
        .map(describe)
        .unwrap_or_default()
}
