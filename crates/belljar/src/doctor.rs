//! Finds out what works on this host, by trying it.
//!
//! ```no_run
//! # async fn example(belljar: belljar::Belljar) -> belljar::Result<()> {
//! let report = belljar.doctor(belljar::SandboxSpec::new()).await?;
//! for (capability, finding) in report.capabilities {
//!     println!("{capability}: {}", finding.fix.unwrap_or(finding.detail));
//! }
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::doctor::{Finding, Report, peer};
