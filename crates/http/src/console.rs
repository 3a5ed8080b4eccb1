//! The console's files. They hold nothing of anyone's, so they need no token.

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};

/// The terminal writes its own style sheets. With nothing to load from elsewhere, a style leaks nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
const GZIP_SIGNATURE: [u8; 2] = [0x1f, 0x8b];

pub fn file(path: &str) -> Option<Response> {
    let (kind, bytes): (_, &[u8]) = match path {
        "/" => ("text/html; charset=utf-8", include_bytes!("../console/index.html")),
        "/console/console.js" => ("text/javascript", include_bytes!("../console/console.js.gz")),
        "/console/console.css" => ("text/css", include_bytes!("../console/console.css.gz")),
        "/console/icon.svg" => ("image/svg+xml", include_bytes!("../console/icon.svg")),
        _ => return None,
    };
    let lines = [
        ("content-type", kind),
        ("content-security-policy", POLICY),
        ("cache-control", "no-cache"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ];
    let mut response = (lines, bytes).into_response();
    if bytes.starts_with(&GZIP_SIGNATURE) {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    Some(response)
}
