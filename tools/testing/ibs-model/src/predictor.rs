// SPDX-License-Identifier: GPL-2.0

//! A branch predictor: gshare for directions, a target buffer, and a return stack.

use crate::decode::Branch;

const TABLE_SIZE: usize = 1 << 14;
const RETURN_STACK_SIZE: usize = 32;

pub struct Predictor {
    history: u64,
    /// Two-bit saturating counters.
    directions: Box<[u8; TABLE_SIZE]>,
    targets: Box<[u32; TABLE_SIZE]>,
    return_stack: [u64; RETURN_STACK_SIZE],
    return_stack_top: usize,
}

impl Predictor {
    pub fn new() -> Self {
        Self {
            history: 0,
            directions: Box::new([1; TABLE_SIZE]),
            targets: Box::new([0; TABLE_SIZE]),
            return_stack: [0; RETURN_STACK_SIZE],
            return_stack_top: 0,
        }
    }

    /// Predicts the branch that ends at address `end`, then trains the predictor with its actual
    /// `target`. Returns `true` on a misprediction.
    #[inline]
    pub fn predict_and_update(&mut self, branch: Branch, end: u64, target: u64) -> bool {
        let index = (end ^ (end >> 14) ^ self.history & 0xfff) as usize % TABLE_SIZE;
        if matches!(branch, Branch::Call | Branch::IndirectCall) {
            self.return_stack_top = (self.return_stack_top + 1) % RETURN_STACK_SIZE;
            self.return_stack[self.return_stack_top] = end;
        }
        match branch {
            Branch::Conditional => {
                let (taken, counter) = (target != end, &mut self.directions[index]);
                let predicted = *counter >= 2;
                *counter = counter
                    .saturating_add_signed(2 * i8::from(taken) - 1)
                    .min(3);
                self.history = (self.history << 1) | u64::from(taken);
                predicted != taken
            }
            Branch::IndirectJump | Branch::IndirectCall => {
                std::mem::replace(&mut self.targets[index], target as u32) != target as u32
            }
            Branch::Return => {
                let predicted = self.return_stack[self.return_stack_top];
                self.return_stack_top =
                    (self.return_stack_top + RETURN_STACK_SIZE - 1) % RETURN_STACK_SIZE;
                predicted != target
            }
            Branch::Jump | Branch::Call | Branch::Far | Branch::Iret => false,
        }
    }
}
