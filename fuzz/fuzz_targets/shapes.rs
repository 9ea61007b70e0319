//! The shapes that a file gives read the same when they are written out plainly.
#![no_main]

use wavelin::__private::timing::{GemmShape, ShapesFile};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(file) = ShapesFile::read(file) else { return };
    // A packed file may hold more rows than fit the limit when written in full.
    for shapes in file.shapes.chunks(1000) {
        let mut plain = String::from("m,n,k,trans_a,trans_b,batch,order\n");
        for &GemmShape { m, n, k, trans_a, trans_b, batch, col_major } in shapes {
            assert!(![m, n, k, batch].contains(&0));
            plain += &format!("{m},{n},{k},{trans_a},{trans_b},{batch},{}\n", if col_major { "col" } else { "row" });
        }
        assert_eq!(ShapesFile::read(plain.as_bytes()).unwrap().shapes, shapes);
    }
});
