//! Takes connections.

use crate::KeptResponses;
use crate::responder::{Handler, Responder};
use hyper::{Request, Version, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

const MAX_CONNECTIONS: u16 = 16_384;
/// It also ends idle connections, so it is longer than clients and proxies keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Once no handler runs, a stop waits only this long for connections, which may never finish a request.
const LAST_WRITES: Duration = Duration::from_secs(2);
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(20);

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
            let responder = Arc::new(Responder::new(handler, kept));
            // Each connection holds a receiver, through which it is told to end.
            let connections = watch::Sender::new(());
            tokio::select! {
                _ = accept(listener, &responder, &connections) => {}
                _ = self.stop.notified() => {}
            }
            connections.send_replace(());
            tokio::select! {
                _ = connections.closed() => {}
                _ = responder.idle_for(LAST_WRITES) => {}
                _ = sleep(grace) => {}
            }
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
    responder: &Arc<Responder<impl Handler>>,
    connections: &watch::Sender<()>,
) {
    loop {
        if connections.receiver_count() < MAX_CONNECTIONS.into()
            && let Ok((stream, peer)) = listener.accept().await
        {
            tokio::spawn(serve(stream, peer, responder.clone(), connections.subscribe()));
        } else {
            sleep(PAUSE_WHEN_FULL).await;
        }
    }
}

async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    responder: Arc<Responder<impl Handler>>,
    mut stop: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let lacks_chunks = AtomicBool::new(false);
    let service = service_fn(|request: Request<_>| {
        lacks_chunks.store(request.version() == Version::HTTP_10, Ordering::Relaxed);
        Box::pin(responder.clone().respond(request, peer.ip()))
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    let end = tokio::select! {
        end = &mut connection => end,
        _ = stop.changed() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    // Without chunks, only a reset tells a cut stream from a whole one.
    if end.is_err_and(|error| error.is_user()) && lacks_chunks.load(Ordering::Relaxed) {
        let _ = connection.into_parts().io.inner().set_zero_linger();
    }
}
