//! Every format gives the matrix that was saved in it, or an error that names the cause.

use std::fs::{self, File};

use zip::CompressionMethod::{Deflated, Stored};

use crate::make::{damage, gzip, integers, npy, npy_header, npz, sparse, tar};
use crate::shell::{A, Ran, Shell};

const BY_ROWS: [f64; 9] = [2.0, 9.0, 0.0, 1.0, 4.0, 0.0, 3.0, -1.0, 8.0];
const BY_COLUMNS: [f64; 9] = [2.0, 1.0, 3.0, 9.0, 4.0, -1.0, 0.0, 0.0, 8.0];

fn data(values: &[f64]) -> Vec<u8> {
    npy("<f8", &format!("({},)", values.len()), values)
}

fn csr(indptr: &[i32], indices: &[i32]) -> Vec<u8> {
    let parts = [("indptr", integers(indptr)), ("indices", integers(indices))];
    sparse("csr", [3, 3], data(&[2.0, 9.0, 1.0, 4.0, 3.0, -1.0, 8.0]), &parts)
}

/// Each holds the matrix `A`.
fn forms_of_a() -> Vec<Vec<u8>> {
    let other = "%%MatrixMarket matrix array real general\n1 1\n7\n";
    let (listed, rows, cols) =
        ([8.0, 2.0, 4.0, 1.0, 4.0, 3.0, -1.0, 5.0], [2, 0, 0, 1, 1, 2, 2, 0], [2, 0, 1, 0, 1, 0, 1, 1]);
    let coords: Vec<_> = rows.into_iter().chain(cols).map(f64::from).collect();
    let csc = [("indptr", integers(&[0, 3, 6, 7])), ("indices", integers(&[0, 1, 2, 0, 1, 2, 2]))];
    let bsr = [("indptr", integers(&[0, 3])), ("indices", integers(&[0, 1, 2]))];
    // The sevens lie outside the matrix.
    let diagonals = npy("<f8", "(4, 3)", &[3.0, 7.0, 7.0, 1.0, -1.0, 7.0, 2.0, 4.0, 8.0, 7.0, 9.0, 0.0]);
    vec![
        gzip(tar(&[("a/a_b.mtx", other), ("a/._a.mtx", "?"), ("a/a.mtx", A), ("a/a_x.mtx", other), ("a/a.txt", "?")])),
        tar(&[("mine.mtx", A)]),
        [0xfeff].into_iter().chain(A.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        gzip([0xfeff].into_iter().chain(A.encode_utf16()).flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
        npy("<f8", "(3, 3)", &BY_ROWS),
        gzip(npy(">f4", "(3, 3) F", &BY_COLUMNS)),
        npz(Stored, &[("arr_0", npy("<i8", "(3, 3)", &BY_ROWS))]),
        npz(Deflated, &[("data", npy("<f2", "(3, 3) F", &BY_COLUMNS))]),
        csr(&[0, 2, 4, 7], &[0, 1, 0, 1, 0, 1, 2]),
        sparse("csc", [3, 3], data(&[2.0, 1.0, 3.0, 9.0, 4.0, -1.0, 8.0]), &csc),
        sparse("coo", [3, 3], data(&listed), &[("row", integers(&rows)), ("col", integers(&cols))]),
        sparse("coo", [3, 3], data(&listed), &[("coords", npy("<i8", "(2, 8)", &coords))]),
        sparse("bsr", [3, 3], npy("<f8", "(3, 3, 1)", &BY_COLUMNS), &bsr),
        sparse("dia", [3, 3], diagonals, &[("offsets", integers(&[-2, -1, 0, 1]))]),
    ]
}

#[test]
fn every_format_serves_every_command_from_a_file_or_standard_input() {
    let shell = Shell::new();
    for bytes in forms_of_a() {
        shell.write("m", bytes);
        assert_eq!(shell.result("gemm m b.mtx"), "3 2, 121, 54, 313, 170, 76, 394");
        assert_eq!(shell.result("trsm m --rhs b.mtx"), "3 2, 1, 3, 5, 2, 4, 6");
        assert_eq!(shell.result("trsm a.mtx --rhs m"), "3 3, 1, 0, 0, 4.5, -0.125, -1.828125, 0, 0, 1");
        assert_eq!(shell.json("solve m -o out.mtx")[0]["type"], "f64");
        assert_eq!(shell.json("bench trsm m --seconds 0.001")[0]["status"], "passed");
        let ran =
            Ran::of(shell.command("cpu", "trsm - --upper -o - --json").stdin(File::open(shell.path("m")).unwrap()));
        assert_eq!(
            ran.stdout, "%%MatrixMarket matrix array real general\n3 1\n-0.625\n0.25\n0.125\n",
            "{}",
            ran.stderr
        );
        assert!(ran.stderr.contains(r#""rows":3"#) && !shell.path("-").exists(), "{}", ran.stderr);
    }
    shell.refuses("gemm - -", "only once");
}

#[test]
fn every_dtype_and_byte_order_is_read_in_a_type_that_holds_it() {
    let shell = Shell::new();
    shell.write("eye", npy("<f4", "(2, 2)", &[1.0, 0.0, 0.0, 1.0]));
    for order in ["<", ">"] {
        for (dtypes, values, ty, wanted) in [
            ("b1", &[1.0, 0.0][..], "f64", "1, 0"),
            ("i1 i2 i4 i8", &[-3.0, 100.0], "f64", "-3, 100"),
            ("u1 u2 u4 u8", &[3.0, 200.0], "f64", "3, 200"),
            ("f2 f4", &[-1.5, 0.25], "f32", "-1.5, 0.25"),
            ("f8", &[0.1, 1e300], "f64", "0.1, 1e300"),
            ("c8", &[1.0, 2.0, 3.0, -4.0], "c32", "1 2, 3 -4"),
            ("c16", &[1.0, 0.1, 3.0, -4.0], "c64", "1 0.1, 3 -4"),
        ] {
            for dtype in dtypes.split(' ') {
                shell.write("v", npy(&format!("{order}{dtype}"), "(2,)", values));
                for line in ["gemm eye v", "trsm eye --rhs v"] {
                    assert_eq!(shell.result(line), format!("2 1, {wanted}"), "{order}{dtype}");
                    assert_eq!(shell.json(&format!("{line} -o out.mtx"))[0]["type"], ty, "{order}{dtype}");
                }
            }
        }
    }
}

#[test]
fn a_result_named_npy_is_numpys_format() {
    let shell = Shell::new();
    shell.write("v", "2\n13\n40\n");
    shell.write("z", npy("<c8", "(1, 1)", &[1.0, 2.0]));
    let product = [121.0, 170.0, 54.0, 76.0, 313.0, 394.0];
    for (line, dtype, shape, values) in [
        ("gemm a.mtx b.mtx", "<f8", &[3, 2][..], &product[..]),
        ("gemm a.mtx b.mtx --out-type f16", "<f2", &[3, 2], &product),
        ("gemm a.mtx v --out-type bf16", "<f4", &[3], &[121.0, 54.0, 312.0]),
        ("trsm a.mtx --rhs v", "<f8", &[3], &[1.0, 3.0, 5.0]),
        ("gemm z z", "<c8", &[1, 1], &[-3.0, 4.0]),
    ] {
        shell.json(&format!("{line} -o out.NPY"));
        let bytes = fs::read(shell.path("out.NPY")).unwrap();
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        assert_eq!((file.dtype().descr(), file.shape(), file.order()), (format!("'{dtype}'"), shape, npyz::Order::C));
        assert_eq!(file.into_inner(), &npy(dtype, "()", values)[npy(dtype, "()", &[]).len()..], "{line}");
    }
}

#[test]
fn a_plain_column_is_read_as_people_save_it() {
    let shell = Shell::new();
    for text in [
        "2\n13\n40\n",
        "# from savetxt\n2.000000000000000000e+00\n1.3e+01\n4.0e+01\n",
        "\u{feff}Loads, in kN\r\n\r\n\"b\"\r\n\"2\"\r\n13,\r\n;\r\n +40\t\r\n\r\n",
    ] {
        shell.write("v", text);
        assert_eq!(shell.result("trsm a.mtx --rhs v"), "3 1, 1, 3, 5", "{text}");
    }
    for (text, cause) in [
        ("2,5\n13\n40\n", "line 1: `2,5` is not a number"),
        ("1 1 2\n2 1 13\n3 1 40\n", "one number a line"),
        ("NA\n2\n13\n40\n", "line 1: `NA`"),
        ("about 2\n13\n40\n", "line 1: `about 2`"),
        ("2\n\"\"\n13\n40\n", "line 2: the value is missing"),
        ("#DIV/0!\n2\n13\n40\n", "line 1: `#DIV/0!`"),
        ("2\n#N/A\n13\n40\n", "line 2: `#N/A`"),
        ("2\n13\n40\nTotal\n55\n", "line 4: `Total`"),
        ("MATLAB 5.0 MAT-file\n", "starts with `MATLAB 5.0"),
        ("2\0\n\x001\x003\0\n\0", "UTF-16"),
        (&format!("My matrix\n{A}"), "line 2: the Matrix Market banner must be the first line"),
    ] {
        shell.write("v", text);
        shell.refuses("trsm a.mtx --rhs v", cause);
    }
}

#[test]
fn a_file_that_may_be_cut_in_its_last_number_is_pointed_out() {
    let shell = Shell::new();
    shell.write("cut.mtx", A.trim_end());
    shell.write("cut.txt", "2\n13\n4");
    let said = |line| shell.run_on("cpu", &format!("trsm {line} -o out.mtx")).stderr;
    assert!(said("cut.mtx").contains("cut.mtx: the last line, 9, has no end"));
    assert!(said("a.mtx --rhs cut.txt --json").contains("cut.txt: the last line, 3, has no end"));
    assert!(!said("a.mtx --rhs b.mtx").contains("no end"));
}

#[test]
fn a_broken_or_foreign_file_is_refused_with_its_cause() {
    let shell = Shell::new();
    let (array, archive) = (npy("<f8", "(3, 3)", &BY_ROWS), tar(&[("a/a.mtx", A)]));
    let (zipped, changed) = (npz(Stored, &[("a", array.clone())]), [9f64, 7.0].map(f64::to_le_bytes));
    let cases = [
        (b"BZh91AY&SY".to_vec(), "compressed with bzip2"),
        (b"\xfd7zXZ\0\0\x04".to_vec(), "compressed with xz"),
        (b"\x28\xb5\x2f\xfd\x24".to_vec(), "compressed with zstd"),
        (tar(&[("a/a.rb", "?")]), "holds no matrix"),
        (tar(&[("a.mtx", A), ("b.mtx", A)]), "both `a.mtx` and `b.mtx`"),
        (archive[..540].to_vec(), "cut short"),
        (damage(gzip(&archive), b"3 3 8", b"3 3 9"), "damaged"),
        (array[..array.len() - 1].to_vec(), "cut short"),
        (array[..20].to_vec(), "header is cut short"),
        (array.repeat(2), "more data after the array"),
        (damage(array.clone(), b"shape", b"sizes"), "header is damaged"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "longer than the limit"),
        (npy_header(&"[".repeat(5000)), "not plain numbers"),
        (npy("<f8", "(4294967296, 4294967296)", &[]), "impossible shape"),
        (npy("<f8", "(100000, 100000)", &[1.0]), "the limit is 2147483647"),
        (npy("<f8", "(40000, 40000)", &[1.0]), "cut short"),
        (npy("<f8", "(1, 3, 3)", &BY_ROWS), "3 axes"),
        (npy("|O", "(3, 3)", &[]), "the dtype '|O' is not read"),
        (zipped[..zipped.len() - 30].to_vec(), "zip archive is damaged"),
        (damage(zipped, &changed[0], &changed[1]), "damaged"),
        (npz(Stored, &[("a", array.clone()), ("b", array)]), "holds [a.npy, b.npy]"),
        (csr(&[0, 4, 2, 7], &[0, 1, 0, 1, 0, 1, 2]), "`indptr` must rise"),
        (csr(&[0, 2, 4, 7], &[0, 1, 0, 1, 0, 1, 3]), "indices: element 6 is 3, outside 0 to 2"),
        (csr(&[0, 2, 4, 7], &[0, 1]), "`indices` must be integers of shape [7]"),
        (sparse("csr", [3, 3], data(&[]), &[]), "lacks its array `indptr`"),
        (sparse("lil", [3, 3], data(&[]), &[]), "found `lil`"),
        (sparse("csr", [2_000_000_000; 2], data(&[]), &[]), "the header claims"),
    ];
    for (bytes, cause) in cases {
        shell.write("m", bytes);
        shell.refuses("trsm m", cause);
    }
}
