//! A proxy on loopback that spoils the requests it is told to. Each connection carries one request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status, and does not ask the server.
    Status(u16),
    ResetBefore,
    /// The server acts, and its answer is lost.
    ResetAfter,
    /// Closes the connection halfway through the body.
    Cut,
    /// Falls silent there instead, until the client gives up.
    Stall,
    /// Delivers the answer in seven pieces, a second apart.
    Trickle,
    /// Forwards the request without this header, whose name is in lower case.
    DropHeader(&'static str),
    /// Forwards the request with quotes around its unquoted `If-Match`, as the server expects.
    QuoteIfMatch,
}

/// `decide` sees the head of each request, and is called for one at a time. Gives the proxy's base URL.
pub fn proxy(endpoint: &str, decide: impl FnMut(&str) -> Option<Fault> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let (server, decide) = (
        endpoint.replace("http://", ""),
        Arc::new(Mutex::new(decide)),
    );
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, decide) = (server.clone(), Arc::clone(&decide));
            std::thread::spawn(move || {
                relay(&client, &server, |head| decide.lock().unwrap()(head))
            });
        }
    });
    base
}

/// The value of a header whose name is given in lower case.
pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn relay(
    mut client: &TcpStream,
    server: &str,
    decide: impl FnOnce(&str) -> Option<Fault>,
) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let fault = decide(&head);
    if fault == Some(Fault::ResetBefore) {
        return Ok(());
    }
    let mut body =
        vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    if let Some(Fault::Status(status)) = fault {
        return write!(
            client,
            "HTTP/1.1 {status} No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
        );
    }

    match (fault, header(&head, "if-match")) {
        (Some(Fault::DropHeader(name)), _) => {
            head = head.replace(&format!("\r\n{name}:"), "\r\nx-dropped:")
        }
        (Some(Fault::QuoteIfMatch), Some(e_tag)) => {
            head = head.replace(e_tag, &format!("\"{e_tag}\""))
        }
        _ => {}
    }
    let (mut server, mut answer) = (TcpStream::connect(server)?, Vec::new());
    let head = head.replacen("\r\n", "\r\nconnection: close\r\n", 1);
    server.write_all(&[head.as_bytes(), &body].concat())?;
    // MinIO answers a failed precondition without reading the body, and so resets the connection.
    if let Err(error) = server.read_to_end(&mut answer)
        && answer.is_empty()
    {
        return Err(error);
    }
    let head_bytes = memchr::memmem::find(&answer, b"\r\n\r\n").unwrap_or(0);
    let half = &answer[..head_bytes.midpoint(answer.len())];
    match fault {
        Some(Fault::ResetAfter) => Ok(()),
        Some(Fault::Cut) => client.write_all(half),
        Some(Fault::Stall) => client
            .write_all(half)
            .and_then(|()| reader.read(&mut [0]).map(drop)),
        Some(Fault::Trickle) => answer
            .chunks(answer.len().div_ceil(7))
            .try_for_each(|piece| {
                client.write_all(piece)?;
                std::thread::sleep(Duration::from_secs(1));
                Ok(())
            }),
        _ => client.write_all(&answer),
    }
}
