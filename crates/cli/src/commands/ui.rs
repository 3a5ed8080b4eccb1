//! `ui`

use std::io::Write;
use std::net::Ipv4Addr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use belljar::text::read_settings;
use belljar::tools::ToolOptions;
use belljar::{Belljar, Error, Result};
use belljar_http::{Address, Listener, Policy, Site, Token};
use clap::{Args, FromArgMatches};
use serde_json::json;

use super::Context;
use super::serve::{Endings, on_threads, raise_descriptor_limit};
use crate::report::{Format, SUCCESS};

#[derive(clap::Args)]
pub struct Ui {
    /// The port on loopback; 0 takes a free one
    #[arg(long, default_value = "2356")]
    port: u16,

    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub async fn run(self, context: &Context) -> Result<u8> {
        on_threads(self.serve(context.belljar.clone(), context.format)).await
    }

    async fn serve(self, belljar: Belljar, format: Format) -> Result<u8> {
        let state = belljar.state_folder().to_owned();
        // Not the server's token, whose holders have only what a policy allows.
        let token_file = state.join("console-token");
        let token = Token::from_file(&token_file)?;
        let endings = Endings::watch(false);
        let mut endings = endings.map_err(|cause| Error::os("watch signals", cause))?;
        raise_descriptor_limit();
        let listener = Listener::bind(&Address::Tcp((Ipv4Addr::LOCALHOST, self.port).into()), None);
        let listener = listener.map_err(|error| error.with_hint("choose another with --port"))?;
        let site =
            Site::new(belljar, Policy::unrestricted(), usual_tools()?, Some(token), &listener)?;

        let port = listener.tcp_address().map_or(self.port, |address| address.port());
        let url = format!("http://127.0.0.1:{port}/#token={}", read_settings(&token_file)?.trim());
        format.print(&json!({ "url": url }), || url.clone())?;
        let has_desktop =
            ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|it| std::env::var_os(it).is_some());
        if !self.no_open && has_desktop {
            // The link has been printed, whatever becomes of this.
            let _ = open(&state.join("console.html"), &url);
        }
        tokio::select! {
            never = belljar_http::serve(&site, listener) => match never {},
            () = endings.next() => {}
        }
        site.shut_down(async {}).await;
        Ok(SUCCESS)
    }
}

fn usual_tools() -> Result<ToolOptions> {
    let no_flags = ToolOptions::augment_args(clap::Command::new("ui")).get_matches_from(["ui"]);
    ToolOptions::from_arg_matches(&no_flags).map_err(|cause| Error::invalid(cause.to_string()))
}

/// Other users can read a browser's command line, so the link goes by a private file.
fn open(page: &Path, url: &str) -> std::io::Result<()> {
    let mut file =
        std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(page)?;
    writeln!(file, "<!doctype html><meta http-equiv=refresh content='0;url={url}'>")?;
    let mut opener = tokio::process::Command::new("xdg-open");
    opener.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    opener.process_group(0).spawn().map(drop)
}
