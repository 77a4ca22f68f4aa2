// SPDX-License-Identifier: GPL-2.0

//! Locates the ELF files of a recorded binary, and reads their segments and symbols.

use super::table::{Symbol, SymbolTable};
use anyhow::{anyhow, ensure, Result};
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SegmentFlags, SymbolKind};
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, fs::File, ops::Range, os::unix::ffi::OsStrExt};

/// The identity of a mapped file, as perf recorded it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileId {
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
    pub inode: u64,
}

#[derive(Default)]
pub struct Elf {
    /// The file range and the virtual address of each executable segment.
    code_segments: Vec<(Range<u64>, u64)>,
    /// The virtual addresses of all segments, including .bss.
    pub address_range: Range<u64>,
    pub functions: SymbolTable,
    pub variables: SymbolTable,
    /// The file that has the DWARF sections.
    pub debug_path: Option<PathBuf>,
    /// The file to which dwz moved the DWARF entries that several binaries share.
    pub supplement_path: Option<PathBuf>,
}

/// Returns the directory in which perf caches the files with `build_id`.
pub(super) fn get_cache_directory(build_id: &[u8]) -> PathBuf {
    let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
    home.join(".debug").join(format_build_id_path(build_id))
}

fn format_build_id_path(build_id: &[u8]) -> String {
    let (first, rest) = build_id.split_at(build_id.len().min(1));
    format!(".build-id/{}/{}", hex::encode(first), hex::encode(rest))
}

/// Calls `read` on the ELF file at `path`, which must have `build_id` if that is known.
fn read_file<T>(
    path: &Path,
    build_id: Option<&[u8]>,
    read: impl FnOnce(&object::File<'_>) -> T,
) -> Result<T> {
    // Opening a device or a FIFO could block or have side effects.
    ensure!(path.is_file(), "the file is not on this machine");
    // SAFETY: The mapping is read-only and ends with this function. Binaries are replaced, not
    // modified in place, while they are in use.
    let data = unsafe { Mmap::map(&File::open(path)?) }?;
    let file = object::File::parse(&*data).map_err(|_| anyhow!("it is not an ELF file"))?;
    // perf stores at most 20 bytes, and older versions pad shorter IDs with zeros.
    let pad = |id: &[u8]| -> Vec<u8> { id.iter().chain(&[0; 20]).take(20).copied().collect() };
    ensure!(
        build_id.is_none() || build_id.map(pad) == file.build_id()?.map(pad),
        "the file has changed since the recording (its build ID differs)"
    );
    Ok(read(&file))
}

/// Returns the paths at which distributions, perf and debuginfod keep separate debug files.
fn list_debug_paths(path: &Path, file: &object::File<'_>) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Ok(Some(build_id)) = file.build_id() {
        let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
        let id = hex::encode(build_id);
        paths.extend([
            format!("/usr/lib/debug/{}.debug", format_build_id_path(build_id)).into(),
            get_cache_directory(build_id).join("debug"),
            home.join(format!(".cache/debuginfod_client/{id}/debuginfo")),
        ]);
        if let Ok(Some((name, _))) = file.gnu_debuglink() {
            paths.push(path.with_file_name(OsStr::from_bytes(name)));
        }
    }
    paths
}

fn collect_symbols(file: &object::File<'_>, kind: SymbolKind) -> Vec<Symbol> {
    (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == kind && !symbol.is_undefined() && symbol.size() > 0)
        .map(|symbol| Symbol {
            address: symbol.address(),
            size: symbol.size(),
            name: String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into(),
        })
        .collect()
}

impl Elf {
    /// Reads the file at the recorded path or, failing that, its copy in perf's build ID cache.
    pub fn load(id: &FileId) -> Result<Self> {
        let build_id = id.build_id.as_deref();
        let load = |path: &Path| read_file(path, build_id, |file| Self::parse(path, file));
        load(&id.path).or_else(|error| {
            let cached = build_id.map(|id| get_cache_directory(id).join("elf"));
            cached.and_then(|path| load(&path).ok()).ok_or(error)
        })
    }

    fn parse(path: &Path, file: &object::File<'_>) -> Self {
        let mut elf = Self::default();
        for segment in file.segments() {
            let (offset, size) = segment.file_range();
            if matches!(segment.flags(), SegmentFlags::Elf { p_flags } if p_flags & object::elf::PF_X != 0)
            {
                let file_range = offset..offset.saturating_add(size);
                elf.code_segments.push((file_range, segment.address()));
            }
            if elf.address_range.is_empty() {
                elf.address_range.start = segment.address();
            }
            elf.address_range.end = segment.address().saturating_add(segment.size());
        }

        let mut read_symbols = |path: &Path, file: &object::File<'_>| {
            elf.functions = SymbolTable::new(collect_symbols(file, SymbolKind::Text));
            elf.variables = SymbolTable::new(collect_symbols(file, SymbolKind::Data));
            elf.debug_path = file.has_debug_symbols().then(|| path.into());
            let link = file.gnu_debugaltlink().ok().flatten();
            let supplement = link.map(|(name, _)| path.with_file_name(OsStr::from_bytes(name)));
            elf.supplement_path = supplement.filter(|path| path.is_file());
        };
        let build_id = file.build_id().ok().flatten();
        let has_debug_file = !file.has_debug_symbols()
            && list_debug_paths(path, file)
                .iter()
                .any(|path| read_file(path, build_id, |file| read_symbols(path, file)).is_ok());
        if !has_debug_file {
            read_symbols(path, file);
        }
        elf
    }

    /// Returns the virtual address of `file_range.start`, given that the range overlaps code.
    pub fn translate_offset(&self, file_range: Range<u64>) -> Option<u64> {
        let (segment, address) = (self.code_segments.iter()).find(|(segment, _)| {
            segment.start < file_range.end && file_range.start < segment.end
        })?;
        Some(address.wrapping_add(file_range.start.wrapping_sub(segment.start)))
    }
}
