//! A connection to `localhost` that was meant for a server on the host.

/// The state of a listening socket in the kernel's table.
const LISTENING: &str = "0A";

pub(super) fn open_on_host(refused: &[u16]) -> Vec<u16> {
    if refused.is_empty() {
        return Vec::new();
    }
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let mut ports: Vec<_> = tables
        .iter()
        .flatten()
        .flat_map(|table| table.lines())
        .filter_map(listening_port)
        .collect();
    ports.retain(|port| refused.contains(port));
    ports.sort_unstable();
    ports.dedup();
    ports
}

pub(super) fn hint(port: u16) -> String {
    format!(
        "the sandbox has a loopback of its own, and port {port} is open on the host's; reach it \
         with --allow-host localhost:{port}"
    )
}

fn listening_port(row: &str) -> Option<u16> {
    let mut fields = row.split_whitespace().skip(1);
    let (_, port) = fields.next()?.split_once(':')?;
    u16::from_str_radix(port, 16).ok().filter(|_| fields.nth(1) == Some(LISTENING))
}
