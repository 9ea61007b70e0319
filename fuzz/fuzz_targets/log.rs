//! The text that is reported for a call reads as the same call.
#![no_main]

use wavelin::__private::replay::Log;

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    for logged in Log::read(log).map(|log| log.calls).unwrap_or_default() {
        let again = Log::read(logged.text.as_bytes()).unwrap().calls;
        assert_eq!(format!("{:?}", again[0].call), format!("{:?}", logged.call));
        if let Ok(call) = logged.call {
            assert!(call.flops() >= 0.0, "{call}");
        }
    }
});
