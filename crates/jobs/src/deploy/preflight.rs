//! Proves, inside the sandbox, that each limit can be set, reads back the same and cannot be raised.

use belljar_sandbox::{Command, Exec, Purpose, Sandbox};
use belljar_wire::release::{CheckCall, LimitsInForce, ReleaseCall};
use belljar_wire::{Call, Capability, Error, ErrorCode, Result, Rlimits};

use super::install::describe_end;

/// Prints the soft and the hard limit named by `$1`, and the hard one after an attempt to raise it.
/// It needs no other program and opens no file, so it works under very low limits.
const PROBE: &str =
    r#"ulimit -S "$1" && ulimit -H "$1" && { ulimit -H "$1" "$2"; ulimit -H "$1"; }"#;
const PROBE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);
/// The kernel rounds a memory limit down to a page.
const LARGEST_PAGE: f64 = 65536.0;
const CPU_PRECISION: f64 = 0.001;

/// One process limit, as `ulimit` knows it.
struct Rlimit {
    capability: Capability,
    flag: &'static str,
    value: u64,
    /// How many of `value` make one of the shell's units.
    unit: u64,
    alone: Rlimits,
}

pub(super) fn is_needed(sandbox: &Sandbox, rlimits: Rlimits) -> bool {
    rlimits != Rlimits::default() || sandbox_limits(sandbox) != LimitsInForce::default()
}

pub(super) async fn prove(sandbox: &Sandbox, rlimits: Rlimits) -> Result<()> {
    prove_sandbox_limits(sandbox).await?;
    let Rlimits { cpu_seconds, address_space, file_size, open_files } = rlimits;
    let none = Rlimits::default();
    let each = [
        (Capability::CpuTime, "-t", cpu_seconds, 1, Rlimits { cpu_seconds, ..none }),
        (Capability::AddressSpace, "-v", address_space, 1024, Rlimits { address_space, ..none }),
        (Capability::FileSize, "-f", file_size, 512, Rlimits { file_size, ..none }),
        (Capability::OpenFiles, "-n", open_files, 1, Rlimits { open_files, ..none }),
    ];
    for (capability, flag, value, unit, alone) in each {
        let Some(value) = value else { continue };
        Rlimit { capability, flag, value, unit, alone }.prove(sandbox).await?;
    }
    Ok(())
}

impl Rlimit {
    async fn prove(&self, sandbox: &Sandbox) -> Result<()> {
        let higher = (self.value / self.unit).saturating_add(2).to_string();
        let mut probe = Command::new("sh").args(["-c", PROBE, "sh", self.flag, &higher]);
        probe.spec.rlimits = self.alone;
        let output = match Exec::of(sandbox)?.run(probe.timeout(PROBE_TIMEOUT)).await {
            Err(error) if error.capability() == Some(self.capability) => {
                return Err(unavailable(sandbox, self.capability, error.message()));
            }
            ran => ran.map_err(|error| unchecked(sandbox, self.capability, error.message()))?,
        };
        let printed = String::from_utf8_lossy(&output.stdout);
        match printed.lines().collect::<Vec<_>>()[..] {
            [soft, hard, raised] if output.outcome.success() => {
                let flaw = self.flaw(soft, hard, raised);
                flaw.map_or(Ok(()), |flaw| Err(unavailable(sandbox, self.capability, &flaw)))
            }
            _ => {
                let said = String::from_utf8_lossy(&output.stderr);
                let cause = format!("sh {}", describe_end(&output.outcome));
                let error = unchecked(sandbox, self.capability, &cause);
                Err(error.with_command("preflight", output.outcome.exit_code, &said))
            }
        }
    }

    fn flaw(&self, soft: &str, hard: &str, raised: &str) -> Option<String> {
        let wanted = self.value / self.unit;
        // A program gets one more second of CPU time, in which SIGXCPU can end it.
        let most = wanted.saturating_add(u64::from(self.capability == Capability::CpuTime));
        if soft.parse() != Ok(wanted) || !hard.parse().is_ok_and(|hard: u64| hard <= most) {
            Some(format!(
                "`ulimit {}` reads {soft:.20} and at most {hard:.20}, not {wanted}",
                self.flag
            ))
        } else {
            (raised != hard).then(|| "a program can raise it".to_owned())
        }
    }
}

fn sandbox_limits(sandbox: &Sandbox) -> LimitsInForce {
    let spec = &sandbox.record().spec;
    LimitsInForce { memory: spec.memory.map(|size| size.0), cpus: spec.cpus, pids: spec.pids }
}

async fn prove_sandbox_limits(sandbox: &Sandbox) -> Result<()> {
    let each = |limits: LimitsInForce| {
        [
            (Capability::Memory, limits.memory.map(|bytes| bytes as f64), LARGEST_PAGE),
            (Capability::Cpus, limits.cpus, CPU_PRECISION),
            (Capability::Pids, limits.pids.map(|count| count as f64), 0.0),
        ]
    };
    let asked = each(sandbox_limits(sandbox));
    let Some((first, ..)) = asked.into_iter().find(|(_, value, _)| value.is_some()) else {
        return Ok(());
    };
    let failed = |error: Error| unchecked(sandbox, first, error.message());
    let in_force =
        sandbox.ask(&Call::Check(CheckCall::Limits), Purpose::Work).await.map_err(failed)?;
    for ((capability, wanted, precision), (_, found, _)) in asked.into_iter().zip(each(in_force)) {
        let Some(wanted) = wanted else { continue };
        if found.is_none_or(|found| (found - wanted).abs() > precision) {
            let found = found.map_or("none".to_owned(), |found| found.to_string());
            let error =
                unavailable(sandbox, capability, &format!("it reads {found}, not {wanted}"));
            return Err(error.with_hint(
                "a limit that was updated holds once the sandbox has been stopped and started",
            ));
        }
    }
    let call = Call::Release(ReleaseCall::WritableCgroups);
    match sandbox.ask::<Option<String>>(&call, Purpose::Work).await.map_err(failed)? {
        Some(point) => {
            Err(unavailable(sandbox, first, &format!("a program can leave it through {point}")))
        }
        None => Ok(()),
    }
}

fn unavailable(sandbox: &Sandbox, limit: Capability, cause: &str) -> Error {
    let message = format!("the preflight failed: the {limit} limit cannot be enforced: {cause}");
    refusal(sandbox, message).with_capability(limit)
}

fn unchecked(sandbox: &Sandbox, limit: Capability, cause: &str) -> Error {
    let message =
        format!("the preflight failed: the check of the {limit} limit could not run: {cause}");
    refusal(sandbox, message).with_capability(Capability::SandboxCommand)
}

fn refusal(sandbox: &Sandbox, message: String) -> Error {
    Error::new(ErrorCode::CapabilityUnavailable, message)
        .with_provider(sandbox.provider().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_reads_differently_or_can_be_raised_is_flawed() {
        let (capability, alone) = (Capability::FileSize, Rlimits::default());
        let limit = Rlimit { capability, flag: "-f", value: 1025, unit: 512, alone };
        assert_eq!(limit.flaw("2", "2", "2"), None);
        assert!(limit.flaw("2", "2", "4").unwrap().contains("raise"));
        assert!(limit.flaw("2", "unlimited", "4").unwrap().contains("unlimited"));
        assert!(limit.flaw("1", "2", "2").is_some());
    }
}
