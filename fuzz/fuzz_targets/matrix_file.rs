//! Any matrix file of the command line: the sparse and the dense reader agree, and `.npy` reads back.
#![no_main]

use wavelin::__private::files::{Beside, MatrixFile, write_npy};
use wavelin::{Complex64, ElementType, F8E4M3};

/// Larger ones are only read, which keeps each run short.
const MAX_COMPARED: u64 = 4096;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let open = || MatrixFile::read(bytes, "input");
    let Ok(file) = open() else { return };
    let (nrows, ncols) = file.shape();
    let _ = open().unwrap().dense::<F8E4M3>(Beside::Row);
    let Ok(sparse) = file.sparse::<Complex64>(Beside::Nothing) else { return };
    if nrows.saturating_mul(ncols) > MAX_COMPARED {
        return;
    }
    let dense = open().unwrap().dense::<Complex64>(Beside::Nothing).unwrap();
    let mut written = Vec::new();
    write_npy(&dense, ElementType::C64, false, &mut written).unwrap();
    let back = MatrixFile::read(&written[..], "written").unwrap().dense::<Complex64>(Beside::Nothing).unwrap();
    assert_eq!(format!("{back:?}"), format!("{dense:?}"));

    let mut unmatched = dense.into_values();
    for (row, col, value) in sparse.triplets() {
        let other = std::mem::take(&mut unmatched[(col * nrows + row) as usize]);
        assert!(value == other || (value.is_nan() && other.is_nan()));
    }
    assert!(unmatched.iter().all(|&value| value == Complex64::ZERO));
});
