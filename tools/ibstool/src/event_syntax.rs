// SPDX-License-Identifier: GPL-2.0

//! The subset of perf's event syntax that can select an IBS event.

use anyhow::{anyhow, bail, ensure, Context, Result};
use ibs::{
    config::{
        aliases::{self, EventAlias},
        terms::{self, Term},
        EventAttr,
    },
    hw::Unit,
    uapi::sample,
};
use perf_events::CONFIG_WORDS;

/// The names that `perf record -j` takes, by their bit in `branch_sample_type`.
const BRANCH_TYPES: &str = "u k hv any any_call any_ret ind_call abort_tx in_tx no_tx cond stack \
                            ind_jmp call no_flags no_cycles save_type hw_index priv counter";

/// Terms that perf handles itself, and that do not affect the driver.
const IGNORED_TERMS: &str = "name time call-graph stack-size max-stack nr inherit no-inherit \
                             overwrite no-overwrite cpu metric-id";

/// One event of a list.
#[derive(Debug, PartialEq)]
pub struct Event {
    pub text: String,
    pub unit: Unit,
    pub attr: EventAttr,
    /// The number of `p` modifiers, or 2 for `P`, which perf lowers until it opens.
    pub precision: usize,
    /// Behaviour of perf that the user may not expect. Each is a phrase whose subject is perf.
    pub notes: Vec<String>,
}

/// Parses the argument of `perf record -e`. `base` has the attributes that perf's other options
/// set.
pub fn parse_event_list(list: &str, base: EventAttr) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for item in split_list(list) {
        let Some(group) = item.strip_prefix('{') else {
            events.push(Event::parse(item, "", base)?);
            continue;
        };
        let (members, modifiers) = group.rsplit_once('}').context("a '{' is never closed")?;
        let leader = events.len();
        for member in split_list(members) {
            let mut event = Event::parse(member, modifiers, base)?;
            let siblings = events[leader..]
                .iter()
                .filter(|other| other.unit == event.unit);
            event.attr.group_event_count = siblings.count() as u32;
            events.push(event);
        }
    }
    Ok(events)
}

/// Splits at the commas that are neither between slashes nor in braces.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let (mut in_terms, mut in_group) = (false, false);
    let items = list.split(move |c| {
        in_terms ^= c == '/';
        in_group = c == '{' || (in_group && c != '}');
        c == ',' && !in_terms && !in_group
    });
    items.map(str::trim)
}

fn find_alias(name: &str) -> Option<&'static EventAlias> {
    aliases::ALL
        .iter()
        .find(|event| event.name.eq_ignore_ascii_case(name))
}

/// If `name` is a core event that is forwarded to `ibs_op`, returns whether it counts ops.
fn parse_forwarded_event(name: &str) -> Option<bool> {
    match name {
        "cycles" | "cpu-cycles" => Some(false),
        _ => match u64::from_str_radix(name.strip_prefix('r')?.trim_start_matches("0x"), 16) {
            Ok(0x76) => Some(false),
            Ok(0xc1) => Some(true),
            _ => None,
        },
    }
}

pub fn set_branch_types(attr: &mut EventAttr, type_names: &str) -> Result<()> {
    attr.sample_type &= !sample::BRANCH_STACK;
    attr.branch_sample_type = 0;
    for type_name in type_names.split(',').filter(|type_name| *type_name != "no") {
        let bit = BRANCH_TYPES
            .split(' ')
            .position(|name| name.eq_ignore_ascii_case(type_name));
        let bit = bit.with_context(|| format!("'{type_name}' is none of: {BRANCH_TYPES}"))?;
        attr.sample_type |= sample::BRANCH_STACK;
        attr.branch_sample_type |= 1 << bit;
    }
    Ok(())
}

impl Event {
    fn parse(text: &str, group_modifiers: &str, base: EventAttr) -> Result<Self> {
        let (name, terms, modifiers) = match Vec::from_iter(text.split('/'))[..] {
            [name, terms, modifiers] => (name.trim(), terms, modifiers),
            [_] => {
                let (name, modifiers) = text.split_once(':').unwrap_or((text, ""));
                (name, "", modifiers)
            }
            _ => bail!("'{text}' needs a '/' before and after its terms, as in ibs_op/ldlat=256/u"),
        };
        let pmu = Unit::ALL.into_iter().find(|unit| unit.name() == name);
        ensure!(
            pmu.is_none() || text.contains('/'),
            "'{name}' is a PMU; write {name}//"
        );
        let counts_ops = parse_forwarded_event(name);
        let unit = pmu.or(find_alias(name).map(|event| event.unit));
        let unit = unit.or(counts_ops.map(|_| Unit::Op)).with_context(|| {
            format!(
                "'{name}' is not an IBS event; try ibs_op//, ibs_fetch//, cycles:p, r076:p, \
                 r0C1:p, or a name from 'ibstool events'"
            )
        })?;

        let mut event = Self {
            text: text.into(),
            unit,
            attr: base,
            precision: 0,
            notes: Vec::new(),
        };
        if find_alias(name).is_some() {
            event.add_term(name)?;
        }
        for term in terms.split(',').map(str::trim).filter(|t| !t.is_empty()) {
            event.add_term(term)?;
        }
        event.add_modifiers(&[modifiers, group_modifiers].concat())?;
        if let Some(counts_ops) = counts_ops {
            ensure!(
                event.precision != 0,
                "'{name}' reaches IBS only as {name}:p or {name}:P"
            );
            ensure!(
                event.attr.config == base.config,
                "'{name}' takes no IBS terms; use ibs_op/.../"
            );
            event.attr.forwarded = true;
            event.attr.set(&terms::CNT_CTL, counts_ops.into());
        }
        Ok(event)
    }

    fn add_term(&mut self, term: &str) -> Result<()> {
        let (name, value) = term.split_once('=').unwrap_or((term, "1"));
        let (name, value) = (name.trim(), value.trim());
        let number =
            || parse_int::parse(value).map_err(|_| anyhow!("{term}: that is not a number"));
        let unit_terms = terms::list_all(self.unit);
        let has_value = term.contains('=');

        if let Some(term) = unit_terms.iter().find(|term| term.name == name) {
            let is_flag = term.bits.get(u64::MAX) == 1;
            ensure!(
                has_value || is_flag,
                "{name} needs a value, as in {name}=256"
            );
            self.set_term(term, number()?)?;
        } else if let Some(event) = find_alias(name).filter(|event| event.unit == self.unit) {
            event.terms().try_for_each(|term| self.set_term(term, 1))?;
        } else if let Some(index) = CONFIG_WORDS.iter().position(|word| *word == name) {
            self.attr.config[index] |= number()?;
        } else if name == "period" || name == "freq" {
            (self.attr.period, self.attr.freq) = (number()?, name == "freq");
        } else if name == "branch_type" {
            set_branch_types(&mut self.attr, value)?;
        } else if !IGNORED_TERMS.split(' ').any(|ignored| ignored == name) {
            let names = Vec::from_iter(unit_terms.iter().map(|term| term.name)).join(", ");
            bail!(
                "{} has no term '{name}'; it takes {names}, period and freq",
                self.unit.name()
            );
        }
        Ok(())
    }

    /// As in perf, a term that is given twice gets the bits of both values.
    fn set_term(&mut self, term: &'static Term, value: u64) -> Result<()> {
        let max_value = term.bits.get(u64::MAX);
        let (name, previous) = (term.name, self.attr.value(term));
        ensure!(
            value <= max_value,
            "{name}={value} does not fit in the term; its maximum is {max_value}"
        );
        let combined = previous | value;
        if combined != value {
            self.notes.push(format!("ORs the values of a repeated term: {name}={previous} and {name}={value} give {name}={combined}"));
        }
        self.attr.set(term, combined);
        Ok(())
    }

    fn add_modifiers(&mut self, modifiers: &str) -> Result<()> {
        if let Some(unknown) = modifiers
            .chars()
            .find(|c| !"ukhpPGHISDeWbRX: ".contains(*c))
        {
            bail!("'{unknown}' is not a modifier of perf; u, k, p and P are the usual ones");
        }
        let has = |modifier| modifiers.contains(modifier);
        let attr = &mut self.attr;
        if has('u') || has('k') || has('h') {
            attr.exclude_user = !has('u');
            attr.exclude_kernel = !has('k');
            attr.exclude_hv = !has('h');
        }
        attr.exclude_idle = has('I');
        attr.exclude_host = has('G') && !has('H');
        attr.exclude_guest = has('H') && !has('G');
        self.precision = modifiers.matches('p').count();
        ensure!(self.precision <= 3, "perf takes at most three p modifiers");
        if has('P') {
            self.precision = 2;
        }
        Ok(())
    }
}
