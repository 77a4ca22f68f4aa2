// SPDX-License-Identifier: GPL-2.0

use super::*;
use crate::trace::{Trace, Tracer};
use std::io::{Read, Seek};

const NMI_ENTRY: u64 = 0xffff_ffff_8100_0000;

#[test]
fn an_nmi_is_traced_to_its_own_iret() {
    let mut file = create_temporary_file();
    let trace = Trace::new(file.try_clone().unwrap(), 1);
    let mut tracer = Tracer::new(&trace, 0);
    tracer.handle_cpuid(0x1b50_0000, NMI_ENTRY as u32).unwrap();
    tracer.handle_cpuid(0x1b50_0001, 1).unwrap();
    let iret = create_block(NMI_ENTRY + 8, 1, Kind::Branch(Branch::Iret));
    for handler in [NMI_ENTRY + 0x100, NMI_ENTRY, NMI_ENTRY] {
        tracer.record_interrupt(CODE, handler, 0x81);
        tracer
            .record_block(create_block(NMI_ENTRY, 2, Kind::Plain), 0x900)
            .unwrap();
        // A page fault.
        tracer.record_interrupt(CODE, NMI_ENTRY + 0x200, 0);
        tracer.record_block(iret, 0x800).unwrap();
        tracer.record_msr(0xc001_1033, false);
        tracer.record_block(iret, 0x900).unwrap();
    }
    assert_eq!(tracer.handle_cpuid(0x1b50_0002, 0).unwrap(), Some(0));

    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    let expected = "window 1\nnmi 0 81\nb ffffffff81000000 2 900\nb ffffffff81000008 1 800\n\
                    rdmsr c0011033\nb ffffffff81000008 1 900\niret\n";
    assert_eq!(text.strip_prefix("window 1\n"), Some(expected));
}

fn create_temporary_file() -> std::fs::File {
    let path = std::env::temp_dir().join(format!("ibs-model-{}", std::process::id()));
    let file = std::fs::File::create_new(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    file
}
