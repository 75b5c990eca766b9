//! Accepts connections and serves HTTP/1 on them, within limits that slow clients cannot hold.

pub(super) mod address;
pub(super) mod files;
mod repoll;
mod write_timeout;

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use write_timeout::WriteTimeout;

/// How many connections the kernel holds before they are accepted. The usual 128 drops some of a
/// burst of a thousand, and each dropped client waits a second to try again.
const BACKLOG: i32 = 4096;
/// The most bytes in a request's line and headers together.
const MAX_HEAD: usize = 64 * 1024;
/// How long a closing connection's unread input is discarded.
const LINGER: Duration = Duration::from_secs(2);
/// The pause after a failure to accept, such as running out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves `router` until `stop` is cancelled, and returns once the open requests are answered.
///
/// A client has `header_timeout` to send each request's headers, so that is also how long a
/// connection may be idle, and it may pause that long in reading an answer. Connections beyond
/// `max_connections` wait in the kernel's queue. Each request carries its peer's address as a
/// [`ConnectInfo<SocketAddr>`].
pub async fn serve(
    listener: TcpListener,
    router: Router,
    header_timeout: Duration,
    max_connections: usize,
    stop: CancellationToken,
) {
    if let Err(error) = socket2::SockRef::from(&listener).listen(BACKLOG) {
        tracing::warn!(%error, "the listener keeps its default backlog");
    }
    // This builds each route's service once, instead of for every request.
    let router: Router = router.with_state(());
    let places = Arc::new(Semaphore::new(max_connections.clamp(1, Semaphore::MAX_PERMITS)));
    let connections = TaskTracker::new();
    stop.run_until_cancelled(async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, peer) = accept(&listener).await;
            // A token of its own keeps each connection's polling off a shared lock.
            let (router, stop) = (router.clone(), stop.child_token());
            connections.spawn(async move {
                repoll::in_place(converse(stream, peer, router, header_timeout, stop)).await;
                drop(place);
            });
        }
    })
    .await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(
    mut stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    timeout: Duration,
    stop: CancellationToken,
) {
    // This fails only if the peer has gone, which the first read reports.
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let (is_answering, is_deaf) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let service = service_fn(|mut request: http::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        is_answering.store(true, Ordering::Relaxed);
        router.call(request).inspect(move |_| is_answering.store(false, Ordering::Relaxed))
    });
    let ended = {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(timeout)
                .max_header_size(MAX_HEAD)
                .serve_connection(
                    TokioIo::new(WriteTimeout::new(&mut stream, timeout, is_deaf)),
                    service
                )
        );
        match stop.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                // Headers that are only half here are not waited for.
                is_deaf.store(!is_answering.load(Ordering::Relaxed), Ordering::Relaxed);
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%peer, %error, "a connection ended early");
        if !error.is_parse() {
            return;
        }
    }
    // Closing a socket with unread input resets it, and a client that is still sending an
    // oversized request would lose the refusal.
    let mut nowhere = tokio::io::sink();
    let discard = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere));
    stop.run_until_cancelled(discard).await;
}
