// SPDX-License-Identifier: GPL-2.0

//! Child processes and credentials.

use nix::sys::signal::{kill, Signal};
use nix::sys::wait::{waitid, waitpid, Id, WaitPidFlag};
use nix::unistd::{fork, geteuid, seteuid, ForkResult, Pid};
use perf_events::SysctlGuard;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    geteuid().is_root()
}

/// Lets an ordinary user profile their own code in user mode, which Debian's default forbids.
pub fn allow_unprivileged_profiling() -> io::Result<SysctlGuard> {
    SysctlGuard::set_kernel("perf_event_paranoid", 2)
}

fn set_effective_user(user: u32) {
    seteuid(user.into()).expect("seteuid needs root");
}

/// Runs `action` as root if `privileged`, and as the user nobody otherwise. The caller is root.
pub fn run_with_privilege<T>(privileged: bool, action: impl FnOnce() -> T) -> T {
    if privileged {
        return action();
    }
    set_effective_user(NOBODY);
    let result = action();
    set_effective_user(0);
    result
}

/// A forked process, which is killed when this is dropped.
pub struct Child(Pid);

impl Child {
    /// Runs `body` in a new process. It must take no lock that another thread could be holding.
    pub fn fork(body: impl FnOnce()) -> nix::Result<Self> {
        // SAFETY: The child runs only `body`, which takes no lock of another thread, and `_exit`.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Ok(Self(child)),
            ForkResult::Child => {
                body();
                // SAFETY: It runs no destructor and no exit handler.
                unsafe { libc::_exit(0) }
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.0.as_raw() as u32
    }

    /// Waits until the child has exited or stopped. It is not reaped until it is dropped.
    pub fn wait(&self) -> nix::Result<nix::sys::wait::WaitStatus> {
        let options = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(self.0), options)
    }

    pub fn resume(&self) -> nix::Result<()> {
        kill(self.0, Signal::SIGCONT)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = kill(self.0, Signal::SIGKILL).and_then(|()| waitpid(self.0, None));
    }
}

/// A child that echoes bytes. On a single CPU, each round trip is two context switches.
pub struct EchoProcess {
    socket: UnixStream,
    _child: Child,
}

impl EchoProcess {
    pub fn start() -> io::Result<Self> {
        let (socket, mut peer) = UnixStream::pair()?;
        let echo = || {
            // Without this, the child would outlive a parent that is killed.
            _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
            while peer.read_exact(&mut [0]).and(peer.write_all(&[0])).is_ok() {}
        };
        let _child = Child::fork(echo)?;
        Ok(Self { socket, _child })
    }

    pub fn switch_context(&mut self) -> io::Result<()> {
        self.socket.write_all(&[0])?;
        self.socket.read_exact(&mut [0])
    }
}
