//! The sparse and the dense reader agree, and what is read can be written and read back.
#![no_main]

use wavelin::{Complex64, F8E4M3, HostCsr, HostMatrix};

/// Larger ones are only read, which keeps each run short.
const MAX_COMPARED: usize = 4096;

fn is_same(x: Complex64, y: Complex64) -> bool {
    x == y || (x.is_nan() && y.is_nan())
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let sparse = HostCsr::<Complex64>::read_mtx(file);
    // Its small elements keep a large claimed size cheap.
    let _ = HostMatrix::<F8E4M3>::read_mtx(file);
    let Ok(sparse) = sparse else { return };
    if sparse.nrows().saturating_mul(sparse.ncols()) > MAX_COMPARED as u64 {
        return;
    }
    let dense = HostMatrix::<Complex64>::read_mtx(file).unwrap();
    assert_eq!((dense.nrows(), dense.ncols()), (sparse.nrows(), sparse.ncols()));
    let mut scattered = vec![Complex64::ZERO; dense.values().len()];
    sparse.triplets().for_each(|(row, col, value)| scattered[(col * sparse.nrows() + row) as usize] = value);
    let mut written = Vec::new();
    dense.write_mtx(&mut written).unwrap();
    for values in [&scattered, HostMatrix::read_mtx(&written[..]).unwrap().values()] {
        assert!(values.len() == scattered.len() && values.iter().zip(dense.values()).all(|(&x, &y)| is_same(x, y)));
    }
});
