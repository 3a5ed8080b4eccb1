//! Sees a command through: its timeout, its output, its restarts and what it leaves behind.

use std::future::pending;
use std::rc::Rc;
use std::time::{Duration, Instant};

use belljar_jail::process::Exit;
use belljar_wire::{
    CommandSpec, Error, Limit, Outcome, Restart, Result, State, Stream, Writer, signal_name,
};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::running::Running;
use crate::activity::Busy;
use crate::guest::Guest;
use crate::process::Process;
use crate::process::blame::{Evidence, Suspect};
use crate::process::cpu_watch::CpuWatch;
use crate::process::entry::Cancellation;
use crate::process::pump::{Outputs, Sink};
use crate::process::stdio::Stdio;

const DEFAULT_GRACE: Duration = Duration::from_secs(1);
const LAST_READ: Duration = Duration::from_secs(1);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
/// A run that lasts this long also resets the back-off.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(10);

pub struct Supervisor {
    guest: Rc<Guest>,
    pub process: Rc<Process>,
    command: CommandSpec,
    attempt: Attempt,
    /// The supervisor of leftovers waits for them all, having no program of its own.
    has_program: bool,
    /// When its time is up, however often it has been started.
    deadline: Option<Instant>,
    _busy: Option<Busy>,
}

struct Attempt {
    running: Running,
    outputs: Outputs,
    oom_kills_before: u64,
    began: crate::network::Moment,
}

impl Attempt {
    async fn start(
        guest: &Rc<Guest>,
        process: &Rc<Process>,
        command: &CommandSpec,
    ) -> Result<Self> {
        let stdio = Stdio::new(command).map_err(|cause| Error::os("make stdio", cause))?;
        let oom_kills_before = guest.workload.oom_kills();
        let began = guest.network.now();
        process.running_since.set(Instant::now());
        let running =
            Running::start(guest, process, command, stdio.theirs, !process.is_foreground).await?;
        *process.stdin.lock().await = stdio.stdin;
        process.terminal.replace(stdio.terminal);
        guest.processes.update(process, in_state(State::Running));
        Ok(Self { running, outputs: stdio.outputs, oom_kills_before, began })
    }
}

impl Supervisor {
    pub async fn start(
        guest: &Rc<Guest>,
        mut command: CommandSpec,
        is_awaited: bool,
    ) -> Result<Self> {
        guest.network.add_variables(&mut command);
        let is_idle = command.lets_sandbox_idle || guest.config.idle_by_requests && !is_awaited;
        let _busy = (!is_idle).then(|| guest.activity.begin());
        let process = guest.processes.add(&command, None)?;
        if command.id.is_some() {
            // An id runs at most once, even if the sandbox dies just as the program starts.
            guest.processes.update(&process, in_state(State::Starting));
        }
        let attempt = Attempt::start(guest, &process, &command).await;
        let attempt = attempt.inspect_err(|_| guest.processes.withdraw(&process))?;
        guest.reports.began(process.id(), &command, !is_awaited);
        if command.must_start && attempt.running.main_exit().is_some() {
            command.restart = Restart::Never;
        }
        let deadline = command.timeout.and_then(|it| process.running_since.get().checked_add(it));
        Ok(Self {
            guest: guest.clone(),
            process,
            command,
            attempt,
            has_program: true,
            deadline,
            _busy,
        })
    }

    /// Whether the program is over already and will not be started again.
    pub fn is_over(&self) -> bool {
        self.attempt.running.main_exit().is_some() && self.command.restart == Restart::Never
    }

    /// Returns once the outcome has been recorded, after the last output.
    pub async fn finish(mut self, caller: Option<&Writer>) -> Outcome {
        let mut back_off = FIRST_BACK_OFF;
        let outcome = loop {
            let outcome = self.watch_attempt(caller).await;
            self.process.note_end_of_run(&outcome);
            let is_wanted = match self.command.restart {
                Restart::Always => true,
                Restart::OnFailure => !outcome.success(),
                _ => false,
            };
            if !is_wanted || self.process.is_cancelled() || outcome.state == State::TimedOut {
                break outcome;
            }
            if outcome.duration_ms >= LONGEST_BACK_OFF.as_millis() as u64 {
                back_off = FIRST_BACK_OFF;
            }
            if let Some(last) = self.restart(outcome, back_off).await {
                break last;
            }
            back_off = (back_off * 2).min(LONGEST_BACK_OFF);
        };
        let (guest, process) = (self.guest.clone(), self.process.clone());
        process.terminal.take();
        guest.reports.ended(process.id(), &outcome, process.output_bytes());
        if self.command.autostart && !guest.processes.is_closed() {
            guest.processes.autostarts().remove(&process.id());
        }
        self._busy.take_if(|_| guest.config.idle_by_requests);
        self.adopt_leftovers();
        guest.processes.update(&process, outcome.clone());
        // A writer that holds the lock lets go when it sees the end.
        process.stdin.lock().await.take();
        outcome
    }

    async fn watch_attempt(&mut self, caller: Option<&Writer>) -> Outcome {
        let Self { guest, process, command, attempt, has_program, deadline, .. } = self;
        let (running, has_ended, is_draining) =
            (&mut attempt.running, Notify::new(), Notify::new());
        let mut cpu = CpuWatch::default();
        let watch = async {
            let forced = tokio::select! {
                forced = await_end(running, process, command, *has_program, *deadline) => forced,
                never = cpu.follow(process, command.rlimits.cpu_seconds) => match never {},
                never = crate::disk::follow(guest.disk()) => match never {},
            };
            let exit =
                if *has_program { running.main_ended().await } else { running.emptied().await };
            has_ended.notify_one();
            is_draining.notify_one();
            (forced, exit, process.running_since.get().elapsed())
        };
        let mut sink = Sink { caller, process, table: &guest.processes };
        let pump = async {
            tokio::select! {
                () = attempt.outputs.pump(&mut sink, has_ended.notified()) => {}
                never = cut_off(caller, &is_draining, guest) => never,
            }
        };
        let ((forced, exit, duration), ()) = tokio::join!(watch, pump);

        let overran_disk = match guest.disk() {
            Some(disk) => disk.overran(process, exit).await,
            None => false,
        };
        let limit = if forced.is_none() { self.blame(exit, &cpu, overran_disk) } else { None };
        let mut outcome = in_state(match (forced, limit, exit.code) {
            (Some(state), ..) => state,
            (_, Some(_), _) => State::ResourceExhausted,
            (.., Some(_)) => State::Exited,
            _ => State::Signaled,
        });
        outcome.exit_code = exit.code;
        outcome.signal = exit.signal.map(signal_name);
        outcome.limit = limit;
        outcome.duration_ms = duration.as_millis() as u64;
        outcome.cpu_ms = exit.cpu_ms;
        outcome.peak_memory_bytes = exit.peak_memory_bytes;
        outcome.denied_hosts = self.guest.network.denied_since(self.attempt.began);
        if !outcome.success() {
            outcome.refused_ports = self.guest.network.refused_since(self.attempt.began);
        }
        outcome
    }

    fn blame(&self, exit: Exit, cpu: &CpuWatch, overran_disk: bool) -> Option<Limit> {
        let table = &self.guest.processes;
        let kills_at_start = self.attempt.oom_kills_before;
        let suspect = Suspect { exit, kills_at_start, ran_alone: table.unfinished() == 1 };
        let evidence = Evidence {
            exit,
            rlimits: self.command.rlimits,
            has_claimed_oom_kill: table.oom_kills.claim(suspect, &self.guest.workload),
            reached_cpu_limit: cpu.was_reached(),
            complained_of_file_size: self.attempt.outputs.complained_of_file_size,
            overran_disk,
            is_disk_full: self.guest.disk.as_ref().is_some_and(|disk| disk.is_full()),
        };
        evidence.limit()
    }

    /// Starts the program again after `delay`, or returns its final outcome.
    async fn restart(&mut self, mut last: Outcome, delay: Duration) -> Option<Outcome> {
        let Self { guest, process, command, attempt, deadline, .. } = self;
        // The next run must not meet the daemons of this one.
        attempt.running.end(Cancellation::TERMINATE.signal, grace(command)).await;
        guest.processes.update(process, in_state(State::Starting));
        tokio::select! {
            () = sleep(delay) => {}
            () = until(*deadline) => {
                last.state = State::TimedOut;
                return Some(last);
            }
            _ = process.cancellation() => {
                last.state = State::Cancelled;
                return Some(last);
            }
        }
        process.info.borrow_mut().restarts += 1;
        guest.reports.ended(process.id(), &last, process.output_bytes());
        guest.reports.began(process.id(), command, true);
        match Attempt::start(guest, process, command).await {
            Ok(next) => *attempt = next,
            Err(error) => {
                guest.processes.log(
                    process,
                    Stream::Stderr,
                    format!("belljar: {error}\n").as_bytes(),
                );
                return Some(last);
            }
        }
        None
    }

    /// Gives the processes that outlive a program a row and a log of their own.
    fn adopt_leftovers(mut self) {
        if self.attempt.running.is_empty() {
            return;
        }
        let CommandSpec { arguments, grace, combined_log, .. } = self.command;
        self.command =
            CommandSpec { arguments, grace, combined_log, logged: true, ..CommandSpec::default() };
        let Ok(heir) = self.guest.processes.add(&self.command, Some(self.process.id())) else {
            return;
        };
        self.attempt.running.hand_over(&heir);
        self.guest.reports.began(heir.id(), &self.command, true);
        self.guest.processes.update(&heir, in_state(State::Running));
        if self.process.is_cancelled() {
            heir.cancel(Cancellation::TERMINATE);
        }
        (self.process, self.has_program, self.deadline) = (heir, false, None);
        tokio::task::spawn_local(Box::pin(self.finish(None)));
    }
}

/// Waits for the end, or brings it about; in that case it returns the state to report.
async fn await_end(
    running: &mut Running,
    process: &Process,
    command: &CommandSpec,
    has_program: bool,
    deadline: Option<Instant>,
) -> Option<State> {
    let by_itself =
        async { if has_program { running.main_ended().await } else { running.emptied().await } };
    let (state, cancellation) = tokio::select! {
        biased;
        _ = by_itself => return None,
        cancellation = process.cancellation() => (State::Cancelled, cancellation),
        () = until(deadline) => (State::TimedOut, Cancellation::TERMINATE),
    };
    running.end(cancellation.signal, cancellation.grace.unwrap_or(grace(command))).await;
    Some(state)
}

/// Hangs up on a caller whose unread output would hold up the sandbox's stop.
async fn cut_off<T>(caller: Option<&Writer>, is_draining: &Notify, guest: &Guest) -> T {
    if let Some(caller) = caller {
        is_draining.notified().await;
        guest.processes.closed().await;
        sleep(LAST_READ).await;
        let _ = rustix::net::shutdown(caller.socket(), rustix::net::Shutdown::Both);
    }
    pending().await
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep(deadline.saturating_duration_since(Instant::now())).await,
        None => pending().await,
    }
}

fn grace(command: &CommandSpec) -> Duration {
    command.grace.unwrap_or(DEFAULT_GRACE)
}

fn in_state(state: State) -> Outcome {
    let mut outcome = Outcome::default();
    outcome.state = state;
    outcome
}
