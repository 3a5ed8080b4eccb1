//! What a client's first bytes say that it speaks.

use std::io;

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];
const FIRST_READ: usize = 4 << 10;
const LONGEST_HELLO: usize = 64 << 10;

pub(super) struct Opening {
    pub protocol: Protocol,
    /// All that was read, which the server has yet to get.
    pub bytes: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Protocol {
    Tls {
        server_name: Option<String>,
    },
    Http,
    /// Without TLS, as gRPC speaks it to a server nearby.
    Http2,
    Other,
}

impl Opening {
    /// It fails for what begins as TLS but has no readable server name to check.
    pub async fn read(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(FIRST_READ);
        while client.read_buf(&mut bytes).await? > 0 && bytes == TLS_HANDSHAKE[..1] {}
        if !bytes.starts_with(&TLS_HANDSHAKE) {
            let protocol = match is_http(&bytes) {
                true if bytes.starts_with(b"PRI * HTTP/2") => Protocol::Http2,
                true => Protocol::Http,
                false => Protocol::Other,
            };
            return Ok(Self { protocol, bytes });
        }
        let (mut acceptor, mut parsed) = (Acceptor::default(), 0);
        loop {
            if parsed == bytes.len()
                && (parsed > LONGEST_HELLO || client.read_buf(&mut bytes).await? == 0)
            {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            parsed += acceptor.read_tls(&mut &bytes[parsed..])?;
            if let Some(accepted) =
                acceptor.accept().map_err(|(cause, _)| io::Error::other(cause))?
            {
                let name = |name: &str| name.trim_end_matches('.').to_ascii_lowercase();
                let server_name = accepted.client_hello().server_name().map(name);
                return Ok(Self { protocol: Protocol::Tls { server_name }, bytes });
            }
        }
    }
}

fn is_http(bytes: &[u8]) -> bool {
    let method = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    method >= 3
        && [" /", " *", " http"].iter().any(|target| bytes[method..].starts_with(target.as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::{ClientConfig, ClientConnection, RootCertStore};
    use tokio::io::AsyncWriteExt;

    use super::*;

    fn hello(name: &'static str) -> Vec<u8> {
        let builder = ClientConfig::builder_with_provider(crate::tls::crypto())
            .with_safe_default_protocol_versions();
        let mut config =
            builder.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth();
        config.max_fragment_size = Some(64);
        let mut client = ClientConnection::new(Arc::new(config), name.try_into().unwrap()).unwrap();
        let mut bytes = Vec::new();
        while client.wants_write() {
            client.write_tls(&mut bytes).unwrap();
        }
        bytes
    }

    #[tokio::test]
    async fn a_server_name_is_found_however_the_hello_is_split() {
        let sent = hello("API.example.com");
        let (mut client, mut keeper) = tokio::io::duplex(1);
        let (opening, _) = tokio::join!(Opening::read(&mut keeper), client.write_all(&sent));
        let opening = opening.unwrap();
        let server_name = Some("api.example.com".to_owned());
        assert_eq!((opening.protocol, opening.bytes), (Protocol::Tls { server_name }, sent));
    }

    #[tokio::test]
    async fn a_damaged_hello_is_not_taken_for_another_protocol() {
        assert!(Opening::read(&mut &hello("example.com")[..100]).await.is_err());
        assert!(Opening::read(&mut &b"\x16\x03\x01\0\x04\x63\0\0\0"[..]).await.is_err());
        assert_eq!(
            Opening::read(&mut &b"SSH-2.0-x\r\n"[..]).await.unwrap().protocol,
            Protocol::Other
        );
    }
}
