//! Takes connections.

use crate::KeptResponses;
use crate::responder::{Handler, Responder};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: u16 = 16_384;
/// It also ends idle connections, so it is longer than clients and proxies keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
const PAUSE_WITHOUT_DESCRIPTORS: Duration = Duration::from_millis(20);

/// An HTTP/1.1 server. It listens from the moment that it is made.
pub struct Server {
    address: SocketAddr,
    unstarted: Mutex<Option<(TcpListener, Runtime)>>,
    stop: Notify,
}

impl Server {
    /// Port 0 takes a free one.
    pub fn bind(host: &str, port: u16) -> io::Result<Self> {
        let address = (host, port).to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows the option would let another program take the port over.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { socket.listen(MAX_CONNECTIONS.into()) })?;
        let address = listener.local_addr()?;
        Ok(Self { address, unstarted: Mutex::new(Some((listener, runtime))), stop: Notify::new() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves on this thread until [`Self::stop`], then gives requests in flight `grace` to finish.
    pub fn run(&self, handler: impl Handler, kept: Option<Arc<KeptResponses>>, grace: Duration) {
        let Some((listener, runtime)) = self.unstarted.lock().unwrap().take() else { return };
        runtime.block_on(async {
            let connections = GracefulShutdown::new();
            tokio::select! {
                _ = accept(listener, Arc::new(Responder { handler: Arc::new(handler), kept }), &connections) => {}
                _ = self.stop.notified() => {}
            }
            let _ = timeout(grace, connections.shutdown()).await;
            // A handler may have answered and still have something to store.
            tokio::task::yield_now().await;
        });
        runtime.shutdown_background();
    }

    /// May be called from any thread.
    pub fn stop(&self) {
        self.stop.notify_one();
    }
}

async fn accept(
    listener: TcpListener,
    responder: Arc<Responder<impl Handler>>,
    connections: &GracefulShutdown,
) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS.into()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(PAUSE_WITHOUT_DESCRIPTORS).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let responder = responder.clone();
        let service = service_fn(move |request| responder.clone().respond(request, peer.ip()));
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            // An error here is one caller's, who has left or does not speak HTTP.
            let _ = connection.await;
            drop(place);
        });
    }
}
