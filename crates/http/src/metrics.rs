//! What Prometheus is told.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use belljar::{Error, Result, SandboxState, Totals};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::server::Server;

/// Their values are checked names, which need no escaping. The operator's tenant is empty.
type Labels = Vec<(&'static str, String)>;

/// What only the server knows. All else is read from the state folder when it is asked for.
pub struct Meters {
    requests: Family<Labels, Counter>,
    durations: Histogram,
}

struct Used([Family<Labels, Counter<f64, AtomicU64>>; 3]);

impl Default for Meters {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
        }
    }
}

impl Meters {
    pub fn count(&self, tenant: Option<&str>, status: u16, duration: Duration) {
        let labels =
            vec![("tenant", tenant.unwrap_or_default().to_owned()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.durations.observe(duration.as_secs_f64());
    }

    pub fn gather(&self, servers: &[Arc<Server>]) -> Result<String> {
        let mut registry = Registry::with_prefix("belljar");
        registry.register("requests", "Requests to the API", self.requests.clone());
        registry.register(
            "request_seconds",
            "The time until an answer begins",
            self.durations.clone(),
        );
        let counts = Family::<Labels, Gauge>::default();
        registry.register("sandboxes", "Sandboxes by their state", counts.clone());
        let [of_tenants, of_sandboxes] =
            ["tenant", "sandbox"].map(|owner| Used::new(&mut registry, owner));
        for server in servers {
            let tenant = ("tenant", server.tenant.clone().unwrap_or_default());
            of_tenants.set(&vec![tenant.clone()], server.belljar.totals()?);
            let all: Vec<_> = server.belljar.list()?.into_iter().flatten().collect();
            for state in [SandboxState::Running, SandboxState::Stopped] {
                let count = all.iter().filter(|info| info.state == state).count();
                counts
                    .get_or_create(&vec![tenant.clone(), ("state", state.to_string())])
                    .set(count as i64);
            }
            for info in all {
                of_sandboxes.set(&vec![tenant.clone(), ("sandbox", info.name)], info.totals);
            }
        }
        let mut text = String::new();
        encode(&mut text, &registry)
            .map_err(|cause| Error::os("write the metrics", std::io::Error::other(cause)))?;
        Ok(text)
    }
}

impl Used {
    fn new(registry: &mut Registry, owner: &str) -> Self {
        let kinds = [
            ("cpu_seconds", "CPU time"),
            ("memory_byte_seconds", "Memory in use, times how long"),
            ("network_bytes", "Traffic on the sandboxes' own networks"),
        ];
        Self(kinds.map(|(name, help)| {
            let family = Family::default();
            registry.register(format!("{owner}_{name}"), help, family.clone());
            family
        }))
    }

    fn set(&self, labels: &Labels, totals: Totals) {
        let memory = totals.memory_mib_seconds as f64 * f64::from(1 << 20);
        let values = [totals.cpu_ms as f64 / 1000.0, memory, totals.network_bytes as f64];
        for (family, value) in self.0.iter().zip(values) {
            family.get_or_create(labels).inc_by(value);
        }
    }
}
