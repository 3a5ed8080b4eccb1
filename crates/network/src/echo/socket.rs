//! What a host sends on a WebSocket.

use std::io::{self, Cursor};
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::scrub::{Scrubber, Sought};

/// A longer frame is passed on as several.
const LONGEST_FRAME: u64 = 256 << 10;
const LONGEST_CONTROL_FRAME: usize = 125;

/// Passes frames on until the host closes. A message is scrubbed as a whole, across its frames.
pub(super) async fn pass_frames(
    host: impl AsyncRead + Unpin,
    mut program: impl AsyncWrite + Unpin,
    sought: &Arc<Sought>,
) -> io::Result<()> {
    let (mut host, mut message) = (BufReader::new(host), Scrubber::new(sought.clone()));
    while !host.fill_buf().await?.is_empty() {
        let (mut header, mut left) = read_header(&mut host).await?;
        let is_final = header.is_final;
        loop {
            let mut piece = vec![0; left.min(LONGEST_FRAME) as usize];
            left -= host.read_exact(&mut piece).await? as u64;
            header.is_final = is_final && left == 0;
            let clean = match header.opcode {
                OpCode::Data(_) => message.push(&piece, header.is_final),
                OpCode::Control(kind) => fit(kind, sought.scrub(&piece)),
            };
            let mut frame = Vec::new();
            header.format(clean.len() as u64, &mut frame).map_err(io::Error::other)?;
            frame.extend(clean);
            program.write_all(&frame).await?;
            program.flush().await?;
            if left == 0 {
                break;
            }
            header.opcode = OpCode::Data(Data::Continue);
        }
    }
    program.shutdown().await
}

async fn read_header(host: &mut (impl AsyncRead + Unpin)) -> io::Result<(FrameHeader, u64)> {
    let mut bytes = Vec::new();
    let (header, length) = loop {
        bytes.push(host.read_u8().await?);
        if let Some(whole) =
            FrameHeader::parse(&mut Cursor::new(&bytes)).map_err(io::Error::other)?
        {
            break whole;
        }
    };
    let is_disguised = header.mask.is_some() || header.rsv1 || header.rsv2 || header.rsv3;
    let is_control = matches!(header.opcode, OpCode::Control(_));
    if is_disguised || is_control && length > LONGEST_CONTROL_FRAME as u64 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok((header, length))
}

/// A placeholder can make a control frame too long. A close then keeps its code and loses its reason.
fn fit(kind: Control, mut payload: Vec<u8>) -> Vec<u8> {
    if payload.len() > LONGEST_CONTROL_FRAME {
        payload.truncate(if kind == Control::Close { 2 } else { LONGEST_CONTROL_FRAME });
    }
    payload
}
