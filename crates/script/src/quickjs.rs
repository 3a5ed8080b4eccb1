//! The event loop around QuickJS.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::{Context, Ctx, Exception, Function, Object, Persistent, Runtime, Value};

use crate::{Host, STACK_BYTES, natives};

/// What is said for a runtime that has too little memory left to say it itself.
const OUT_OF_MEMORY: &[u8] = b"\"out_of_memory\"\n";

struct State<H> {
    host: H,
    /// When each timer is due, and its id.
    timers: BTreeSet<(Instant, u32)>,
    has_ended: bool,
}

type Shared<H> = Rc<RefCell<State<H>>>;

enum Event {
    Line(Vec<u8>),
    Timer(u32),
}

pub fn run<H: Host + 'static>(job: String, memory_bytes: usize, host: H) -> io::Result<()> {
    let failed = |cause: rquickjs::Error| io::Error::other(cause.to_string());
    let state = Rc::new(RefCell::new(State { host, timers: BTreeSet::new(), has_ended: false }));
    // Freeing it object by object would only delay the process's exit.
    let runtime = &*Box::leak(Box::new(Runtime::new().map_err(failed)?));
    runtime.set_max_stack_size(STACK_BYTES / 4 * 3);
    let context = Context::full(runtime).map_err(failed)?;
    let hooks = context.with(|ctx| {
        boot(&ctx, job, memory_bytes, &state).map(|hooks| Persistent::save(&ctx, hooks))
    });
    let hooks = hooks.map_err(failed)?;

    let tracked = hooks.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(
        move |ctx, promise, reason, is_handled| {
            let track = tracked.clone().restore(&ctx).and_then(|it| it.get::<_, Function>("track"));
            if track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))).is_err() {
                ctx.catch();
            }
        },
    )));
    runtime.set_memory_limit(memory_bytes);
    match context.with(|ctx| drive(&ctx, &hooks.restore(&ctx)?, &state)) {
        Ok(()) => Ok(()),
        Err(rquickjs::Error::Io(cause)) => Err(cause),
        // The hooks catch whatever a program throws, so they fail only for want of memory.
        Err(_) => state.borrow_mut().host.send(OUT_OF_MEMORY),
    }
}

/// Sets the globals up, and returns the hooks of `js/quickjs.js`.
fn boot<'js, H: Host + 'static>(
    ctx: &Ctx<'js>,
    job: String,
    memory_bytes: usize,
    state: &Shared<H>,
) -> rquickjs::Result<Object<'js>> {
    let native = natives::all(ctx)?;
    let shared = state.clone();
    let send = move |ctx: Ctx<'js>, line: rquickjs::String<'js>, is_last: bool| {
        let mut state = shared.borrow_mut();
        state.has_ended |= is_last;
        let sent = state.host.send(line.to_cstring()?.as_bytes());
        sent.map_err(|cause| Exception::throw_internal(&ctx, &cause.to_string()))
    };
    native.set("send", Function::new(ctx.clone(), send)?)?;

    // A timer is named by its id and its due time, in nanoseconds since `start`.
    let (shared, start) = (state.clone(), Instant::now());
    let schedule = move |id: u32, milliseconds: u32| {
        let due = (start.elapsed() + Duration::from_millis(milliseconds.into())).as_nanos() as f64;
        shared.borrow_mut().timers.insert((start + Duration::from_nanos(due as u64), id));
        due
    };
    native.set("schedule", Function::new(ctx.clone(), schedule)?)?;
    let shared = state.clone();
    let unschedule = move |id: u32, due: f64| {
        shared.borrow_mut().timers.remove(&(start + Duration::from_nanos(due as u64), id));
    };
    native.set("unschedule", Function::new(ctx.clone(), unschedule)?)?;
    let has_been_full = move || peak_memory_bytes().is_some_and(|peak| peak > memory_bytes / 8 * 7);
    native.set("hasBeenFull", Function::new(ctx.clone(), has_been_full)?)?;

    let job: Value = ctx.json_parse(job)?;
    natives::load(ctx.clone(), "quickjs".to_owned())?.call((native, job))
}

fn drive<'js>(
    ctx: &Ctx<'js>,
    hooks: &Object<'js>,
    state: &Shared<impl Host>,
) -> rquickjs::Result<()> {
    let hook = |name| hooks.get::<_, Function>(name);
    let (receive, fire, review) = (hook("receive")?, hook("fire")?, hook("review")?);
    let mut inbox = Inbox::default();
    hook("start")?.call::<_, ()>(())?;
    loop {
        ctx.drain_jobs().map_err(|_| rquickjs::Error::Allocation)?;
        review.call::<_, ()>(())?;
        if state.borrow().has_ended {
            return Ok(());
        }
        let event = inbox.next(&mut state.borrow_mut())?;
        match event {
            Event::Line(line) => receive.call::<_, ()>((ctx.json_parse(line)?,))?,
            Event::Timer(id) => fire.call::<_, ()>((id,))?,
        }
    }
}

#[derive(Default)]
struct Inbox {
    bytes: Vec<u8>,
    /// So many of the bytes hold no newline.
    searched: usize,
}

impl Inbox {
    /// Looks at the stream before each timer, so that timers cannot starve it.
    fn next(&mut self, state: &mut State<impl Host>) -> io::Result<Event> {
        loop {
            if let Some(line) = self.take_line() {
                return Ok(Event::Line(line));
            }
            let due = state.timers.first().map(|(due, _)| *due);
            let patience = due.map(|due| due.saturating_duration_since(Instant::now()));
            state.host.receive(&mut self.bytes, patience)?;
            if due.is_some_and(|due| due <= Instant::now())
                && let Some((_, id)) = state.timers.pop_first()
            {
                return Ok(Event::Timer(id));
            }
        }
    }

    fn take_line(&mut self) -> Option<Vec<u8>> {
        let Some(end) = self.bytes[self.searched..].iter().position(|byte| *byte == b'\n') else {
            self.searched = self.bytes.len();
            return None;
        };
        let rest = self.bytes.split_off(std::mem::take(&mut self.searched) + end + 1);
        Some(std::mem::replace(&mut self.bytes, rest))
    }
}

/// The most data that the process has had, touched or not. Its other mappings never change.
fn peak_memory_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim_end_matches("kB").trim().parse::<usize>().ok()
    };
    Some((field("VmPeak:")? + field("VmData:")?).checked_sub(field("VmSize:")?)? << 10)
}
