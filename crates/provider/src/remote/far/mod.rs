//! `belljar guest`: the far end of a link, on stdin and stdout.

pub(super) mod container;
mod place;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use belljar_storage::{Lock, Socket};
use belljar_wire::{Connection, Error, ErrorCode, Guest, Result, VERSION};
use tokio::sync::watch;

use self::place::Place;
use super::mirror;
use super::mux::{AtEnd, Event, Mux, Sender, Stream};
use super::protocol::{GREETING, Hello, Notice, Order, lend, not_taken};

/// The first argument that makes the binary the far end of a link.
pub const GUEST_ARGUMENT: &str = "guest";
/// How long slow callers get to read what the guest said before it ended.
const FAREWELL: Duration = Duration::from_secs(5);
const PUMP_BYTES: usize = 256 << 10;

/// Does what `belljar guest` is asked to, and exits. With arguments that it does not know, it
/// returns, and they are the command line parser's to explain.
pub fn serve_guest(arguments: &[OsString]) {
    let served = match arguments {
        [] => run(None),
        [option] if option == container::INIT_OPTION => on_a_runtime(container::init()),
        [option] if option == container::LINK_OPTION => run(Some(container::busy_lock())),
        [option, folder] if option == container::INSTALL_OPTION => {
            container::install(Path::new(folder))
        }
        _ => return,
    };
    if let Err(error) = &served {
        eprintln!("belljar: {error}");
    }
    std::process::exit(if served.is_ok() { 0 } else { 125 })
}

fn on_a_runtime(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::os("start", cause))?;
    let done = runtime.block_on(work);
    // A thread may be waiting for a lock.
    runtime.shutdown_background();
    done
}

/// Stdin and stdout may be any kind of file, so threads join them to a socket.
fn run(busy_lock: Option<std::path::PathBuf>) -> Result<()> {
    let join = || {
        let (link, pumped) = UnixStream::pair()?;
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        output.write_all(GREETING)?;
        let sink = pumped.try_clone()?;
        std::thread::spawn(move || {
            pump(input, &sink);
            sink.shutdown(Shutdown::Write)
        });
        let drained = std::thread::spawn(move || {
            pump(&pumped, output);
            pumped.shutdown(Shutdown::Both)
        });
        io::Result::Ok((link.try_clone()?, link, drained))
    };
    let (own, link, drained) = join().map_err(|cause| Error::os("use stdin and stdout", cause))?;
    let served = on_a_runtime(async {
        let _busy = match &busy_lock {
            Some(path) => Some(Lock::shared(path).await?),
            None => None,
        };
        obey(Connection::new(link)?).await
    });
    let _ = own.shutdown(Shutdown::Write);
    let _ = drained.join();
    // The host has been told of any other error, or has left.
    served.or_else(
        |error| if error.code() == ErrorCode::SandboxStopped { Ok(()) } else { Err(error) },
    )
}

fn pump(mut source: impl Read, mut sink: impl Write) {
    let mut buffer = vec![0; PUMP_BYTES];
    while let Ok(count @ 1..) = source.read(&mut buffer)
        && sink.write_all(&buffer[..count]).is_ok()
    {}
}

/// Sends the host a result, and returns it.
async fn reply<T>(link: &Connection, result: Result<T>) -> Result<T> {
    match &result {
        Ok(_) => link.send(&()).await?,
        Err(error) => link.writer.fail(error).await?,
    }
    result
}

async fn obey(mut link: Connection) -> Result<()> {
    let place = match greet(&mut link).await {
        Ok(place) => place,
        Err(error) => return reply(&link, Err(error)).await,
    };
    loop {
        match link.receive().await? {
            Order::Start(start) => {
                // Dropping it ends a guest that is not detached.
                let _guest = reply(&link, place.start(*start).await).await?;
                return serve(link, &place, None).await;
            }
            Order::Join => {
                link.send(&()).await?;
                return serve(link, &place, None).await;
            }
            Order::Read => {
                let reader = reply(&link, place.reader().await).await?;
                return serve(link, &place, reader.as_ref()).await;
            }
            Order::Stop => reply(&link, place.stop().await).await?,
            Order::Remove => reply(&link, place.remove().await).await?,
            Order::Knock => match super::closure::knock().await {
                Ok(reached) => link.send(&reached).await?,
                failed => reply(&link, failed).await.map(drop)?,
            },
            Order::Pull { tree, stamp } => {
                let kept = place.tree(tree);
                link = lend(link, move |host| mirror::far::pull(host, &kept, &stamp)).await?;
            }
            Order::Push { tree, stamp, renew } => {
                let kept = place.tree(tree);
                link =
                    lend(link, move |host| mirror::far::push(host, &kept, &stamp, renew)).await?;
            }
        }
    }
}

async fn greet(link: &mut Connection) -> Result<Place> {
    let hello = link.receive::<Hello>().await?;
    if hello.version != VERSION {
        let message =
            format!("`belljar guest` is of another version, {}", env!("CARGO_PKG_VERSION"));
        return Err(
            Error::new(ErrorCode::Conflict, message).with_hint("use the same Belljar at both ends")
        );
    }
    let place = Place::open(hello)?;
    link.send(&place.status()?).await.map(|()| place)
}

/// Carries calls to the sandbox's guest, or to `reader`, until that or the link ends.
async fn serve(link: Connection, place: &Place, reader: Option<&Guest>) -> Result<()> {
    let (mut mux, write) = Mux::new(link);
    let (writing, sender) = (tokio::spawn(write), mux.sender());
    // Each receiver is a call whose answer is not yet all on its way.
    let sending = watch::Sender::new(());
    let calls = async {
        while let Event::Opened(stream) = mux.next().await? {
            let socket = match reader {
                Some(reader) => reader.open_stream().await.ok(),
                None => place.folder.connect(Socket::Guest).ok().flatten(),
            };
            tokio::spawn(answer(stream, socket, sender.clone(), sending.subscribe()));
        }
        Err(Error::protocol("a notice"))
    };
    let ended = async {
        match reader {
            Some(reader) => reader.ended().await,
            None => drop(Lock::outlive_owner(&place.folder.running_lock()).await),
        }
        sender.notify(Notice::Stopping).await;
        let _ = tokio::time::timeout(FAREWELL, sending.closed()).await;
        sender.notify(Notice::Ended).await;
        // The host hangs up once it has heard.
        std::future::pending().await
    };
    let served = tokio::select! {
        served = calls => served,
        served = ended => served,
    };
    writing.abort();
    served
}

async fn answer(
    stream: Stream,
    socket: Option<UnixStream>,
    sender: Sender,
    sending: watch::Receiver<()>,
) {
    let watch = |socket: UnixStream| {
        socket.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(socket)).ok()
    };
    if let Some(socket) = socket.and_then(watch) {
        return stream.carry(socket, &[], AtEnd::Finish, sending).await;
    }
    sender.notify(Notice::Stopping).await;
    stream.answer(&not_taken()).await;
}
