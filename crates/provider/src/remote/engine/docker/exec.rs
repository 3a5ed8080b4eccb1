//! A link, as a program that the daemon runs in the container.

use belljar_wire::Result;
use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::{Container, failed};
use crate::remote::engine::pipe::{Pipe, one_line};
use crate::remote::far::container::LINK_OPTION;

const BUFFER_BYTES: usize = 256 << 10;
const MOST_COMPLAINT: usize = 4 << 10;

impl Container<'_> {
    pub(super) async fn exec(&self) -> Result<Pipe> {
        let config = ExecConfig {
            cmd: Some(self.engine.guest_command(&[LINK_OPTION])?),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let started = async {
            let exec = self.docker.create_exec(&self.engine.id, config).await?;
            let options =
                StartExecOptions { output_capacity: Some(BUFFER_BYTES), ..Default::default() };
            self.docker.start_exec(&exec.id, Some(options)).await
        };
        let started = started.await;
        Pipe::through("the container", move |mut socket| async move {
            let (mut output, mut input) = match started {
                Ok(StartExecResults::Attached { output, input }) => (output, input),
                Ok(StartExecResults::Detached) => return String::new(),
                Err(error) => return failed("enter it")(error).message().to_owned(),
            };
            let ((source, mut sink), mut complaint) = (socket.split(), Vec::new());
            let send = async {
                let mut source = tokio::io::BufReader::with_capacity(BUFFER_BYTES, source);
                let _ = tokio::io::copy_buf(&mut source, &mut input).await;
                let _ = input.shutdown().await;
            };
            let receive = async {
                while let Some(Ok(piece)) = output.next().await {
                    match piece {
                        LogOutput::StdErr { message } if complaint.len() < MOST_COMPLAINT => {
                            complaint.extend(message)
                        }
                        LogOutput::StdErr { .. } => {}
                        piece if sink.write_all(&piece.clone().into_bytes()).await.is_err() => {
                            break;
                        }
                        _ => {}
                    }
                }
                let _ = sink.shutdown().await;
            };
            tokio::join!(send, receive);
            one_line(&complaint)
        })
    }
}
