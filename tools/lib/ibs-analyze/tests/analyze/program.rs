// SPDX-License-Identifier: GPL-2.0

//! Builds and runs fixtures/program.cpp, to give a synthetic recording real addresses.

use crate::writer::*;
use ibs_analyze::Report;
use object::Object;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{ffi::OsString, fs, process::Command, sync::LazyLock};

pub const SOURCE: &str = include_str!("fixtures/program.cpp");

static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ibs-analyze-program");
    let options = [
        "-O2",
        "-g",
        "-w",
        "-fcf-protection=none",
        "-fno-ipa-icf",
        "-Wl,--build-id",
    ];
    let source = "tests/analyze/fixtures/program.cpp";
    run_command(
        Command::new("g++")
            .args(options)
            .arg(source)
            .arg("-o")
            .arg(&path),
    );
    path
});

pub fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn parse_hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

pub struct Program {
    pub directory: PathBuf,
    pub path: PathBuf,
    /// Has the program's mappings.
    pub writer: Writer,
    /// The address and the time that the program printed for each name.
    pub values: HashMap<String, (u64, u64)>,
}

impl Program {
    /// Runs a copy named `name` in `directory`, with the words of `prefix` before it.
    pub fn run(directory: PathBuf, name: &str, prefix: &[OsString]) -> Self {
        let path = directory.join(name);
        // A copy made by this process could still be open in another test's child at the exec.
        run_command(Command::new("cp").arg(&*EXECUTABLE).arg(&path));
        let command = [prefix, &[path.clone().into()]].concat();
        let output = run_command(Command::new(&command[0]).args(&command[1..]));
        let (lines, maps) = output.split_once("maps\n").unwrap();
        let values: HashMap<_, _> = (lines.lines().map(|line| Vec::from_iter(line.split(' '))))
            .map(|words| {
                (
                    words[0].to_owned(),
                    (parse_hex(words[1]), parse_hex(words[2])),
                )
            })
            .collect();

        let mut writer = Writer::new(MEMORY_FIELDS);
        writer.command = command
            .iter()
            .map(|word| word.to_str().unwrap().into())
            .collect();
        let contents = fs::read(&path).unwrap();
        let build_id = object::File::parse(&*contents)
            .unwrap()
            .build_id()
            .unwrap()
            .unwrap();
        for line in maps.lines() {
            let words = Vec::from_iter(line.splitn(6, ' '));
            let (start, end) = words[0].split_once('-').unwrap();
            let range = [start, end, words[2]].map(parse_hex);
            let file = words[5].trim_start();
            let id = if Path::new(file) == path {
                build_id
            } else {
                &[]
            };
            writer.add_mapping_with_build_id(values["pid"].0 as u32, range, words[1], file, id);
        }
        Self {
            directory,
            path,
            writer,
            values,
        }
    }

    /// Adds `count` loads by `function` from `offset` in `data`, at the time that it was printed.
    pub fn add_loads(&mut self, count: usize, function: &str, data: &str, offset: u64) {
        let (address, time) = self.values[data];
        let (ip, pid) = (self.values[function].0, self.values["pid"].0 as u32);
        self.writer.time = time;
        let load = create_access(DRAM, address + offset, 300);
        self.writer.add_samples(count, Sample { ip, pid, ..load });
    }

    pub fn analyze(&self) -> Report {
        analyze_bytes(&self.directory, &self.writer.encode()).unwrap()
    }
}
