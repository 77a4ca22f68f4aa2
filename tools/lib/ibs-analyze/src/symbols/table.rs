// SPDX-License-Identifier: GPL-2.0

//! Looks up symbols by address.

pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub name: Box<str>,
}

impl Symbol {
    pub fn demangle(&self) -> String {
        addr2line::demangle_auto((*self.name).into(), None).into()
    }
}

#[derive(Default)]
pub struct SymbolTable(Vec<Symbol>);

impl SymbolTable {
    /// Of several symbols at one address, keeps the one with the fewest leading underscores.
    pub fn new(mut symbols: Vec<Symbol>) -> Self {
        let count_underscores = |name: &str| name.len() - name.trim_start_matches('_').len();
        symbols.sort_by_key(|symbol| (symbol.address, count_underscores(&symbol.name)));
        symbols.dedup_by_key(|symbol| symbol.address);
        Self(symbols)
    }

    /// Returns the index of the symbol that contains `address`.
    pub fn find_index(&self, address: u64) -> Option<usize> {
        let following = self.0.partition_point(|symbol| symbol.address <= address);
        let index = following.checked_sub(1)?;
        (address - self.0[index].address < self.0[index].size).then_some(index)
    }

    pub fn get(&self, index: usize) -> &Symbol {
        &self.0[index]
    }
}
