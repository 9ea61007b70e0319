//! `wavelin replay`, on logs in each dialect.

use std::process::Command;

use serde_json::Value;

/// The line of each distinct call, and the summary.
fn replay(log: &str) -> (Vec<Value>, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    let output =
        command.args(["replay", "--json", "--device", "cpu", "--seconds", "0.001"]).arg(file.path()).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    let mut lines: Vec<Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let summary = lines.pop().unwrap();
    (lines, summary)
}

/// Each call must pass, with this many flops.
fn passes(program: &str, calls: &[(&str, f64)]) -> Vec<Value> {
    let (lines, summary) = replay(&calls.iter().map(|call| format!("{program} {}\n", call.0)).collect::<String>());
    assert_eq!(summary["passed"], calls.len(), "{lines:#?}");
    for (line, (_, flops)) in lines.iter().zip(calls) {
        let counted = line["gflops"].as_f64().unwrap() * line["us"].as_f64().unwrap() * 1e3;
        assert!((counted - flops).abs() < 0.01, "{counted} flops for {line}");
    }
    lines
}

#[test]
fn rocblas_calls_run_with_its_flop_counts() {
    passes(
        "./rocblas-bench",
        &[
            (
                "-f gemm -r f32_r --transposeA T --transposeB N -m 5 -n 6 -k 7 --alpha -1.5 --lda 9 --ldb 7 --beta 2 --ldc 8",
                420.0,
            ),
            (
                "--api 1 -f gemm -r f64_c --transposeA C --transposeB T -m 2 -n 3 -k 4 --alpha 1 --alphai -2 --lda 4 --ldb 3 --beta 0 --ldc 2",
                192.0,
            ),
            (
                "-f gemm_batched -r f64_r --transposeA N --transposeB N -m 2 -n 3 -k 0 --alpha 1 --lda 2 --ldb 1 --beta 3 --ldc 2 --batch_count 4",
                48.0,
            ),
            (
                "-f gemm_strided_batched -r f32_r -m 2 -n 3 -k 4 --lda 2 --stride_a 0 --ldb 4 --stride_b 12 --ldc 2 --stride_c 1 --batch_count 5",
                240.0,
            ),
            (
                "-f gemm_ex -m 8 -n 8 -k 9 --alpha 1 --a_type bf16_r --lda 8 --b_type bf16_r --ldb 9 --beta 1 --c_type f32_r --ldc 8 \
          --d_type f32_r --ldd 11 --compute_type f32_r --algo 0 --solution_index 0 --flags 1 --atomics_not_allowed",
                1152.0,
            ),
            ("-f gemm -r f32_r -m 0 -n 3 -k 4", 0.0),
            ("-f dot -r f32_c -n 10 --incx -2 --incy 0", 80.0),
            (
                "-f dot_strided_batched -r f16_r -n 10 --incx 1 --stride_x 16 --incy 3 --stride_y 0 --batch_count 3",
                60.0,
            ),
            (
                "-f dotc_ex -n 10 --a_type f64_c --incx 1 --b_type f64_c --incy -1 --c_type f64_c --compute_type f64_c",
                90.0,
            ),
            ("-f dot_batched -r f64_r -n 10 --incx 1 --incy 1 --batch_count 2 --algo 1", 40.0),
        ],
    );
}

#[test]
fn hipblaslt_calls_run_in_both_dialects() {
    let lines = passes(
        "hipblaslt-bench",
        &[
            (
                "--api_method c -m 16 -n 12 -k 40 --lda 16 --ldb 40 --ldc 16 --ldd 16  --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  \
          --alpha 1.000000 --beta 0.000000 --transA N --transB N --batch_count 1 --scaleA 0 --scaleB 0  --a_type bf16_r --b_type bf16_r \
          --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r   --compute_type f32_r --algo_method index \
          --solution_index 7 --activation_type none --any_stride --rotating 0 --cold_iters 0 --iters 0",
                15360.0,
            ),
            (
                "-m 4 -n 5 -k 6 --transA T --beta 0.5 --batch_count 2 --scaleA 2 --scaleB 2 --scaleC 1 --scaleD 1 --amaxD --bias_vector \
          --bias_source d --a_type f8_fnuz_r --b_type bf8_fnuz_r --c_type f16_r --d_type f8_fnuz_r --activation_type gelu",
                840.0,
            ),
            (
                "-m 4 -n 5 -k 6 --scaleA s --scaleB v --scaleC --scaleD --a_type f8_r --b_type f8_r --activation_type relu",
                260.0,
            ),
            // Too large to be judged element by element.
            ("-m 300 -n 300 -k 400 -r f32_r --amaxD --scaleD 1 --bias_vector --activation_type swish", 72e6),
        ],
    );
    assert!(lines[1]["note"].is_null() && lines[2]["note"].as_str().unwrap().contains("ran as e4m3"));
}

#[test]
fn other_lines_are_passed_over_and_repeats_counted() {
    let dot = "rocblas-bench -f dot -r f32_r -n 4";
    let log = format!(
        "\u{feff}epoch 1: see rocblas-bench for more\r\n./{dot}\r\n\n[rank 1] /opt/bin/{}\n{dot}0",
        dot.replace(' ', "  ")
    );
    let (lines, summary) = replay(&log);
    assert_eq!(lines.iter().map(|line| [&line["line"], &line["count"]]).collect::<Vec<_>>(), [[2, 2], [5, 1]]);
    assert_eq!([&summary["passed"], &summary["failed"], &summary["unsupported"], &summary["calls"]], [2, 0, 0, 3]);
}

#[test]
fn a_call_that_is_not_offered_is_listed_and_not_run() {
    let calls = [
        ("rocblas-bench -f trsm -r f32_r -m 4", "trsm is not offered"),
        ("rocblas-bench -f gemm -r f16_r -m 4", "in f32 here, not in f16"),
        ("rocblas-bench -f gemm_ex --a_type i8_r", "a_type i8_r"),
        ("rocblas-bench -f gemm -m 4 --math_mode 1", "xf32"),
        ("rocblas-bench -f gemm -m 4 --lda 3", "lda is 3"),
        ("rocblas-bench -f gemm -m -4", "m is `-4`"),
        ("rocblas-bench -f gemm -m 4 -n", "n is ``"),
        ("rocblas-bench -f gemm -m 9999999999 -n 9999999999 -k 1", "passes the limit"),
        ("rocblas-bench -f dot -n 99999999999999 --incx 0 --incy 0", "passes the limit"),
        ("hipblaslt-bench -m 2 -n 2 -k 2 -m 3 -n 3 -k 3 --grouped_gemm", "grouped GEMM"),
        ("hipblaslt-bench -m 2 --gradient", "gradient is not offered"),
        ("hipblaslt-bench -m 2 --scaleA 3", "scaleA 3"),
        ("hipblaslt-bench -m 2 --activation_type clamp", "clamp"),
        ("hipblaslt-bench -m 2 -r f32_r --compute_type xf32_r", "xf32_r"),
        ("hipblaslt-bench -m 2 --a_type f8_r", "must have one type"),
        ("hipblaslt-bench -m 2 --batch_count 2 --stride_d 0 --any_stride", "overlap"),
        ("rocsparse-bench -f csrsv", "without its matrix"),
    ];
    let (lines, summary) = replay(&calls.map(|call| call.0).join("\n"));
    assert_eq!(summary["unsupported"], calls.len(), "{lines:#?}");
    for (line, (_, reason)) in lines.iter().zip(calls) {
        assert!(line["reason"].as_str().unwrap().contains(reason), "{line}");
    }
}
