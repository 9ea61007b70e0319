//! From a file's bytes to its text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::read::MultiGzDecoder;

/// Compressions that are not read: how their files begin, and the program that unpacks them.
const FOREIGN: [(&[u8], &str); 6] = [
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"\x1f\x9d", "compress"),
];

/// Up to `len` of the first bytes of `input`, and the whole of it again.
pub(crate) fn peek<R: Read>(mut input: R, len: u64) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    input.by_ref().take(len).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

/// The bytes of `input`, unpacked if it is gzipped. Any other compression is refused by name.
pub(crate) fn unpack<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (start, whole) = peek(input, 6)?;
    if let Some((_, program)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
        let cause = format!("the file is compressed with {program}; unpack it first, or use gzip");
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    Ok(if start.starts_with(b"\x1f\x8b") { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}

/// The text of `input`, gzipped or not, as UTF-8. With the `cli` feature a byte order mark is obeyed and
/// dropped. Text without one passes as it is, so a stray byte in it is the caller's to judge.
pub(crate) fn decode<'a>(input: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
    let bytes = unpack(input)?;
    #[cfg(feature = "cli")]
    let bytes = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    Ok(BufReader::new(bytes))
}

/// Appends text to `line` up to and including the next line feed or carriage return, and gives that byte.
/// It stops without one at the end of the input, or once `line` holds `most` bytes.
pub(crate) fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>, most: usize) -> io::Result<Option<u8>> {
    while line.len() < most {
        let ready = match input.fill_buf() {
            Ok([]) => break,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            ready => ready?,
        };
        let ready = &ready[..ready.len().min(most - line.len())];
        let end = memchr::memchr2(b'\n', b'\r', ready);
        let len = end.map_or(ready.len(), |end| end + 1);
        line.extend_from_slice(&ready[..len]);
        input.consume(len);
        if end.is_some() {
            return Ok(line.last().copied());
        }
    }
    Ok(None)
}
