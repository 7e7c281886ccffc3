//! The network between an edge and its hub, which a test can cut.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub struct Link {
    pub url: String,
    /// Keeps the port while nothing listens on it, so that connections are refused.
    port: TcpSocket,
    hub: String,
    traffic: Arc<Traffic>,
    relay: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Traffic {
    loses_receipts: AtomicBool,
    /// The first line of each request.
    requests: Mutex<Vec<String>>,
    /// Requests that begin so are kept from the hub.
    held: watch::Sender<Option<&'static str>>,
}

fn bound(address: std::net::SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

impl Link {
    pub fn to(hub_url: &str) -> Self {
        let port = bound(([127, 0, 0, 1], 0).into());
        let mut link = Self {
            url: format!("http://{}", port.local_addr().unwrap()),
            port,
            hub: hub_url.trim_start_matches("http://").into(),
            traffic: Arc::default(),
            relay: None,
        };
        link.mend();
        link
    }

    pub fn mend(&mut self) {
        let listener = bound(self.port.local_addr().unwrap()).listen(1024).unwrap();
        let (hub, traffic) = (self.hub.clone(), self.traffic.clone());
        self.relay = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((edge, _)) = listener.accept().await {
                connections.spawn(relay(edge, hub.clone(), traffic.clone()));
            }
        }));
    }

    pub async fn cut(&mut self) {
        let relay = self.relay.take().unwrap();
        relay.abort();
        relay.await.ok();
    }

    /// While it holds, a connection breaks just as the hub says on it that it has a task.
    pub fn lose_receipts(&self, lose: bool) {
        self.traffic.loses_receipts.store(lose, Ordering::SeqCst);
    }

    /// Delays the requests that begin with `start`, until it is called with `None`.
    pub fn hold(&self, start: Option<&'static str>) {
        self.traffic.held.send_replace(start);
    }

    /// How many requests the edge has made whose first line holds `text`.
    pub fn requests(&self, text: &str) -> usize {
        let lines = self.traffic.requests.lock().unwrap();
        lines.iter().filter(|line| line.contains(text)).count()
    }
}

async fn relay(mut edge: TcpStream, hub: String, traffic: Arc<Traffic>) -> std::io::Result<()> {
    let mut hub = TcpStream::connect(hub).await?;
    edge.set_nodelay(true)?;
    hub.set_nodelay(true)?;
    let ((mut from_edge, mut to_edge), (mut from_hub, mut to_hub)) = (edge.split(), hub.split());
    let answers = async {
        let mut buffer = vec![0; 65536];
        loop {
            let length = from_hub.read(&mut buffer).await?;
            let is_receipt = buffer[..length].starts_with(b"HTTP/1.1 202");
            if length == 0 || (is_receipt && traffic.loses_receipts.load(Ordering::SeqCst)) {
                return Ok(());
            }
            to_edge.write_all(&buffer[..length]).await?;
        }
    };
    let requests = async {
        let (mut buffer, mut held) = (vec![0; 65536], traffic.held.subscribe());
        loop {
            let length = from_edge.read(&mut buffer).await?;
            let text = String::from_utf8_lossy(&buffer[..length]);
            let Some(line) = text.lines().next() else {
                return Ok(());
            };
            if line.ends_with(" HTTP/1.1") {
                traffic.requests.lock().unwrap().push(line.into());
            }
            let passes = |held: &Option<&str>| held.is_none_or(|start| !line.starts_with(start));
            held.wait_for(passes).await.map(drop).unwrap();
            to_hub.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        ended = answers => ended,
        ended = requests => ended,
    }
}
