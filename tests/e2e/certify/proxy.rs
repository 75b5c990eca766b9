//! Stands between an agent and its ad server, and changes what is sent.

use adcp_tests::net;
use axum::Router;
use axum::http::{HeaderMap, Method, Uri};
use serde_json::Value;

/// Passes each call on with its body edited. The edit gets the method and path, such as `POST /v1/orders`.
pub async fn editing(
    upstream: &str,
    edit: impl Fn(&str, String) -> String + Clone + Send + Sync + 'static,
) -> String {
    let (upstream, client) = (upstream.to_owned(), net::http());
    let pass = async move |method: Method, uri: Uri, mut headers: HeaderMap, body: String| {
        let body = edit(&format!("{method} {}", uri.path()), body);
        headers.remove("content-length");
        let request =
            client.request(method, format!("{upstream}{uri}")).headers(headers).body(body);
        let response = request.send().await.unwrap();
        (response.status(), response.bytes().await.unwrap())
    };
    net::serve(|_| Router::new().fallback(pass)).await
}

/// The same for the JSON bodies of the calls whose route ends with `route`.
pub async fn editing_json(upstream: &str, route: &'static str, edit: fn(&mut Value)) -> String {
    let (method, path) = route.split_once(' ').unwrap();
    let edit = move |call: &str, body: String| match serde_json::from_str::<Value>(&body) {
        Ok(mut json) if call.starts_with(method) && call.ends_with(path) => {
            edit(&mut json);
            json.to_string()
        }
        _ => body,
    };
    editing(upstream, edit).await
}
