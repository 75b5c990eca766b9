//! Reads and writes the files that arguments name.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

/// A fault, with the path that it is of.
pub fn fault(path: &Path, why: impl Display) -> String {
    format!("{}: {why}", path.display())
}

/// The bytes of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut text).map(|_| text)
    } else {
        std::fs::read(path)
    };
    read.map_err(|why| fault(path, why))
}

pub fn write(path: &Path, text: String) -> Result<(), String> {
    std::fs::write(path, text).map_err(|why| fault(path, why))
}
