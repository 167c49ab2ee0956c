//! An HTTP server on loopback whose responses a test computes, usually from another server's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// A request or a response.
#[derive(Clone, Debug)]
pub struct Message {
    pub start_line: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Gateway {
    pub endpoint: String,
    requests: Arc<Mutex<Vec<Message>>>,
}

impl Gateway {
    /// Each connection carries one request.
    pub fn start(respond: impl Fn(&Message) -> Message + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let serve = Arc::new(move |socket: TcpStream| {
            let mut reader = BufReader::new(&socket);
            let mut request = Message::read_head(&mut reader)?;
            let length = request
                .get_header("content-length")
                .map_or(0, |length| length.parse().unwrap());
            reader.take(length).read_to_end(&mut request.body)?;
            log.lock().unwrap().push(request.clone());
            respond(&request).write_to(&socket)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let serve = Arc::clone(&serve);
                std::thread::spawn(move || serve(socket));
            }
        });
        Self { endpoint, requests }
    }

    /// Returns the requests since the last call.
    pub fn take_requests(&self) -> Vec<Message> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Message {
    pub fn new_response(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let response = Self {
            start_line: format!("HTTP/1.1 {status} Status"),
            headers: Vec::new(),
            body: Vec::new(),
        };
        response.with_body(body)
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(found, _)| found == name)?;
        Some(value)
    }

    pub fn with_header(self, name: &str, value: &str) -> Self {
        let mut message = self.without_header(name);
        message.headers.push((name.into(), value.into()));
        message
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(found, _)| found != name);
        self
    }

    pub fn with_body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        let length = self.body.len().to_string();
        self.with_header("content-length", &length)
    }

    pub fn into_chunked(mut self) -> Self {
        let encode =
            |chunk: &[u8]| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
        let chunks: Vec<_> = self
            .body
            .chunks(50_000)
            .chain([&[][..]])
            .map(encode)
            .collect();
        self.body = chunks.concat();
        self.without_header("content-length")
            .with_header("transfer-encoding", "chunked")
    }

    /// Sends this request to `endpoint`, and returns the response.
    pub fn forward_to(&self, endpoint: &str) -> Self {
        let socket = TcpStream::connect(endpoint.trim_prefix("http://")).unwrap();
        self.clone().write_to(&socket).unwrap();
        let mut reader = BufReader::new(socket);
        let mut response = Self::read_head(&mut reader).unwrap();
        reader.read_to_end(&mut response.body).unwrap();
        response
    }

    fn read_head(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = reader
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let start_line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let headers = lines.filter_map(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_ascii_lowercase(), value.trim().to_owned()))
        });
        Ok(Self {
            start_line,
            headers: headers.collect(),
            body: Vec::new(),
        })
    }

    fn write_to(self, mut socket: &TcpStream) -> io::Result<()> {
        let message = self.with_header("connection", "close");
        let mut head = message.start_line + "\r\n";
        for (name, value) in message.headers {
            head += &format!("{name}: {value}\r\n");
        }
        socket.write_all(&[head.as_bytes(), b"\r\n", &message.body].concat())
    }
}
