//! Brings submodules in. Their addresses come from the remote's commits, never from the sandbox.

use std::collections::VecDeque;

use belljar_wire::{Error, ErrorCode, Result};

use super::checkout::{Checkout, script};
use super::lfs;
use super::record::SubmoduleReport;
use super::remote::{Access, Manifest, Mirror, Repository, Submodule};

/// Submodules can hold each other without end.
const MOST_SUBMODULES: usize = 1000;
const DEEPEST: usize = 16;
/// In a submodule, the commit that it is to be at.
const WANTED: &str = "refs/belljar/wanted";

pub struct Submodules<'a> {
    pub access: &'a Access,
    /// The hosts and addresses that the caller has consented to.
    pub allowed: &'a [String],
    /// Whether files in the way are replaced, because none can be anybody's work.
    pub overwrites: bool,
}

impl Submodules<'_> {
    /// Puts each submodule of `commit` at its own commit, unless the checkout has moved it, and
    /// brings the large files of them all.
    pub async fn update(
        &self,
        top: &Checkout,
        mirror: &Mirror,
        commit: &str,
    ) -> Result<SubmoduleReport> {
        let mut report = SubmoduleReport::default();
        report.warnings.extend(lfs::bring(top, mirror, self.access, commit).await?);
        let found = list(mirror, commit).await?.into_iter();
        let mut pending: VecDeque<_> =
            found.map(|module| (top.clone(), mirror.repository().clone(), module, 1)).collect();
        let mut seen = 0;
        while let Some((parent, parents_origin, module, depth)) = pending.pop_front() {
            seen += 1;
            if seen + pending.len() > MOST_SUBMODULES || depth > DEEPEST {
                let message = "there are more than 1,000 submodules, or they are more than 16 deep";
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            let checkout = parent.inner(&module.path);
            let subject = format!("the submodule {}", checkout.path().display());
            let origin = match self.consent(&parents_origin, &module.url) {
                Ok(origin) => origin,
                Err(refusal) => {
                    report.warnings.push(format!("{subject} was left out: {refusal}"));
                    continue;
                }
            };
            report.mirrors.insert(origin.id());
            match self.bring(&parent, &origin, &module, &mut report.warnings).await {
                Ok(inner) => pending.extend(
                    inner.into_iter().map(|it| (checkout.clone(), origin.clone(), it, depth + 1)),
                ),
                Err(error) if error.code() == ErrorCode::Conflict => {
                    report.warnings.push(format!("{subject} was left as it is: {error}"));
                }
                Err(error) => return Err(error.context(subject)),
            }
        }
        Ok(report)
    }

    fn consent(&self, parent: &Repository, url: &str) -> Result<Repository> {
        let origin = parent.join(url)?;
        let covers = |allowed: &String| match allowed.contains(['/', ':']) {
            true => Repository::parse(allowed).is_ok_and(|allowed| allowed.id() == origin.id()),
            false => origin.host().is_some_and(|host| host.eq_ignore_ascii_case(allowed)),
        };
        if self.access.repository.is_neighbour(&origin, url) || self.allowed.iter().any(covers) {
            return Ok(origin);
        }
        Err(Error::new(ErrorCode::PermissionDenied, format!("{origin} is on another host"))
            .with_hint("allow it with --allow-submodule"))
    }

    /// Returns the submodule's own submodules.
    async fn bring(
        &self,
        parent: &Checkout,
        origin: &Repository,
        module: &Submodule,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Submodule>> {
        let (checkout, commit) = (parent.inner(&module.path), &module.commit);
        match parent.text(script!("link"), &[&module.path.to_string_lossy(), commit]).await {
            Err(error) if error.code() == ErrorCode::Conflict => return Ok(Vec::new()),
            linked => linked?,
        };
        let mirror = Mirror::for_sandbox(parent.sandbox(), origin).await?;
        mirror.refresh(self.access, &[]).await?;
        if mirror.obtain(self.access, commit).await?.is_none() {
            return Err(Error::new(ErrorCode::IoError, format!("{origin} has no commit {commit}")));
        }
        checkout.prepare(&mirror).await?;
        let mut wanted = mirror.tags_in([commit]).await?;
        wanted.insert(WANTED.to_owned(), commit.clone());
        checkout.deliver(&mirror, wanted, &checkout.remote_refs().await?).await?;
        let mut arguments = vec![commit.as_str()];
        arguments.extend(self.overwrites.then_some("--force"));
        checkout.run_alone(checkout.command(script!("pin"), &arguments)).await?;
        warnings.extend(lfs::bring(&checkout, &mirror, self.access, commit).await?);
        list(&mirror, commit).await
    }
}

async fn list(mirror: &Mirror, commit: &str) -> Result<Vec<Submodule>> {
    Manifest::read(mirror, commit, None).await?.submodules(mirror).await
}
