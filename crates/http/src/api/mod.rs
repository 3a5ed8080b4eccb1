//! A router whose handlers' types say what they take and give, so that the OpenAPI document comes
//! from the same code as the routes.

mod body;
mod document;

mod input;
mod reply;
mod scopes;
mod shapes;
mod socket;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router};
use belljar::memory::{Account, Room};
use belljar::{Error, ErrorCode};
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;

pub use self::body::RawBody;
pub use self::document::{Operation, document};
pub use self::input::{Call, Held, Input, Item, Json, Name, Operator, Query};
pub use self::reply::{Created, HEARTBEAT, LineSender, Lines, Metrics, Raw, Reply};
pub use self::socket::{Incoming, Socket, Upgrade, Upgraded};
use super::Server;
pub use crate::failure::{Answer, Failure};

/// Every route.
#[derive(Default)]
pub struct Api {
    routes: Vec<Route>,
    tag: &'static str,
}

type Respond = dyn Fn(Call) -> BoxFuture<'static, Answer<Response>> + Send + Sync;

struct Route {
    method: Method,
    path: String,
    id: &'static str,
    summary: &'static str,
    tag: &'static str,
    /// Called only when the document is asked for: a server's start should not wait for it.
    describe: fn(&mut Operation<'_>),
    respond: Box<Respond>,
    /// The memory that it has to have before it begins.
    room: usize,
}

/// An async function of [`Input`]s that gives a [`Reply`].
pub trait Handler<Inputs>: Copy + Send + Sync + 'static {
    fn describe(operation: &mut Operation<'_>);
    fn respond(self, call: Call) -> BoxFuture<'static, Answer<Response>>;
}

macro_rules! handler {
    ($($input:ident),*) => {
        impl<H, F, R, $($input: Input),*> Handler<($($input,)*)> for H
        where
            H: Fn($($input),*) -> F + Copy + Send + Sync + 'static,
            F: Future<Output = Answer<R>> + Send,
            R: Reply + Send,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($input::describe(operation);)*
                R::describe(operation);
            }

            fn respond(self, mut call: Call) -> BoxFuture<'static, Answer<Response>> {
                Box::pin(async move {
                    let reply = self($($input::take(&mut call).await?),*).await?;
                    let memory = reply.memory();
                    Room::empty().fit(memory).await?;
                    reply.respond()
                })
            }
        }
    };
}

handler!(A);
handler!(A, B);
handler!(A, B, C);
handler!(A, B, C, D);

/// Charges `account` for the memory that an answer takes.
pub async fn charged(
    account: Arc<Account>,
    respond: impl Future<Output = Answer<Response>>,
) -> Answer<Response> {
    let response = account.clone().scope(respond).await?;
    let until_the_body_ends = move |error| {
        let _ = &account;
        error
    };
    Ok(response.map(|body| Body::new(body.map_err(until_the_body_ends))))
}

impl Api {
    /// Puts the routes that follow under a heading.
    pub fn group(&mut self, tag: &'static str) {
        self.tag = tag;
    }

    /// `route` is a method and a path. A path without a leading slash is beneath a sandbox.
    pub fn add<Inputs, H: Handler<Inputs>>(
        &mut self,
        route: &'static str,
        id: &'static str,
        summary: &'static str,
        handler: H,
    ) {
        let (method, path) = route.split_once(' ').expect("a route has a method and a path");
        self.routes.push(Route {
            method: method.parse().expect("a route's method is one of HTTP's"),
            path: match path.starts_with('/') {
                true => path.to_owned(),
                false => format!("/v1/sandboxes/{{name}}/{path}"),
            },
            id,
            summary,
            tag: self.tag,
            describe: H::describe,
            respond: Box::new(move |call| handler.respond(call)),
            room: 0,
        });
    }

    /// Has these routes wait for memory before they begin, since they cannot ask as they go.
    pub fn reserve(&mut self, room: usize, ids: &[&str]) {
        for id in ids {
            let route = self.routes.iter_mut().find(|route| route.id == *id);
            route.expect("the route has been added").room = room;
        }
    }

    pub fn into_router(self) -> Router {
        let mut router = Router::new();
        for Route { method, path, id, respond, room, .. } in self.routes {
            let respond = Arc::<Respond>::from(respond);
            let is_of_sandbox = path.starts_with("/v1/sandboxes/{name}");
            let filter = MethodFilter::try_from(method).expect("axum knows a route's method");
            let serve = move |Extension(server): Extension<Arc<Server>>, request: Request| async move {
                let wants_text = reply::wants_text(request.headers());
                let mut call = Call::new(server, request);
                scopes::admit(&mut call, id, is_of_sandbox).await?;
                let account = call.server.budget.admit(room).await?;
                let mut response = charged(account, respond(call)).await?;
                if wants_text {
                    reply::label_as_text(response.headers_mut());
                }
                Answer::Ok(response)
            };
            router = router.route(&path, on(filter, serve));
        }
        let unknown = |error: Error| error.with_hint("/openapi.json lists the routes");
        let no_route = move || async move {
            Failure::from(unknown(Error::new(ErrorCode::NotFound, "there is no such route")))
        };
        let no_method = move || async move {
            let error = unknown(Error::invalid("the route does not have this method"));
            Failure::new(axum::http::StatusCode::METHOD_NOT_ALLOWED, error)
        };
        router.fallback(no_route).method_not_allowed_fallback(no_method)
    }
}
