// SPDX-License-Identifier: GPL-2.0

//! A PMU, as sysfs describes it.

use crate::attr::{config_word, Attr, CONFIG_WORDS};
use crate::text_file::read_text;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone, Debug)]
pub struct Pmu {
    /// The value for `Attr::type_`.
    pub pmu_type: u32,
    directory: PathBuf,
}

impl Pmu {
    pub fn from_name(name: &str) -> io::Result<Self> {
        let directory = Path::new("/sys/bus/event_source/devices").join(name);
        let pmu_type = read_text(directory.join("type"))?.parse();
        Ok(Self {
            pmu_type: pmu_type.map_err(io::Error::other)?,
            directory,
        })
    }

    /// The text of a file such as `caps/ldlat`, without its newline.
    pub fn read_file(&self, name: &str) -> io::Result<String> {
        read_text(self.directory.join(name))
    }

    /// The sorted names in `format`, `caps` or `events`; none if there is no such directory.
    pub fn list_files(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.directory.join(directory))
            .into_iter()
            .flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// An attribute with `terms` such as `mem-loads,min_latency=30`, and every other field 0.
    ///
    /// A term that the PMU lacks gives [`io::ErrorKind::NotFound`].
    pub fn build_attr(&self, terms: &str) -> io::Result<Attr> {
        let mut attr = Attr {
            type_: self.pmu_type,
            ..Attr::default()
        };
        self.add_terms(&mut attr, terms)?;
        Ok(attr)
    }

    pub fn add_terms(&self, attr: &mut Attr, terms: &str) -> io::Result<()> {
        for term in terms.split(',').filter(|term| !term.is_empty()) {
            let (name, value) = term.split_once('=').unwrap_or((term, "1"));
            let value: u64 = parse_int::parse(value).map_err(io::Error::other)?;
            match self.parse_format(name) {
                Ok((word, shift)) => *config_word(attr, word) |= value << shift,
                Err(error) => match self.read_file(&format!("events/{name}")) {
                    Ok(terms) => self.add_terms(attr, &terms)?,
                    Err(_) => return Err(error),
                },
            }
        }
        Ok(())
    }

    /// Returns the index of the config word of `term`, and its lowest bit.
    fn parse_format(&self, term: &str) -> io::Result<(usize, u32)> {
        let format = self.read_file(&format!("format/{term}"))?;
        let mut parts = format.split([':', '-', ',']);
        let word = parts.next();
        let word = CONFIG_WORDS.iter().position(|name| Some(*name) == word);
        let shift = parts.next().and_then(|bit| bit.parse().ok());
        word.zip(shift)
            .ok_or_else(|| io::Error::other(format!("cannot parse format/{term}: {format:?}")))
    }
}
