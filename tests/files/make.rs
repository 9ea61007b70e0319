//! Files as NumPy, SciPy and tar make them.

use std::io::{Cursor, Write};

use zip::CompressionMethod;

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn tar(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn npy_header(dictionary: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(dictionary.len() as u16 + 1).to_le_bytes()[..], dictionary.as_bytes(), b"\n"].concat()
}

/// `shape` is as Python prints it, with ` F` after it for Fortran order. A complex value takes two of `values`.
pub fn npy(dtype: &str, shape: &str, values: &[f64]) -> Vec<u8> {
    let (shape, fortran) = shape.strip_suffix(" F").map_or((shape, "False"), |shape| (shape, "True"));
    let mut bytes = npy_header(&format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}"));
    for &value in values {
        let mut item = match &dtype[1..] {
            "f2" => wavelin::f16::from_f64(value).to_le_bytes().to_vec(),
            "f4" | "c8" => (value as f32).to_le_bytes().to_vec(),
            "f8" | "c16" => value.to_le_bytes().to_vec(),
            integer => (value as i64).to_le_bytes()[..integer[1..].parse().unwrap()].to_vec(),
        };
        if dtype.starts_with('>') {
            item.reverse();
        }
        bytes.extend(item);
    }
    bytes
}

pub fn npz(method: CompressionMethod, arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        let options = zip::write::SimpleFileOptions::default().compression_method(method).large_file(true);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn integers(values: &[i32]) -> Vec<u8> {
    npy("<i4", &format!("({},)", values.len()), &values.iter().map(|&value| value.into()).collect::<Vec<_>>())
}

pub fn sparse(format: &str, shape: [i32; 2], data: Vec<u8>, indices: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let format = [npy("|S3", "()", &[]), format.into()].concat();
    npz(
        CompressionMethod::Deflated,
        &[indices, &[("format", format), ("shape", integers(&shape)), ("data", data)]].concat(),
    )
}

/// `bytes` with the first `from` changed to `to`, which is as long.
pub fn damage(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..][..to.len()].copy_from_slice(to);
    bytes
}
