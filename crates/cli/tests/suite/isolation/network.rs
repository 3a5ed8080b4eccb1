use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::support::World;

for_each_user!(
    the_hosts_servers_are_reached_only_with_network_host,
    the_hosts_abstract_sockets_are_closed_or_reported,
    each_sandbox_has_a_loopback_of_its_own,
);

fn connect(family: &str, address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.{family}).connect({address})'")
}

fn the_hosts_servers_are_reached_only_with_network_host(world: World) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let script =
        connect("AF_INET", &format!("(\"127.0.0.1\", {})", server.local_addr().unwrap().port()));
    world.run(&[], &script).fails_with("Connection refused");
    world.run(&["--network", "host"], &script).ok();
    let resolver = "cat /etc/resolv.conf 2>/dev/null || :";
    assert_eq!(world.run(&["--network", "host"], resolver).ok(), world.host(resolver).ok());
}

fn the_hosts_abstract_sockets_are_closed_or_reported(world: World) {
    let name = world.outside("socket");
    let _server = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let script = connect("AF_UNIX", &format!("\"\\0{name}\""));
    world.host(&script).ok();
    world.run(&[], &script).fails_with("Connection refused");

    let shared = world.run(&["--network", "host"], &script);
    assert_eq!(shared.status == 0, shared.stderr.contains("abstract Unix sockets"), "{shared:?}");
}

fn each_sandbox_has_a_loopback_of_its_own(world: World) {
    let serve = "
import asyncio, socket
socket.socketpair()
async def main():
    server = await asyncio.start_server(lambda _, w: w.write(socket.gethostname().encode()), '127.0.0.1', 8123)
    print('up', flush=True)
    await server.serve_forever()
asyncio.run(main())";
    let ask =
        "import socket; print(socket.create_connection(('localhost', 8123)).recv(9).decode())";
    for name in ["one", "two"] {
        world.belljar(&["create", name]).ok();
        let id = world.belljar(&["spawn", name, "--", "python3", "-c", serve]).ok();
        world.belljar(&["wait", name, &id, "--for-text", "up"]).ok();
    }
    for name in ["one", "two"] {
        assert_eq!(world.belljar(&["exec", name, "--", "python3", "-c", ask]).ok(), name);
    }
}
