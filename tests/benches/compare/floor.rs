//! The least that an axum server can do: parse a request as a `Value`, and write a `Value` back.

use std::time::Duration;

use axum::extract::Path;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;

/// Gives the JSON in `file` to `POST /mcp`, and to `GET /after/MILLISECONDS` after that long.
pub async fn serve(port: u16, file: &str) {
    let answer: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let answer: &'static Value = Box::leak(Box::new(answer));
    let later = async move |Path(delay): Path<u64>| {
        if delay > 0 {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        Json(answer)
    };
    let router = Router::new()
        .route("/mcp", post(async move |_: Json<Value>| Json(answer).into_response()))
        .route("/after/{delay}", get(later));
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).unwrap();
    axum::serve(socket.listen(4096).unwrap(), router).await.unwrap();
}
