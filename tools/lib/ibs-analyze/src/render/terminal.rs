// SPDX-License-Identifier: GPL-2.0

//! The report as text of at most [`WIDTH`] columns.

use crate::input::Level;
use crate::report::{format_percent, schema::*};
use std::fmt::{Display, Formatter, Result};
use textwrap::{core::display_width, Options};

const WIDTH: usize = 100;
const MAX_ROW_COUNT: usize = 8;
const MAX_CACHE_LINE_COUNT: usize = 3;
const MAX_OFFSET_COUNT: usize = 4;
/// Rows below this share are left to the JSON and the HTML page.
const MIN_SHARE: f64 = 0.005;
const BAR_WIDTH: f64 = 56.0;
/// The character of each [`Level`] in the histogram.
const BAR_CHARACTERS: [&str; Level::ALL.len()] = ["1", "2", "3", "p", "D", "R", "o"];

/// Writes a line, and replaces its end with an ellipsis if it is too wide.
fn write_clipped(f: &mut Formatter<'_>, line: &str) -> Result {
    if display_width(line) <= WIDTH {
        return writeln!(f, "{}", line.trim_end());
    }
    let ends = line.char_indices().map(|(index, _)| index);
    let end = ends
        .take_while(|&end| display_width(&line[..end]) <= WIDTH - 3)
        .last();
    writeln!(f, "{}...", &line[..end.unwrap_or(0)])
}

fn write_wrapped(f: &mut Formatter<'_>, prefix: &str, text: &str) -> Result {
    let indent = " ".repeat(prefix.len());
    let options = Options::new(WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let options = options.initial_indent(prefix).subsequent_indent(&indent);
    writeln!(f, "{}", textwrap::fill(text, options))
}

fn format_cpus(cpus: &[u32]) -> String {
    match cpus.len() {
        0 => "?".into(),
        1..=3 => Vec::from_iter(cpus.iter().map(u32::to_string)).join(","),
        count => format!("{count} CPUs"),
    }
}

/// The columns that the tables of functions, lines and objects share.
struct Table {
    has_latency: bool,
    levels: Vec<Level>,
}

impl Table {
    fn new(total: &Figures) -> Self {
        let levels = total.levels.iter().filter(|level| level.share > 0.0);
        Self {
            has_latency: total.latency_share > 0.0,
            levels: levels.map(|level| level.level).collect(),
        }
    }

    fn get_share(&self, figures: &Figures) -> f64 {
        match self.has_latency {
            true => figures.latency_share,
            false => figures.sample_share,
        }
    }

    fn format_header(&self) -> String {
        let mut header = format!("{:>7} {:>8}", "share", "samples");
        if self.has_latency {
            header += "  mean";
        }
        for level in &self.levels {
            header += &format!(" {:>4}", level.label());
        }
        header
    }

    fn format_figures(&self, figures: &Figures) -> String {
        let share = format_percent(self.get_share(figures));
        if !self.has_latency {
            return format!("{share:>7} {:>8}", figures.samples);
        }
        let mut row = format!(
            "{share:>7} {:>8} {:>5.0}",
            figures.miss_samples, figures.mean_latency
        );
        for &level in &self.levels {
            let part = figures.levels.iter().find(|part| part.level == level);
            let cell = part.map_or("-".into(), |part| format!("{:.0}%", 100.0 * part.share));
            row += &format!(" {cell:>width$}", width = level.label().len().max(4));
        }
        row
    }

    /// Each row has its figures and one or more lines of text.
    fn write<'a>(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        rows: impl Iterator<Item = (&'a Figures, Vec<String>)>,
    ) -> Result {
        let rows = rows.take_while(|(figures, _)| self.get_share(figures) >= MIN_SHARE);
        for (index, (figures, lines)) in rows.take(MAX_ROW_COUNT).enumerate() {
            if index == 0 {
                writeln!(f, "\n{title}\n{}", self.format_header())?;
            }
            let mut columns = self.format_figures(figures);
            for line in lines {
                write_clipped(f, &format!("{columns}  {line}"))?;
                columns = " ".repeat(columns.len());
            }
        }
        Ok(())
    }
}

/// Lists the innermost frame and, of a longer chain, the two outermost ones.
fn describe_line(line: &SourceLine) -> Vec<String> {
    let first_caller = line.frames.len().saturating_sub(2);
    let frames = line.frames.iter().enumerate();
    (frames.filter(|(index, _)| *index == 0 || *index >= first_caller))
        .map(|(index, frame)| {
            let prefix = if index == 0 { "" } else { "  inlined at " };
            format!("{prefix}{}  {}", frame.location, frame.function)
        })
        .collect()
}

fn describe_object(object: &DataObject) -> Vec<String> {
    let offsets = object.offsets.iter().take(MAX_OFFSET_COUNT);
    // An offset is worth a line if it stands out from an even spread over the ranges.
    let offsets =
        offsets.filter(|range| range.latency_share >= if range.length == 1 { 0.05 } else { 0.2 });
    let offsets = offsets.map(|range| {
        let share = format_percent(range.latency_share);
        format!(
            "  offset {}: {share} of it, {} samples",
            range.label, range.samples
        )
    });
    [object.name.clone()].into_iter().chain(offsets).collect()
}

impl Report {
    fn write_summary(&self, f: &mut Formatter<'_>) -> Result {
        let (samples, events) = (self.total.samples, self.events.join(", "));
        write_clipped(f, &format!("{}: {samples} samples of {events}", self.file))?;
        if let Some(command) = &self.command {
            write_clipped(f, &format!("Command: {command}"))?;
        }
        writeln!(f, "\nFindings")?;
        if self.findings.is_empty() {
            writeln!(f, "  None.")?;
        }
        for (finding, number) in self.findings.iter().zip(1..) {
            let cost = finding.cycles_per_op;
            writeln!(f, "  {number}. {} ({cost:.2} cycles per op)", finding.title)?;
            for evidence in &finding.evidence {
                write_wrapped(f, "     ", evidence)?;
            }
            write_wrapped(f, "     Try: ", &finding.advice)?;
        }
        if !self.notes.is_empty() {
            writeln!(f, "\nNotes")?;
        }
        (self.notes.iter()).try_for_each(|note| write_wrapped(f, "  - ", note))
    }

    fn write_histogram(&self, f: &mut Formatter<'_>, table: &Table) -> Result {
        let shares = self.histogram.iter().map(|bucket| bucket.load_share);
        let Some(max_share) = shares.reduce(f64::max) else {
            return Ok(());
        };
        let describe =
            |level: &Level| format!("{} = {}", BAR_CHARACTERS[*level as usize], level.label());
        let legend = Vec::from_iter(table.levels.iter().map(describe)).join(", ");
        writeln!(f, "\nLatency histogram ({legend})")?;
        writeln!(
            f,
            "{:>11} {:>8} {:>7} {:>7}",
            "cycles", "samples", "latency", "count"
        )?;
        for bucket in &self.histogram {
            // Rounding the running total keeps the bar's length independent of its parts.
            let (mut bar, mut share) = (String::new(), 0.0);
            for part in &bucket.levels {
                share += part.share;
                let length = (BAR_WIDTH * share / max_share).round() as usize;
                bar += &BAR_CHARACTERS[part.level as usize].repeat(length - bar.len());
            }
            let [latency, count] = [bucket.latency_share, bucket.load_share].map(format_percent);
            let (label, samples) = (&bucket.label, bucket.samples);
            write_clipped(
                f,
                &format!("{label:>11} {samples:>8} {latency:>7} {count:>7}  {bar}"),
            )?;
        }
        Ok(())
    }

    fn write_cache_lines(&self, f: &mut Formatter<'_>) -> Result {
        if !self.cache_lines.is_empty() {
            writeln!(f, "\nShared cache lines")?;
        }
        for line in self.cache_lines.iter().take(MAX_CACHE_LINE_COUNT) {
            let sharing = match line.sharing {
                Sharing::False => "false",
                Sharing::True => "true",
                Sharing::Mixed => "true and false",
            };
            write_clipped(
                f,
                &format!("  {}, {sharing} sharing: {}", line.address, line.object),
            )?;
            writeln!(f, "    offset    loads   stores  {:<11}  code", "CPUs")?;
            for access in line.accesses.iter().take(MAX_ROW_COUNT) {
                let LineAccess {
                    offset,
                    code,
                    load_samples,
                    store_samples,
                    ..
                } = access;
                let cpus = format_cpus(&access.cpus);
                let row = format!(
                    "{offset:>10} {load_samples:>8} {store_samples:>8}  {cpus:<11}  {code}"
                );
                write_clipped(f, &row)?;
            }
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.write_summary(f)?;
        let table = Table::new(&self.total);
        let quantity = match (table.has_latency, self.access_kind) {
            (false, _) => "Samples",
            (true, "fetch") => "Fetch latency",
            (true, _) => "Load latency",
        };
        let functions = (self.functions.iter())
            .map(|row| (&row.figures, vec![format!("{} ({})", row.name, row.binary)]));
        table.write(f, &format!("{quantity} by function"), functions)?;
        let lines = self
            .lines
            .iter()
            .map(|row| (&row.figures, describe_line(row)));
        table.write(f, &format!("{quantity} by source line"), lines)?;
        let objects = self
            .objects
            .iter()
            .map(|row| (&row.figures, describe_object(row)));
        table.write(f, &format!("{quantity} by data object"), objects)?;
        self.write_histogram(f, &table)?;
        self.write_cache_lines(f)
    }
}
