//! The host's own HTTP requests.

use reqwest::{Client, redirect};
use url::Url;

use crate::tls::{client_trusting, host_authorities};

const MOST_REDIRECTS: usize = 5;

pub fn for_origin_of(url: &Url) -> Result<Client, Box<dyn std::error::Error>> {
    let tls = client_trusting(host_authorities())?;
    // The headers are credentials, and go to no other origin.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_safe =
            attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS;
        if is_safe { attempt.follow() } else { attempt.stop() }
    });
    Ok(Client::builder().tls_backend_preconfigured(tls).redirect(redirects).build()?)
}
