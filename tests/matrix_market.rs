//! Reading files as people save them, refusing broken ones, and writing files that read back.

use std::io::Write;

use wavelin::{ErrorKind, F8E4M3, HostCsr, HostMatrix, f16};

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";
const SYMMETRIC: &str = "%%MatrixMarket matrix coordinate real symmetric\n";

fn read(bytes: impl AsRef<[u8]>) -> wavelin::Result<HostMatrix<f32>> {
    HostMatrix::read_mtx(bytes.as_ref())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_spelling_gives_the_same_matrix() {
    let plain = format!("{GENERAL}2 2 3\n1 1 150\n2 1 -0.25\n1 2 -0.25\n");
    let spellings = [
        plain.clone().into_bytes(),
        gzip(&plain),
        plain.replace('\n', "\r\n").into_bytes(),
        plain.replace('\n', "\r").into_bytes(),
        plain.replace(' ', "\t").to_uppercase().into_bytes(),
        format!("\u{feff}{}", plain.trim_end()).into_bytes(),
        plain.replace('\n', "  \n\n  % note\n  ").into_bytes(),
        [GENERAL.as_bytes(), b"% caf\xe9\n2 2 4\n1 1 1.0D+02\n1 1 +5d1\n2 1 -.25\n1 2 -2.5E-1 % last\n"].concat(),
        format!("{GENERAL}2. 2.0 3e0\n1.0e+00 1.0e+00 150\n2.0 1 -.25\n1 0.2D1 -0.25\n").into_bytes(),
        format!("{SYMMETRIC}2 2 2\n1 1 150\n2 1 -0.25\n").into_bytes(),
        format!("{SYMMETRIC}2 2 2\n1 2 -0.25\n1 1 150\n").into_bytes(),
        b"%%MatrixMarket matrix array real general\n2 2\n150\n-0.25\n-0.25\n0\n".to_vec(),
        b"%%MatrixMarket matrix array real symmetric\n2 2\n150\n-0.25\n0\n".to_vec(),
    ];
    for bytes in spellings {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(read(&bytes).unwrap().values(), [150.0, -0.25, -0.25, 0.0], "{text}");
        let sparse = HostCsr::<f32>::read_mtx(&bytes[..]).unwrap();
        assert_eq!(sparse.triplets().collect::<Vec<_>>(), [(0, 0, 150.0), (0, 1, -0.25), (1, 0, -0.25)], "{text}");
    }
}

#[test]
fn skew_and_pattern_files_are_expanded() {
    let skew = read("%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n2\n3\n").unwrap();
    assert_eq!(skew.values(), [0.0, 1.0, 2.0, -1.0, 0.0, 3.0, -2.0, -3.0, 0.0]);
    let pattern = read("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n").unwrap();
    assert_eq!(pattern.values(), [0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn numbers_are_read_as_scipy_and_fortran_write_them() {
    let text = "%%MatrixMarket matrix array unsigned-integer general\n1 1\n7\n";
    assert_eq!(read(text).unwrap().values(), [7.0]);
    let text = format!("{GENERAL}2 1 2\n1 1 0.1234567-100\n2 1 -.5+101\n");
    assert_eq!(HostMatrix::<f64>::read_mtx(text.as_bytes()).unwrap().values(), [0.1234567e-100, -5e100]);
}

#[test]
fn a_value_is_rounded_once() {
    let one = |value: &str| format!("{GENERAL}1 1 1\n1 1 {value}\n");
    let half = |value| HostMatrix::<f16>::read_mtx(one(value).as_bytes()).unwrap().values()[0].to_f64();
    assert_eq!([half("1.00048829"), half("65519.999")], [1.0009765625, 65504.0]);
    assert_eq!(HostMatrix::<F8E4M3>::read_mtx(one("1.0625000001").as_bytes()).unwrap().values()[0].to_f32(), 1.125);

    let text = format!("{GENERAL}1 1 2\n1 1 100000001\n1 1 -100000000\n");
    assert_eq!(read(&text).unwrap().values(), [1.0]);
    assert_eq!(HostCsr::<f32>::read_mtx(text.as_bytes()).unwrap().triplets().collect::<Vec<_>>(), [(0, 0, 1.0)]);
}

#[test]
fn a_sparse_row_is_not_lost_to_the_range() {
    let read = |body: &str| HostCsr::<f32>::read_mtx(format!("{GENERAL}2 2 2\n{body}").as_bytes());
    assert!(read("1 1 1\n2 2 1e-50\n").unwrap_err().to_string().contains("row 2, column 2"));
    assert_eq!(read("1 1 1\n1 2 1e-50\n").unwrap().triplets().collect::<Vec<_>>(), [(0, 0, 1.0), (0, 1, 0.0)]);
    let error = HostCsr::<f64>::read_mtx(format!("{GENERAL}1 1 2\n1 1 1e308\n1 1 1e308\n").as_bytes()).unwrap_err();
    assert!(error.to_string().contains("too large for f64"), "{error}");
}

#[test]
fn a_broken_file_is_refused_with_its_line_and_cause() {
    let general = |body: &str| format!("{GENERAL}{body}").into_bytes();
    let whole = gzip(&format!("{GENERAL}1 1 1\n1 1 1\n"));
    let cases = [
        (Vec::new(), "line 1: the file is empty"),
        (b"1,2\n3,4\n".to_vec(), "line 1: expected a banner"),
        (GENERAL.replace("real", "quaternion").into_bytes(), "line 1: `quaternion` is not a known field"),
        (general(""), "ends before its size line"),
        (general("2 2\n"), "line 2: expected the sizes `rows columns entries`"),
        (general("2 -2 1\n"), "line 2: expected the sizes"),
        (general("2 2 2\n1 1 1\n"), "ends after 1 of the 2 entries"),
        (general("2 2 1\n1 1 1\n2 2 1\n"), "line 4: there is more than the 1 entries"),
        (general("2 2 1\n0 1 1\n"), "line 3: row `0` is not a whole number from 1 to 2"),
        (general("2 2 1\n1.5 1 1\n"), "line 3: row `1.5` is not a whole number"),
        (general("2 2 1\n1 1 2024-001\n"), "line 3: `2024-001` is not a number"),
        (general("2 2 1\n1 1 1e-50\n"), "row 1, column 1, of size 1e-50, is too small for f32"),
        (general("2 2 2\n1 2 3e38\n1 2 3e38\n"), "row 1, column 2, of size 6e38, is too large for f32"),
        (general("2 2 1\n1 3 1\n"), "line 3: column `3`"),
        (general("2 2 1\n1 1\n"), "line 3: the entry has no value"),
        (general("2 2 1\n1 1 1,5\n"), "line 3: `1,5` is not a number"),
        (general("2 2 1\n1 1 1 2\n"), "line 3: unexpected `2`"),
        (general("2 2 1\n1 1 1e39\n"), "line 3: `1e39` is too large for f32"),
        (general("2 2 2\r\n\r1 1 1\r1 1 x\r\n"), "line 5: `x` is not a number"),
        (general(&"1".repeat(2 << 20)), "line 2: the line is longer"),
        (format!("{SYMMETRIC}2 3 0\n").into_bytes(), "must be square"),
        (format!("{SYMMETRIC}2 2 2\n2 1 1\n1 2 1\n").into_bytes(), "line 4: the file has entries on both sides"),
        (whole[..whole.len() - 6].to_vec(), "damaged or cut short"),
    ];
    for (bytes, cause) in cases {
        let error = read(&bytes).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Parse && error.to_string().contains(cause),
            "wanted `{cause}`, got: {error}"
        );
    }
}

#[test]
fn a_size_that_only_the_header_claims_is_refused() {
    for side in [99_999_999_999u64, 2_000_000_000, 5_000_000] {
        let text = format!("{GENERAL}{side} {side} 1\n1 1 1\n");
        for error in [read(&text).unwrap_err(), HostCsr::<f32>::read_mtx(text.as_bytes()).unwrap_err()] {
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().contains("the header claims"),
                "{error}"
            );
        }
        let array = format!("%%MatrixMarket matrix array real general\n{side} {side}\n1\n");
        assert!(read(array).unwrap_err().to_string().contains("but the limit is 2147483647"));
    }
    let array = "%%MatrixMarket matrix array real general\n40000 40000\n1\n";
    assert!(read(array).unwrap_err().to_string().contains("ends after 1 of"));
    let empty_rows = HostCsr::<f32>::read_mtx(format!("{GENERAL}1000000 2000000000 1\n1 1 1\n").as_bytes()).unwrap();
    assert_eq!((empty_rows.nrows(), empty_rows.ncols()), (1_000_000, 2_000_000_000));
}

#[test]
fn written_values_read_back_bit_for_bit() {
    let folder = tempfile::tempdir().unwrap();
    // The last is the one value whose shortest form changes when it is read through f64.
    let mut values =
        vec![0.1, -0.0, f32::MAX, f32::MIN_POSITIVE, 1e-45, f32::NEG_INFINITY, f32::NAN, f32::from_bits(0x15ae_43fd)];
    values.extend((0..1000u32).map(|i| f32::from_bits(i.wrapping_mul(2_654_435_761) & 0xbfff_ffff)));
    let matrix = HostMatrix::from_col_major((4, 252), values).unwrap();
    for name in ["a.mtx", "a.mtx.gz"] {
        matrix.save_mtx(folder.path().join(name)).unwrap();
        let back = HostMatrix::<f32>::open_mtx(folder.path().join(name)).unwrap();
        assert_eq!((back.nrows(), back.ncols()), (4, 252));
        assert!(back.values().iter().zip(matrix.values()).all(|(x, y)| x.to_bits() == y.to_bits()));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);

    let halves = HostMatrix::from_col_major((0x7c00, 1), (0..0x7c00).map(f16::from_bits).collect()).unwrap();
    let mut text = Vec::new();
    halves.write_mtx(&mut text).unwrap();
    assert_eq!(HostMatrix::read_mtx(&text[..]).unwrap(), halves);
}
