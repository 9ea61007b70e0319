//! A tuning file that opens is still whole after it is saved and opened again.
#![no_main]

use wavelin::__private::timing::TuningFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = TuningFile::read(bytes) else { return };
    let again = TuningFile::read(&serde_json::to_vec_pretty(&file).unwrap()[..]).unwrap();
    assert_eq!(format!("{again:?}"), format!("{file:?}"));
});
