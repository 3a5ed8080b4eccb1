//! The two calls of GitHub's REST API that open a pull request.

mod address;
mod patience;

use std::error::Error as _;
use std::time::Duration;

use belljar_network::http_client;
use belljar_wire::{Error, ErrorCode, Result};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use self::patience::{Failure, Outlook, Patience};
use super::Access;
use crate::session::Token;

const API_VERSION: &str = "2022-11-28";
const LONGEST_REQUEST: Duration = Duration::from_secs(60);
const OTHER_API: &str = "if that is not GitHub's API, name it with --github-api";
const LONGEST_REPLY: usize = 16 << 20;

pub struct GitHub<'a> {
    access: &'a Access,
    client: Client,
    pulls: Url,
    owner: String,
    /// What a credential helper knows the repository by.
    login_url: Option<String>,
}

pub fn check_api_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none();
    let url = Url::parse(text.trim()).ok();
    url.filter(|url| matches!(url.scheme(), "https" | "http") && is_plain(url)).ok_or_else(|| {
        Error::invalid("the address of GitHub's API must be an https or http URL without a user")
    })
}

impl<'a> GitHub<'a> {
    /// Without an `api`, it is `GITHUB_API_URL`, else the one on the repository's host.
    pub async fn new(access: &'a Access, api: Option<&str>) -> Result<Self> {
        let repository = &address::rewritten(access).await;
        let site = address::site(repository).await;
        let unknown = || {
            Error::new(ErrorCode::PrFailed, format!("{repository} is not on a known GitHub"))
                .with_hint("name its API with --github-api")
        };
        let named = std::env::var("GITHUB_API_URL").ok().filter(|url| !url.is_empty());
        let derived = || site.as_deref().map(address::api);
        let api = api.map(str::to_owned).or(named).or_else(derived).ok_or_else(unknown)?;
        let (owner, name) = repository.owner_and_name().ok_or_else(unknown)?;
        let mut pulls = check_api_url(&api)?;
        (pulls.path_segments_mut().map_err(|()| unknown())?)
            .pop_if_empty()
            .extend(["repos", owner, name, "pulls"]);
        let client = http_client::for_origin_of(&pulls).map_err(|cause| {
            Error::new(ErrorCode::PrFailed, format!("cannot use HTTP: {cause}"))
        })?;
        let web_address = Some(repository.to_string()).filter(|it| it.starts_with("http"));
        Ok(Self { access, client, pulls, owner: owner.to_owned(), login_url: web_address.or(site) })
    }

    /// The open pull request from this branch.
    pub async fn find(&self, branch: &str) -> Result<Option<Value>> {
        let mut patience = Patience::default();
        loop {
            match self.find_once(branch).await {
                Ok(found) => return Ok(found),
                Err(failure) => patience.outwait(failure, &self.access.observer).await?,
            }
        }
    }

    /// The pull request from this branch, and whether it is known that this call opened it.
    pub async fn create(&self, branch: &str, fields: &Value) -> Result<(Value, bool)> {
        let mut patience = Patience::default();
        loop {
            let failure = match self.send(self.client.post(self.pulls.clone()).json(fields)).await {
                Ok(created) => return Ok((created, true)),
                Err(failure) => failure,
            };
            let is_limited = matches!(failure.outlook, Outlook::Limited(_));
            let waited = patience.outwait(failure, &self.access.observer).await;
            // Someone else may have opened it meanwhile, or only the answer was lost.
            if !is_limited && let Ok(Some(existing)) = self.find_once(branch).await {
                return Ok((existing, false));
            }
            waited?;
        }
    }

    async fn find_once(&self, branch: &str) -> Result<Option<Value>, Failure> {
        let mut url = self.pulls.clone();
        let head = format!("{}:{branch}", self.owner);
        url.query_pairs_mut().append_pair("state", "open").append_pair("head", &head);
        let listed = self.send(self.client.get(url)).await?;
        // GitHub lists every pull request when it cannot make sense of the filter.
        let mut pulls = listed.as_array().into_iter().flatten();
        Ok(pulls.find(|pull| pull["head"]["ref"].as_str().is_none_or(|it| it == branch)).cloned())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let token = self.token().await?;
        let mut request = request
            .timeout(LONGEST_REQUEST)
            .header("User-Agent", concat!("belljar/", env!("CARGO_PKG_VERSION")))
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", API_VERSION);
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await.map_err(|cause| self.lost(&cause))?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(piece) = response.chunk().await.map_err(|cause| self.lost(&cause))? {
            body.extend(piece);
            if body.len() > LONGEST_REPLY {
                return Err(
                    Error::new(ErrorCode::PrFailed, "the answer is larger than 16 MiB").into()
                );
            }
        }
        let mut text = String::from_utf8_lossy(&body).into_owned();
        if let Some(token) = token.filter(|_| !status.is_success()) {
            text = text.replace(&token, "***");
        }
        match serde_json::from_str(&text) {
            Ok(reply) if status.is_success() => Ok(reply),
            reply => {
                let error = refusal(status, &reply.unwrap_or_default());
                let outlook = Outlook::of(status, response.headers(), error.message());
                Err(Failure { error, outlook })
            }
        }
    }

    /// The session's token, else the password that the user's credential helper has for the host.
    async fn token(&self) -> Result<Option<String>> {
        let token = Token::ask(self.access.token.as_ref()).await?;
        let (None, Some(url)) = (&token, &self.login_url) else { return Ok(token) };
        let fill = self.access.users_git().args(["credential", "fill"]);
        let known = fill.input(format!("url={url}\n\n")).text().await.unwrap_or_default();
        Ok(known.lines().find_map(|line| line.strip_prefix("password=")).map(str::to_owned))
    }

    fn lost(&self, error: &reqwest::Error) -> Failure {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let cause = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
        let origin = self.pulls.origin().ascii_serialization();
        let lost = |code| Error::new(code, format!("no answer from {origin}: {cause}"));
        match error.is_connect() {
            true => lost(ErrorCode::EgressBlocked).with_hint(OTHER_API).into(),
            false => Failure { error: lost(ErrorCode::PrFailed), outlook: Outlook::Passing },
        }
    }
}

fn refusal(status: StatusCode, reply: &Value) -> Error {
    let detail = |error: &Value| match (error["message"].as_str(), error["field"].as_str()) {
        (Some(message), _) => Some(message.to_owned()),
        (None, Some(field)) => Some(format!("{field} is {}", error["code"].as_str()?)),
        (None, None) => error.as_str().map(str::to_owned),
    };
    let details = reply["errors"].as_array().into_iter().flatten();
    let mut parts = vec![format!("GitHub answered {}", status.as_u16())];
    parts.extend([reply].into_iter().chain(details).filter_map(detail));
    let error = Error::new(ErrorCode::PrFailed, parts.join(": "));
    match status.as_u16() {
        _ if reply["message"].is_null() => error.with_hint(OTHER_API),
        401 | 403 | 404 => {
            error.with_hint("use --token-env, with a token that can open pull requests")
        }
        _ => error,
    }
}
