//! Serves the console's files. They hold no data: the page asks the API, with its user's token.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use include_dir::{Dir, include_dir};
use skillhost_contract::Code;
use skillhost_router::Router;

use crate::reply::Reply;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// With Trusted Types and no policy, the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Every address in the console is relative, so that it also works below a proxy's path.
pub(crate) fn routes() -> axum::Router<Router> {
    axum::Router::new()
        .route("/", get(async || Redirect::temporary("ui")))
        .route("/ui", get(async || file("index.html")))
        .route("/ui/", get(async || Redirect::temporary("../ui")))
        .route(
            "/ui/{*path}",
            get(async |Path(path): Path<String>| file(&path)),
        )
}

fn file(path: &str) -> Reply<Response> {
    let missing = || Code::NotFound.because(format!("the console has no file {path}"));
    let file = FILES.get_file(path).ok_or_else(missing)?;
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(missing().into()),
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // An upgrade must not leave a browser with the modules of two versions.
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}
