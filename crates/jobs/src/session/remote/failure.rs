//! Tells from what Git printed why a transfer failed. Its exit code is the same for every cause.

const REFUSED: [&str; 8] = [
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied",
    "returned error: 401",
    "returned error: 403",
    "rpc failed; http 401",
    "rpc failed; http 403",
];
const UNREACHABLE: [&str; 10] = [
    "could not resolve",
    "failed to connect",
    "couldn't connect",
    "unable to connect",
    "unable to look up",
    "ssh: connect to host",
    "network is unreachable",
    "connect tunnel failed",
    "from proxy after connect",
    "connection timed out after",
];
const BUSY: [&str; 4] =
    ["returned error: 5", "returned error: 408", "returned error: 429", "http 5"];
/// A server that declines often hangs up as well.
const DECLINED: [&str; 6] =
    ["rejected]", "returned error: 4", "http 4", "not our ref", "remote error:", "no space left"];
const DROPPED: [&str; 14] = [
    "early eof",
    "rpc failed",
    "unexpected disconnect",
    "hung up unexpectedly",
    "empty reply",
    "connection reset",
    "connection closed by",
    "closed by remote host",
    "transfer closed",
    "bytes missing",
    "recv failure",
    "too slow",
    "broken pipe",
    "non-properly terminated",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The remote did not take the credentials.
    Refused,
    Unreachable,
    /// Another try may work.
    Dropped,
    Other,
}

pub fn cause(output: &str) -> Cause {
    let output = output.to_lowercase();
    let causes: [(&[&str], _); 5] = [
        (&REFUSED, Cause::Refused),
        (&UNREACHABLE, Cause::Unreachable),
        (&BUSY, Cause::Dropped),
        (&DECLINED, Cause::Other),
        (&DROPPED, Cause::Dropped),
    ];
    let found = causes.iter().find(|(signs, _)| signs.iter().any(|sign| output.contains(sign)));
    found.map_or(Cause::Other, |(_, cause)| *cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_also_hangs_up_is_not_a_dropped_transfer() {
        let hang_up = "fatal: the remote end hung up unexpectedly";
        assert_eq!(cause(hang_up), Cause::Dropped);
        assert_eq!(
            cause(&format!("error: RPC failed; HTTP 403 curl 22\n{hang_up}")),
            Cause::Refused
        );
        assert_eq!(cause(&format!("error: RPC failed; HTTP 413 curl 22\n{hang_up}")), Cause::Other);
        assert_eq!(cause("The requested URL returned error: 503"), Cause::Dropped);
        assert_eq!(cause("ssh: connect to host a port 22: Connection refused"), Cause::Unreachable);
    }
}
