// SPDX-License-Identifier: GPL-2.0

//! Maps code addresses to source lines and inlined functions.

use super::elf::Elf;
use addr2line::Loader;

pub struct SourceFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

pub struct DebugInfo(Loader);

impl DebugInfo {
    pub fn load(elf: &Elf) -> Option<Self> {
        let supplement = elf.supplement_path.as_ref();
        (Loader::new_with_sup(elf.debug_path.as_ref()?, supplement).ok()).map(Self)
    }

    /// Returns the frames at `address`, innermost first.
    pub fn find_frames(&self, address: u64) -> Vec<SourceFrame> {
        let mut frames = Vec::new();
        let Ok(mut iterator) = self.0.find_frames(address) else {
            return frames;
        };
        while let Ok(Some(frame)) = iterator.next() {
            let name = frame
                .function
                .as_ref()
                .and_then(|name| name.demangle().ok());
            frames.push(SourceFrame {
                function: name.map(Into::into),
                file: (frame.location.as_ref()).and_then(|location| location.file.map(Into::into)),
                line: frame.location.and_then(|location| location.line),
            });
        }
        frames
    }
}
