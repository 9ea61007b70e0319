//! Programs, command lines and a tuning file from each release, which every later one must still take.
//!
//! Nothing in a release's folder is ever edited. If one of these fails, the change that broke it is wrong.

mod checks;

/// The tests of the release in this folder. `tuned` has commands that end up with a winner from its tuning file, each with
/// the end of that winner's name.
macro_rules! release {
    (
        $folder:ident,
        checksum: $checksum:literal,
        tuned: $tuned:expr,
        programs: [$($(#[cfg($needs:meta)])? $(#[ignore = $why:literal])? $name:ident,)+],
    ) => {
        mod $folder {
            use crate::checks::Release;

            const RELEASE: Release = Release(concat!("tests/compat/", stringify!($folder)));

            $(
                // A later compiler's lints cannot be answered there.
                #[allow(warnings, clippy::all)]
                $(#[cfg($needs)])? mod $name;

                $(#[cfg($needs)])? $(#[ignore = $why])? #[test] fn $name() { $name::main().unwrap() }
            )+

            #[test]
            fn command_lines() {
                RELEASE.run_commands();
            }

            #[test]
            fn the_tuning_file_is_used_and_kept_whole() {
                RELEASE.use_tuning_file(&$tuned);
            }

            #[test]
            fn nothing_frozen_has_changed() {
                assert_eq!(RELEASE.checksum(), $checksum);
            }
        }
    };
}

release! {
    v0_1,
    checksum: "f9edffa1288d17d51b84a6805c95a00abc52af15166787e14baf31ec0db2e986",
    tuned: [("bench gemm 8x9x600", "split-3")],
    programs: [
        api,
        attention_scores,
        batched_dot,
        fp8_linear,
        gauss_seidel,
        heat_threads,
        #[cfg(feature = "hip")] #[ignore = "needs a HIP device; scripts/test runs it on the double"] hip_interop,
        #[cfg(feature = "ndarray")] ndarray_product,
        pagerank,
        poisson,
        scaled_gemm,
        #[cfg(feature = "sprs")] sprs_solve,
        #[cfg(feature = "wgpu")] #[ignore = "needs an adapter; scripts/test runs it"] wgpu_interop,
    ],
}

release! {
    v0_2,
    checksum: "b0682e6cd87f28cbfffbcebabd764c6d0d31cf3ee3485d9345ce766a436da844",
    tuned: [("bench gemm 8x9x640", "split-2"), ("replay unlike.log", "split-4"), ("replay blocks.log", "split-5")],
    programs: [
        formats,
        #[cfg(feature = "hip")] #[ignore = "needs a HIP device; scripts/test runs it on the double"] hip_interop,
        layer,
        products,
        solvers,
        sparse,
        types,
        #[cfg(feature = "wgpu")] #[ignore = "needs an adapter; scripts/test runs it"] wgpu_interop,
    ],
}
