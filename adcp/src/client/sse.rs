//! Splits a stream of server-sent events into their data.

use crate::wire::http::without_bom;

/// The state between chunks. Each byte is looked at once.
#[derive(Default)]
pub(super) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
    /// The id of the event that is being read, and that of the last whole one.
    id: Option<Vec<u8>>,
    pub last_id: Option<Vec<u8>>,
    /// How many milliseconds the server wants before a reconnection.
    pub retry: Option<u64>,
}

impl Events {
    /// Takes the next chunk, and returns the data of each event that it completes.
    pub(super) fn push(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if std::mem::take(&mut self.after_return) && piece == b"\n" {
                continue;
            }
            match piece.split_last() {
                Some((end @ (b'\n' | b'\r'), text)) => {
                    self.after_return = *end == b'\r';
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        events
    }

    /// Forgets the part of an event that a closed stream has left.
    pub(super) fn reconnect(&mut self) {
        *self = Events { last_id: self.last_id.take(), retry: self.retry, ..Events::default() };
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        if self.line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.is_empty());
        }
        let line = without_bom(&self.line);
        if let Some(value) = line.strip_prefix(b"data:") {
            // The data is JSON, to which the space after the colon and the line ends are nothing.
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        } else if let Some(id) = line.strip_prefix(b"id:") {
            self.id = Some(id.trim_ascii_start().to_vec());
        } else if let Some(wait) = line.strip_prefix(b"retry:") {
            self.retry = String::from_utf8_lossy(wait).trim().parse().ok().or(self.retry);
        }
        self.line.clear();
        None
    }
}
