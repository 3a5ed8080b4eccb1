//! Serves sandboxes over HTTP, through the public API alone. Whatever must outlast the server is in
//! the state folder.

// Proving that the routes' futures are `Send` goes deep into the providers' types.
#![recursion_limit = "256"]

mod api;
mod connections;
mod console;
mod failure;
mod gate;
mod life;
mod listener;
mod metrics;
mod pass;
mod policy;
mod previews;
mod routes;
mod server;
mod site;
mod stall;
mod tls;
mod token;
mod unread;
mod visits;
mod webhooks;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::listener::{Address, Listener};
pub use self::policy::Policy;
use self::server::Server;
pub use self::site::Site;
pub use self::tls::Tls;
pub use self::token::{Scope, Token, Tokens};

/// Takes clients until it is dropped. Those that it has taken are served on.
pub async fn serve(site: &Arc<Site>, listener: Listener) -> Infallible {
    let gate = axum::middleware::from_fn_with_state(site.clone(), gate::pass);
    // Without a state, axum would prepare each route anew for every request.
    let router = routes::api().into_router().layer(gate).with_state(());
    routes::e2b::adopt(site);
    tokio::select! {
        never = connections::accept(&listener, site, router) => never,
        never = connections::release_memory(site) => never,
        never = site.keep_tidy() => never,
        never = routes::e2b::keep_tidy(site) => never,
    }
}

/// No update under these locks can be left half done, so a panic elsewhere spoils nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
