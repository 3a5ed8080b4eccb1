use belljar::text::Utf8Decoder;
use belljar::{LogChunk, LogOptions, Outcome, Processes, Result, Stream, with};
use serde_json::{Map, Value, json};

use super::Context;
use crate::report::{self, Format, SUCCESS};

#[derive(clap::Args)]
pub struct Logs {
    /// The sandbox
    name: String,

    /// The process's id [default: the newest in the background, or else the latest command]
    id: Option<String>,

    #[command(flatten)]
    view: LogView,
}

/// Which part of a log to print.
#[derive(clap::Args)]
#[command(about = None)]
pub struct LogView {
    /// Go on until the process ends
    #[arg(short, long)]
    follow: bool,

    /// Only the last lines
    #[arg(short = 'n', long, value_name = "LINES")]
    tail: Option<u64>,

    /// Only this stream, on stdout [default: each on its own]
    #[arg(long)]
    stream: Option<StreamName>,

    /// Start this far into the stream, which is stdout unless one is named
    #[arg(long, value_name = "BYTES")]
    offset: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum StreamName {
    Stdout,
    Stderr,
}

/// What reading one stream came to.
struct Read {
    name: &'static str,
    /// Only for JSON that is printed at the end.
    text: String,
    dropped_bytes: u64,
    offset: u64,
    outcome: Option<Outcome>,
}

impl Logs {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let processes = context.belljar.open(&self.name)?.processes()?;
        let id = match self.id {
            Some(id) => id,
            None => processes.newest().await?.id,
        };
        self.view.print(&processes, &id, context.format).await
    }
}

impl LogView {
    pub async fn print(&self, processes: &Processes, id: &str, format: Format) -> Result<u8> {
        let read = |stream| self.read(processes, id, stream, format);
        let reads = match self.stream.or(self.offset.map(|_| StreamName::Stdout)) {
            Some(stream) => vec![read(stream).await?],
            None if self.follow => <[_; 2]>::from(tokio::try_join!(
                read(StreamName::Stdout),
                read(StreamName::Stderr)
            )?)
            .into(),
            None => vec![read(StreamName::Stdout).await?, read(StreamName::Stderr).await?],
        };
        if format == Format::Json {
            // The first read's state is the one that cannot claim an end before the last output.
            let state = serde_json::to_value(&reads[0].outcome).unwrap_or_default();
            let mut summary = Map::from_iter([("id".to_owned(), Value::from(id))]);
            summary.extend(state.as_object().cloned().unwrap_or_default());
            for Read { name, text, dropped_bytes, offset, .. } in reads {
                summary.extend((!self.follow).then(|| (name.to_owned(), text.into())));
                summary.insert(format!("{name}_dropped_bytes"), dropped_bytes.into());
                summary.insert(format!("{name}_offset"), offset.into());
            }
            report::print_json(&summary)?;
        }
        Ok(SUCCESS)
    }

    async fn read(
        &self,
        processes: &Processes,
        id: &str,
        stream: StreamName,
        format: Format,
    ) -> Result<Read> {
        let (name, kind) = match stream {
            StreamName::Stdout => ("stdout", Stream::Stdout),
            StreamName::Stderr => ("stderr", Stream::Stderr),
        };
        let options =
            LogOptions::new().stream(kind).follow(self.follow).offset(self.offset.unwrap_or(0));
        let mut logs = processes.logs(id, with(options, self.tail, LogOptions::tail)).await?;
        let mut read =
            Read { name, text: String::new(), dropped_bytes: 0, offset: 0, outcome: None };
        let mut decoder = Utf8Decoder::default();
        while let Some(LogChunk { offset, dropped_bytes, bytes, .. }) = logs.next().await? {
            read.dropped_bytes = read.dropped_bytes.saturating_add(dropped_bytes);
            if format == Format::Json {
                let offset = offset.saturating_sub(decoder.held() as u64);
                self.emit(&mut read, offset, dropped_bytes, decoder.push(&bytes))?;
                continue;
            }
            if dropped_bytes > 0 {
                report::note(format!("{dropped_bytes} bytes of {name} were dropped here"));
            }
            match self.stream.is_none() && stream == StreamName::Stderr {
                true => report::write_stderr(&bytes)?,
                false => report::write_stdout(&bytes)?,
            }
        }
        read.outcome = logs.outcome().cloned();
        // Half a character is left for the next read, if more can come.
        read.offset = logs.offset().saturating_sub(decoder.held() as u64);
        if read.outcome.as_ref().is_some_and(Outcome::has_ended) {
            let offset = std::mem::replace(&mut read.offset, logs.offset());
            self.emit(&mut read, offset, 0, decoder.finish())?;
        }
        Ok(read)
    }

    fn emit(&self, read: &mut Read, offset: u64, dropped_bytes: u64, text: String) -> Result<()> {
        if !self.follow {
            read.text += &text;
        } else if !text.is_empty() || dropped_bytes > 0 {
            let line = json!({ "stream": read.name, "offset": offset, "dropped_bytes": dropped_bytes, "text": text });
            report::print_json(&line)?;
        }
        Ok(())
    }
}
