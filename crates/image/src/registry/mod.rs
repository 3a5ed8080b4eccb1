//! Reads one repository of a registry, and tries again after a failure that may pass.

mod credentials;
mod login;
mod transport;

use std::path::PathBuf;
use std::time::Duration;

use belljar_storage::images::Reference;
use belljar_wire::{Error, ErrorCode, Result};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, RANGE};
use reqwest::{Response, StatusCode};
use url::Url;

use self::login::Login;
use self::transport::{Failure, Transport};
use crate::blob::Blob;
use crate::documents::Descriptor;

const DOCKER_HUB_HOST: &str = "registry-1.docker.io";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
/// In a row, with nothing gained.
const MOST_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Registry {
    transport: Transport,
    login: Login,
    /// The repository's, with a slash at its end.
    url: Url,
}

struct Download<'a> {
    registry: &'a Registry,
    path: String,
    response: Option<Response>,
    /// How much has been passed on, and where the response is.
    given: u64,
    position: u64,
}

impl Registry {
    pub async fn open(reference: &Reference, ca_files: &[PathBuf]) -> Result<Self> {
        let host = if reference.is_on_docker_hub() { DOCKER_HUB_HOST } else { &reference.registry };
        let at = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/{}/", reference.repository))
                .map_err(|cause| Error::invalid(format!("{host} is no address: {cause}")))
        };
        let secure = at("https")?;
        let transport = Transport::new(&secure, credentials::authorities(host, ca_files)?)?;
        let url = if transport.is_plain_loopback(&secure).await { at("http")? } else { secure };
        Ok(Self { transport, login: Login::new(reference), url })
    }

    /// `version` is a tag or a digest.
    pub fn manifest(&self, version: &str) -> Blob<'_> {
        self.download(format!("manifests/{version}"))
    }

    pub fn blob(&self, descriptor: &Descriptor) -> Blob<'_> {
        self.download(format!("blobs/{}", descriptor.digest)).promised(descriptor)
    }

    fn download(&self, path: String) -> Blob<'_> {
        let download = Download { registry: self, path, response: None, given: 0, position: 0 };
        let chunks = stream::try_unfold(download, |mut download| async move {
            Ok(download.next().await?.map(|chunk| (chunk, download)))
        });
        Blob::new(chunks.boxed())
    }

    async fn get(&self, path: &str, start: u64) -> Result<Response, Failure> {
        let mut url = self.url.clone();
        url.set_path(&[self.url.path(), path].concat());
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES));
        let range = HeaderValue::try_from(format!("bytes={start}-")).ok().filter(|_| start > 0);
        headers.extend(range.map(|range| (RANGE, range)));
        let pass = self.login.pass().await;
        let mut response = self.transport.get(&url, &headers, pass.as_ref()).await?;
        // Only the registry itself may ask for credentials, and not a host that it redirects to.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin()
        {
            let pass = self.login.renew(&self.transport, response.headers(), pass).await?;
            response = self.transport.get(&url, &headers, Some(&pass)).await?;
        }
        self.login.accept(response).await
    }
}

impl Download<'_> {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let mut retries = 0;
        loop {
            match self.attempt().await {
                Ok(chunk) => return Ok(chunk),
                Err(Failure::Passing(_, asked)) if retries < MOST_RETRIES => {
                    let pause = asked.unwrap_or(FIRST_PAUSE * (1 << retries));
                    tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
                    (self.response, retries) = (None, retries + 1);
                }
                Err(Failure::Passing(problem, _)) => {
                    return Err(Error::new(ErrorCode::PullFailed, problem));
                }
                Err(Failure::Lasting(error)) => return Err(error),
            }
        }
    }

    async fn attempt(&mut self) -> Result<Option<Bytes>, Failure> {
        let response = match &mut self.response {
            Some(response) => response,
            None => {
                let response = self.registry.get(&self.path, self.given).await?;
                let resumes = response.status() == StatusCode::PARTIAL_CONTENT;
                self.position = if resumes { self.given } else { 0 };
                self.response.insert(response)
            }
        };
        while let Some(chunk) = response.chunk().await? {
            // A server that ignores the range sends it all again.
            let known = (self.given - self.position).min(chunk.len() as u64);
            self.position += chunk.len() as u64;
            if self.position > self.given {
                self.given = self.position;
                return Ok(Some(chunk.slice(known as usize..)));
            }
        }
        Ok(None)
    }
}
