//! Code Mode programs. This runs in a helper, which serves no other call.

mod region;

use std::io;
use std::time::Duration;

use belljar_script::{Host, Program, Setup};
use belljar_wire::blocking::Connection;
use belljar_wire::script::{ProgramError, Script, ScriptCall};
use belljar_wire::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, Rlimit, Signal};

use crate::files::Scope;

/// What the compiler, and the engine's buffers, may use beside the program's own memory.
const OVERHEAD_BYTES: u64 = 256 << 20;

pub fn answer(call: ScriptCall, scope: &Scope<'_>, caller: &mut Connection) -> Result<()> {
    let (ScriptCall::Run(script) | ScriptCall::BundleForNode(script)) = &call;
    confine(script).map_err(|cause| Error::os("limit a program", cause))?;
    caller.send(&())?;
    // Source that is nested too deeply ends this process here, and the caller says so.
    let program = match Program::compile(&script.source) {
        Ok(program) => program,
        Err(error) => {
            let error = ProgramError::new("SyntaxError", error.message).at(error.line);
            return caller.send(&Err::<(), _>(error));
        }
    };
    let setup = Setup {
        functions: &script.functions,
        memory_bytes: script.limits.memory_bytes,
        value_bytes: script.limits.value_bytes,
        log_bytes: script.limits.log_bytes,
        open_calls: script.limits.open_calls,
        region: region::adopt(scope),
    };
    match call {
        ScriptCall::BundleForNode(_) => caller.send(&Ok::<_, ()>(program.bundle_for_node(&setup))),
        ScriptCall::Run(_) => {
            caller.send(&Ok::<_, ()>(()))?;
            let failed = |cause| Error::os("run a program", cause);
            // The engine keeps its host for good. The caller has sent nothing since its request.
            let stream = caller.socket().try_clone().map_err(failed)?;
            program.run(&setup, Caller(Connection::new(stream))).map_err(failed)
        }
    }
}

fn confine(script: &Script) -> io::Result<()> {
    // A busy program never looks at its stream, and only `native` ends it with the guest.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let data = (script.limits.memory_bytes as u64).saturating_add(OVERHEAD_BYTES);
    let stack = belljar_script::STACK_BYTES as u64;
    for (resource, wanted) in
        [(Resource::Data, data), (Resource::Stack, stack), (Resource::Core, 0)]
    {
        let maximum = rustix::process::getrlimit(resource).maximum;
        let current = Some(wanted.min(maximum.unwrap_or(u64::MAX)));
        rustix::process::setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(())
}

struct Caller(Connection);

impl Host for Caller {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let queued = self.0.queue_all(bytes, &mut |_| {}, |cause| Error::os("send", cause));
        queued.and_then(|()| self.0.flush()).map_err(io::Error::other)
    }

    fn receive(&mut self, into: &mut Vec<u8>, patience: Option<Duration>) -> io::Result<()> {
        if let Some(patience) = patience.filter(|_| !self.0.has_unread()) {
            let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
            let mut stream = [PollFd::new(self.0.socket(), PollFlags::IN)];
            if rustix::io::retry_on_intr(|| rustix::event::poll(&mut stream, Some(&patience)))? == 0
            {
                return Ok(());
            }
        }
        into.extend(self.0.frame().map_err(io::Error::other)?.payload);
        Ok(())
    }
}
