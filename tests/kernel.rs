//! `wavelin kernel` prints what is compiled, with no device.

use std::process::Command;

use serde_json::Value;

/// Standard output, or else standard error. Naming a device that is absent shows that none is opened.
fn kernel(arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    let output =
        command.env("WAVELIN_DEVICE", "hip:99").arg("kernel").args(arguments.split_whitespace()).output().unwrap();
    let [printed, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(printed) } else { Err(complaint) }
}

fn names(arguments: &str) -> Vec<String> {
    let name = |line| serde_json::from_str::<Value>(line).unwrap()["kernel"].as_str().unwrap().to_owned();
    kernel(&format!("--json {arguments}")).unwrap().lines().map(name).collect()
}

#[test]
fn every_listed_kernel_prints_as_valid_wgsl() {
    let names = names("");
    let some = ["fill", "dot", "gather", "multiply", "rowwise", "trsm_waiting", "gemm/matrix16-128x128"];
    assert!(some.iter().all(|name| names.iter().any(|it| it == name)));
    for name in names {
        let source = kernel(&name).unwrap();
        naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&source)));
    }
}

#[test]
fn gemm_is_the_variant_of_a_large_product_with_its_defines() {
    let cases = [
        ("--type f16 --target gfx942", ["gemm/matrix-256x256 for f16", "#define WAVE 64", "mfma_f32_16x16x16f16"]),
        ("--type bf16 --target GFX1100", ["gemm/matrix-128x256 for bf16", "#define WAVE 32", "#define A_TYPE bf16"]),
        ("--type f16 --target sm_90", ["gemm/bulk-128x256", "=sm_90a", "#define B_ALONG_K true"]),
        ("--type e4m3 --target sm_90", ["gemm/bulk-256x128", "#define TILE_K 64", "#define A_STAGED e4m3"]),
        ("--target gfx1030:xnack-", ["gemm/registers-128x128 for f32", "=gfx1030:xnack-", "struct Params {"]),
        ("--type f16", ["gemm/matrix16-128x128 for f16 on wgsl", "coopMultiplyAdd", "struct Params {"]),
    ];
    for (arguments, wanted) in cases {
        let source = kernel(&format!("gemm {arguments}")).unwrap();
        assert_eq!(wanted.iter().find(|text| !source.contains(*text)), None, "{arguments}");
    }
}

#[test]
fn a_type_narrows_the_list() {
    let (narrow, wide) = (names("--type bf16 --target gfx942"), names("--type c64 --target gfx942"));
    let has = |name: &str| [&narrow, &wide].map(|names| names.iter().any(|it| it == name));
    assert_eq!(["gemm/matrix-128x128", "spmm", "dot"].map(has), [[true, false], [false, true], [true, true]]);
}

#[test]
fn what_is_unknown_is_refused_with_what_is_known() {
    for (arguments, cause, known) in [
        ("gem", "no kernel `gem`", "gemm/direct"),
        ("dot --target gfx9999", "`gfx9999` is not a target", "gfx942"),
        ("spmm --type f16", "no form for f16", "c64"),
        ("gemm/matrix-64x64 --target gfx1030", "gfx1030 has no kernel", "gemm/stream"),
        ("copy --type u32", "not an element type", "e4m3"),
    ] {
        let complaint = kernel(arguments).unwrap_err();
        assert!(complaint.contains(cause) && complaint.contains(known), "{complaint}");
    }
}
