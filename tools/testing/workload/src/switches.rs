// SPDX-License-Identifier: GPL-2.0

//! Two context switches per round.

use crate::pair;
use std::io::{Read, Result, Write};
use std::os::unix::net::UnixStream;

#[no_mangle]
#[inline(never)]
fn ping_pong(mut socket: &UnixStream, sends_first: bool, rounds: u64) -> Result<()> {
    if sends_first {
        socket.write_all(&[0])?;
    }
    for _ in 0..rounds {
        socket.read_exact(&mut [0])?;
        socket.write_all(&[0])?;
    }
    Ok(())
}

pub fn run(rounds: u64) {
    let sockets: [UnixStream; 2] = UnixStream::pair().expect("a socket pair").into();
    pair::run_pinned([0, 0], |index| {
        ping_pong(&sockets[index], index == 0, rounds).expect("the other end stays open");
    });
}
