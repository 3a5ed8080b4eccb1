//! A probe for a sandbox that has routes, and that only a cluster's policy can cut off.

use belljar_sandbox::{Event, Exec};
use belljar_spec::{Network, SandboxSpec};
use belljar_wire::Result;

use super::peer;
use super::trial::{SAMPLE, Trial, failure};

pub(super) async fn network_off(trial: &Trial) -> Result<String> {
    let open = |spec: SandboxSpec| spec.network(Network::Host);
    let ((neighbour, greeter), (other, other_peer), (closed, closed_peer)) = tokio::try_join!(
        peer::prepare(trial, open),
        peer::prepare(trial, open),
        peer::prepare(trial, |spec| spec),
    )?;
    let mut server = Exec::of(&neighbour)?.start(greeter.arg("welcome")).await?;
    let Event::Stdout(address) = server.next().await? else {
        return Err(failure("the check's server did not start"));
    };
    let address = String::from_utf8_lossy(address).trim().to_owned();
    let is_greeted = async |sandbox: &belljar_sandbox::Sandbox, peer: belljar_sandbox::Command| {
        let output = Exec::of(sandbox)?.run(peer.args(["visit", &address])).await?;
        Result::Ok(output.stdout.starts_with(SAMPLE.as_bytes()))
    };
    match tokio::try_join!(is_greeted(&other, other_peer), is_greeted(&closed, closed_peer))? {
        (_, true) => Err(failure("a sandbox with no network reached another sandbox").with_hint(
            "the cluster needs a network plugin that enforces NetworkPolicy; \
             until then, do not say --trust-network-policy",
        )),
        (true, false) => Ok("a sandbox reaches another only with --network host".to_owned()),
        // The namespace denies all by default. Each start has tried the API server.
        (false, false) => Ok("a sandbox reaches neither the API server nor another".to_owned()),
    }
}
