//! `serve`: a read-only explorer. Each page is a [`view::View`], which leaves as HTML or, under `/api/`, as JSON.
//!
//! No page has a script, and no request becomes SQL. What a request may cost is bounded in time and rows.

mod charts;
mod download;
mod drawing;
mod html;
mod json;
mod links;
mod overview;
mod search;
mod topics;
mod view;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::dataset::Snapshot;
use crate::{Error, Result, Session, cluster};
use view::{Answer, Parameters};

const DEFAULT_PORT: u16 = 8080;
/// Waiting for its turn included.
const REQUEST_TIME: Duration = Duration::from_secs(30);
const STYLE: &str = include_str!("style.css");
const SAFETY_HEADERS: [(header::HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
];

struct Explorer {
    session: Session,
    /// As the user named it.
    dataset: String,
    /// Requests take turns, so that memory does not grow with the number of clients.
    pages: Semaphore,
    downloads: Arc<Semaphore>,
}

/// Serves `dataset` until the future is dropped. `on_ready` gets the address once it listens there.
pub async fn serve(
    mut session: Session,
    dataset: &str,
    listen: &str,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<!> {
    session.attach(dataset).await?;
    let address = cluster::listening(listen, DEFAULT_PORT)?;
    let unusable = |error| Error::Storage {
        location: address.to_string(),
        cause: format!("{error}; choose another address with --listen"),
    };
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    on_ready(listener.local_addr().map_err(unusable)?);
    let explorer = Explorer {
        pages: Semaphore::new(session.engine().threads + 1),
        downloads: Arc::new(Semaphore::new(1)),
        session,
        dataset: crate::redact_location(dataset),
    };
    let router = Router::new()
        .fallback(respond)
        .with_state(Arc::new(explorer));
    axum::serve(listener, router).await.map_err(unusable)?;
    unreachable!("it has no signal to stop at")
}

async fn respond(State(explorer): State<Arc<Explorer>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let host = request
        .headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    let mut response = if !host.is_some_and(is_own_name) {
        (
            StatusCode::MISDIRECTED_REQUEST,
            "Open this server as localhost, or by its IP address.\n",
        )
            .into_response()
    } else if ![Method::GET, Method::HEAD].contains(&request.method) {
        (
            StatusCode::METHOD_NOT_ALLOWED,
            [(header::ALLOW, "GET, HEAD")],
        )
            .into_response()
    } else {
        route(
            &explorer,
            request.uri.path(),
            Parameters::parse(request.uri.query()),
        )
        .await
    };
    for (name, value) in SAFETY_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Any other name may be a stranger's, which a browser has been made to resolve to this machine.
fn is_own_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

async fn route(explorer: &Arc<Explorer>, path: &str, parameters: Parameters) -> Response {
    let (is_api, page) = match path.strip_prefix("/api") {
        Some("") => (true, "/"),
        Some(page) if page.starts_with('/') => (true, page),
        _ => (false, path),
    };
    let answer = async {
        match page {
            "/style.css" => Ok(Answer::Other(
                ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE).into_response(),
            )),
            "/backlinks.csv" => download::backlinks(explorer, &parameters)
                .await
                .map(Answer::Other),
            "/payload" => download::payload(explorer, &parameters)
                .await
                .map(Answer::Other),
            _ => {
                let _turn = explorer.pages.acquire().await;
                let dataset = explorer.session.attached()?;
                dataset.refresh().await?;
                let render = |snapshot| answer(&explorer.session, snapshot, page, &parameters);
                dataset.retry_on_snapshot_change(render).await
            }
        }
    };
    let (status, message) = match tokio::time::timeout(REQUEST_TIME, answer).await {
        Ok(Ok(Answer::Other(response))) => return response,
        Ok(Ok(Answer::Elsewhere(address))) => {
            return Redirect::to(&format!("{}{address}", if is_api { "/api" } else { "" }))
                .into_response();
        }
        Ok(Ok(Answer::View(view))) if is_api => return json::view(&view),
        Ok(Ok(Answer::View(view))) => return html::view(&view, &explorer.dataset).into_response(),
        Ok(Err(error @ Error::Usage(_))) => (StatusCode::BAD_REQUEST, error.to_string()),
        Ok(Err(error @ Error::NotFound { .. })) => (StatusCode::NOT_FOUND, error.to_string()),
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        Err(_) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "this took too long, and was stopped; the command line has no such limit".into(),
        ),
    };
    (
        status,
        if is_api {
            json::error(&message)
        } else {
            html::error(&message, &explorer.dataset).into_response()
        },
    )
        .into_response()
}

async fn answer(
    session: &Session,
    snapshot: Arc<Snapshot>,
    page: &str,
    parameters: &Parameters,
) -> Result<Answer> {
    match page {
        "/" => overview::page(session, &snapshot).await.map(Answer::View),
        "/search" => search::page(session, &snapshot, parameters).await,
        "/links" => links::page(&snapshot, parameters).await.map(Answer::View),
        "/trends" => topics::ranked(session, &snapshot).await.map(Answer::View),
        "/topic" => topics::compared(&snapshot, parameters)
            .await
            .map(Answer::View),
        _ => Err(Error::NotFound {
            location: page.into(),
            cause: "no such page".into(),
        }),
    }
}
