// SPDX-License-Identifier: GPL-2.0

//! Walks a tree of choices depth first, by replaying a run from its start for each leaf.

#[derive(Default)]
pub struct Choices {
    /// At each fork so far, the branch that is taken and how many there are.
    path: Vec<(usize, usize)>,
    replayed: usize,
}

impl Choices {
    /// One of `0..branches`. The first run to get here takes 0.
    pub fn choose(&mut self, branches: usize) -> usize {
        if self.replayed == self.path.len() {
            self.path.push((0, branches));
        }
        let (branch, seen) = self.path[self.replayed];
        assert_eq!(seen, branches, "a run depends on more than its choices");
        self.replayed += 1;
        branch
    }

    /// Prepares to repeat the last run.
    pub fn rewind(&mut self) {
        self.replayed = 0;
    }

    /// Prepares the next run, and returns whether there is one.
    pub fn advance(&mut self) -> bool {
        self.rewind();
        while let Some((branch, branches)) = self.path.pop() {
            if branch + 1 < branches {
                self.path.push((branch + 1, branches));
                return true;
            }
        }
        false
    }
}
