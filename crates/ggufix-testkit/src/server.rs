//! A small HTTP server on the loopback interface, which notes what it is asked and how much it sends.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, as sent.
    pub target: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    /// How many requests came before it.
    pub number: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The first and the last byte asked for.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().ok()?, last.parse().unwrap_or(usize::MAX)))
    }
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The connection is closed after this many bytes of the body.
    pub cut_after: Option<usize>,
    /// The server falls silent after this many bytes of the body.
    pub silent_after: Option<usize>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    /// The part of `bytes` that `request` asks for.
    pub fn file(request: &Request, bytes: &[u8], tag: &str) -> Self {
        let len = bytes.len();
        let response = match request.range().map(|(first, last)| (first, last.min(len.saturating_sub(1)))) {
            None => Self::new(200, bytes),
            Some((first, _)) if first >= len => Self::new(416, "").with("Content-Range", format!("bytes */{len}")),
            Some((first, last)) => {
                Self::new(206, &bytes[first..=last]).with("Content-Range", format!("bytes {first}-{last}/{len}"))
            }
        };
        response.with("ETag", format!("\"{tag}\""))
    }

    /// Sets a header.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.to_string()));
        self
    }
}

type Meddler = Arc<dyn Fn(&Request, Response) -> Response + Send + Sync>;

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<Request>>,
    sent: AtomicUsize,
    meddler: Mutex<Option<Meddler>>,
}

#[derive(Clone)]
pub struct Server {
    port: u16,
    shared: Arc<Shared>,
}

impl Server {
    /// Serves until the process ends. As a proxy it answers every request itself, and passes nothing on.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let (shared, answer) = (server.shared.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (shared, answer) = (shared.clone(), answer.clone());
                thread::spawn(move || shared.converse(&stream, &*answer));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// From now on, `meddle` may change each response before it is sent.
    pub fn meddle(&self, meddle: impl Fn(&Request, Response) -> Response + Send + Sync + 'static) {
        *self.shared.meddler.lock().unwrap() = Some(Arc::new(meddle));
    }

    /// The requests since this was last asked.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// The bytes sent since this was last asked, HTTP headers included.
    pub fn take_sent(&self) -> usize {
        self.shared.sent.swap(0, Ordering::SeqCst)
    }
}

impl Shared {
    fn converse(&self, mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Response) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(request) = self.receive(&mut reader) {
            if request.method == "CONNECT" {
                stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
                continue;
            }
            let (usual, meddler) = (answer(&request), self.meddler.lock().unwrap().clone());
            let response = if let Some(meddle) = meddler { meddle(&request, usual) } else { usual };
            let mut head = format!("HTTP/1.1 {} -\r\nContent-Length: {}\r\n", response.status, response.body.len());
            head.extend(response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
            let most = if request.method == "HEAD" { Some(0) } else { response.cut_after.or(response.silent_after) };
            let body = &response.body[..most.unwrap_or(usize::MAX).min(response.body.len())];
            self.sent.fetch_add(head.len() + body.len(), Ordering::SeqCst);
            stream.write_all((head + "\r\n").as_bytes())?;
            stream.write_all(body)?;
            if response.cut_after.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn receive(&self, reader: &mut impl BufRead) -> Option<Request> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let (method, rest) = first.split_once(' ')?;
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let (target, headers) = (rest.split(' ').next()?.into(), lines.filter_map(header).collect());
        let mut requests = self.requests.lock().unwrap();
        let request = Request { method: method.into(), target, headers, number: requests.len() };
        requests.push(request.clone());
        Some(request)
    }
}
