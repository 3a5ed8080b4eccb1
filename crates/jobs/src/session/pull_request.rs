use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::remote::{GitHub, Mirror, Tips};
use super::{Session, failed};

/// A pull request to open.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PullRequestSpec {
    /// Its title
    #[arg(long, allow_hyphen_values = true)]
    title: String,

    /// Its description
    #[arg(long, allow_hyphen_values = true)]
    body: Option<String>,

    /// Open it as a draft
    #[arg(long)]
    draft: bool,

    /// GitHub's REST API, in place of the session's
    #[arg(long, value_name = "URL")]
    github_api: Option<String>,
}

/// The open pull request of a session's branch.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its page.
    pub url: String,
    /// Its number.
    pub number: u64,
    /// Whether this call opened it.
    pub created: bool,
}

impl PullRequestSpec {
    /// One with this title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Its description.
    pub fn body(self, body: impl Into<String>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    /// Whether it is a draft.
    pub fn draft(self, draft: bool) -> Self {
        Self { draft, ..self }
    }
}

impl Session {
    /// Pushes, and opens a pull request into the base. If the branch has an open one, that is
    /// returned as it is.
    pub async fn pull_request(&self, spec: PullRequestSpec) -> Result<PullRequest> {
        if spec.title.trim().is_empty() {
            return Err(Error::invalid("the pull request's title is empty"));
        }
        let (record, _turn) = self.begin_work().await?;
        let (access, branch) = (self.access(&record)?, &record.branch);
        let pr_failed = failed(ErrorCode::PrFailed, "open a pull request");
        let api = spec.github_api.as_ref().or(record.github_api.as_ref());
        let github = GitHub::new(&access, api.map(String::as_str)).await.map_err(&pr_failed)?;
        // First, so that nothing is pushed where no pull request can follow.
        let existing = github.find(branch).await.map_err(&pr_failed)?;
        self.push_branch(&record).await?;

        let open = async {
            if let Some(existing) = existing {
                return describe(&existing, false);
            }
            let mirror = Mirror::for_sandbox(&self.sandbox, &access.repository).await?;
            let target = Tips::fetch(&mirror, &access, &record).await?.target_branch;
            let target = target.filter(|target| target != branch).ok_or_else(|| {
                Error::new(ErrorCode::PrFailed, format!("{branch} has no other branch to go into"))
                    .with_hint("start the session with --base")
            })?;
            let body = spec.body.unwrap_or_default();
            let fields = json!({
                "title": spec.title, "body": body, "head": branch, "base": target, "draft": spec.draft,
            });
            let (pull, created) = github.create(branch, &fields).await?;
            describe(&pull, created)
        };
        Box::pin(open).await.map_err(pr_failed)
    }
}

fn describe(reply: &Value, created: bool) -> Result<PullRequest> {
    match (reply["html_url"].as_str(), reply["number"].as_u64()) {
        (Some(url), Some(number)) => Ok(PullRequest { url: url.to_owned(), number, created }),
        _ => Err(Error::new(ErrorCode::PrFailed, "the answer does not describe a pull request")),
    }
}
