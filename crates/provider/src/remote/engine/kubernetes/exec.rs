//! A link, as a program that the cluster runs in the pod.

use belljar_wire::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use tokio::io::{AsyncWriteExt, BufReader, copy_buf};

use super::{Cluster, failed, objects};
use crate::remote::engine::pipe::{Pipe, last_words};
use crate::remote::far::container::LINK_OPTION;

const BUFFER_BYTES: usize = 256 << 10;

impl Cluster<'_> {
    pub(super) async fn exec(&self) -> Result<Pipe> {
        let parameters = AttachParams::default().container(objects::CONTAINER).stdin(true);
        let parameters =
            parameters.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let started = self
            .api::<Pod>()
            .exec(&self.engine.id, self.engine.guest_command(&[LINK_OPTION])?, &parameters)
            .await;
        Pipe::through("the pod", move |mut socket| async move {
            let mut process = match started {
                Ok(process) => process,
                Err(error) => return failed("enter it")(error).message().to_owned(),
            };
            let (Some(mut input), Some(output), Some(errors)) =
                (process.stdin(), process.stdout(), process.stderr())
            else {
                return String::new();
            };
            let (source, mut sink) = socket.split();
            let send = async {
                let _ =
                    copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, source), &mut input).await;
                let _ = input.shutdown().await;
                std::future::pending().await
            };
            let receive = async {
                let mut output = BufReader::with_capacity(BUFFER_BYTES, output);
                if copy_buf(&mut output, &mut sink).await.is_err() {
                    let _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
                }
            };
            tokio::select! {
                said = send => said,
                ((), said) = async { tokio::join!(receive, last_words(errors)) } => said,
            }
        })
    }
}
