//! `wavelin replay`, on logs in each dialect. What a line is read as is tested in `src/tools/replay/tests.rs`.

mod saved;

use approx::abs_diff_eq;
use serde_json::Value;
use wavelin::__private::replay::Log;
use wavelin::{Device, ElementType, Selector};

use saved::{gzip, utf16, wavelin};

const LOG: &str = "\
./rocblas-bench -f gemm -r f32_r --transposeA T --transposeB N -m 5 -n 6 -k 7 --alpha 1 --lda 7 --ldb 7 --beta 0 --ldc 5
epoch 1 of 2
hipblaslt-bench -m 4 -n 3 -k 2 --transB T --a_type bf16_r --b_type bf16_r --solution_index 7 --flush --batch_count 12
./rocblas-bench -f gemm -r f32_r --transposeA T --transposeB N -m 5 -n 6 -k 7 --alpha 1 --lda 7 --ldb 7 --beta 0 --ldc 5
";

/// The line of each distinct call, and the summary. The run must fail exactly if nothing passed.
fn replay(log: &str) -> (Vec<Value>, Value) {
    let mut ran = wavelin("replay input", log.as_bytes());
    let summary = ran.lines.pop().unwrap();
    assert_eq!(ran.code, i32::from(summary["passed"] == 0), "{:#?}{}", ran.lines, ran.stderr);
    (ran.lines, summary)
}

/// The line, count and description of each call, or the reason that it cannot run.
fn calls(log: &[u8]) -> Vec<String> {
    let calls = Log::read(log).unwrap().calls.into_iter();
    calls
        .map(|it| format!("{} {} {}", it.line, it.count, it.call.map_or_else(|why| why, |it| it.to_string())))
        .collect()
}

/// Each call must pass, with this many flops.
fn passes(program: &str, calls: &[(&str, f64)]) -> Vec<Value> {
    let (lines, summary) = replay(&calls.iter().map(|call| format!("{program} {}\n", call.0)).collect::<String>());
    assert_eq!(summary["passed"], calls.len(), "{lines:#?}");
    for (line, (_, flops)) in lines.iter().zip(calls) {
        let counted = line["gflops"].as_f64().unwrap() * line["us"].as_f64().unwrap() * 1e3;
        assert!(abs_diff_eq!(counted, flops, epsilon = 0.01), "{counted} flops for {line}");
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
fn block_scales_groups_and_the_epilogues_of_training_run() {
    let lines = passes(
        "hipblaslt-bench",
        &[
            ("-m 4 -n 5 -k 6 --a_type f8_r --b_type bf16_r", 240.0),
            ("-m 4 -n 5 -k 64 --transA T --scaleA 3 --scaleB 3 --a_type f4_r --b_type bf8_r --beta 1 -r f32_r", 2560.0),
            ("-m 4 -n 2 -k 6 -m 4 -n 0 -k 6 -m 4 -n 3 -k 6 --grouped_gemm --beta 1 --bias_vector", 240.0),
            ("-m 4 -n 5 -k 6 --activation_type clamp --activation_arg1 -0.1 --activation_arg2 0.3", 240.0),
            ("-m 4 -n 5 -k 6 --use_e --lde 7 --aux_type f32_r --bias_vector --scaleD 1 --activation_type gelu", 420.0),
            ("-m 4 -n 5 -k 6 --gradient --use_e --activation_type gelu --bias_vector --batch_count 2", 840.0),
            ("-m 4 -n 5 -k 6 --gradient --bias_vector --bias_source a", 240.0),
            ("-m 4 -n 5 -k 6 --gradient --bias_vector --bias_source b --bias_type f32_r", 240.0),
        ],
    );
    let named = |i: usize| calls(lines[i]["command"].as_str().unwrap().as_bytes()).remove(0);
    assert_eq!([named(1), named(2)], ["1 1 gemm mxfp4,mxfp8-e5m2 4x5x64 TN", "1 1 gemm f16 4x5x6 NN in 3 groups"]);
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
        ("rocblas-bench -f gemm_ex -m 4 --flags 16", "flags 16"),
        ("rocblas-bench -f gemm_ex -m 4 --flags 64", "flags 64"),
        ("rocblas-bench -f gemm -m 4 --alpha nan", "alpha is not finite"),
        ("rocblas-bench -f gemm -m 4 --beta 1e39", "beta is not finite"),
        ("rocblas-bench -f dot -n 4 --algo 2", "algo 2"),
        ("rocblas-bench -f gemm -m 4 --flush ./rocblas-bench -n 4", "two calls share the line"),
        ("hipblaslt-bench -m 2 --batch_mode 2", "batch_mode 2"),
        ("hipblaslt-bench -m 2 --bias_vector off", "bias_vector off"),
        ("hipblaslt-bench -m 2 --bias_vector --bias_source a", "bias_source a"),
        ("hipblaslt-bench -m 2 --batch_count 2 --bias_vector --bias_stride 99999999999999", "passes the limit"),
        ("rocblas-bench -f gemm -m 4 --lda 3", "lda is 3"),
        ("rocblas-bench -f gemm -m -4", "m is `-4`"),
        ("rocblas-bench -f gemm -m 4 -n", "n is ``"),
        ("rocblas-bench -f gemm -m 9999999999 -n 9999999999 -k 1", "passes the limit"),
        ("rocblas-bench -f dot -n 99999999999999 --incx 0 --incy 0", "passes the limit"),
        ("hipblaslt-bench -m 2 -n 2 -k 2 -m 3 -n 3 -k 2 --grouped_gemm", "differ in m"),
        ("hipblaslt-bench -m 2 -n 2 -n 3", "n is given twice"),
        ("hipblaslt-bench -m 2 --gradient --activation_type gelu", "both use_e and an activation"),
        ("hipblaslt-bench -m 2 --scaleA 3", "scaleA 3 needs an a_type"),
        ("hipblaslt-bench -m 2 --scaleA 4", "scaleA 4"),
        ("hipblaslt-bench -m 2 -k 40 --transA T --scaleA 3 --a_type f4_r", "multiple of 32"),
        ("hipblaslt-bench -m 2 --scaleA 3 --a_type f4_r", "must lie along k"),
        ("hipblaslt-bench -m 2 --activation_type clamp --activation_arg1 1", "not in order"),
        ("hipblaslt-bench -m 2 -r f32_r --compute_type xf32_r", "xf32_r"),
        ("hipblaslt-bench -m 2 --batch_count 2 --stride_d 0 --any_stride", "overlap"),
        ("rocsparse-bench -f csrsv", "without its matrix"),
    ];
    let (lines, summary) = replay(&calls.map(|call| call.0).join("\n"));
    assert_eq!(summary["unsupported"], calls.len(), "{lines:#?}");
    for (line, (_, reason)) in lines.iter().zip(calls) {
        assert!(line["reason"].as_str().unwrap().contains(reason), "{line}");
    }
}

#[test]
fn a_log_reads_alike_however_it_was_saved() {
    let expected = ["1 2 gemm f32 5x6x7 TN", "3 1 gemm bf16 4x3x2 NT x12"];
    let variants = [
        ("clean", LOG.into()),
        ("CRLF", LOG.replace('\n', "\r\n").into()),
        ("CR", LOG.replace('\n', "\r").into()),
        ("colours", LOG.replace("./", "\x1b[1;32m./").replace('\n', "\x1b[0m\n").into()),
        ("coloured matches", LOG.replace("bench", "\x1b[01;31m\x1b[Kbench\x1b[m\x1b[K").into()),
        ("progress bars", LOG.replace("./", " 10%\r 20%\r./").replace("12\n", "12\r 30% --\n").into()),
        ("a quoted program", LOG.replace("./rocblas-bench", r#""C:\AMD ROCm\rocblas-bench.exe""#).into()),
        ("Latin-1", [b"caf\xe9 ", LOG.as_bytes()].concat()),
        ("a long line", LOG.replace("epoch", &"[1.5, -2] ".repeat(1 << 20)).into()),
        ("a long prefix", LOG.replace("hipblaslt", &(".".repeat(5 << 20) + "hipblaslt")).into()),
        ("UTF-16", utf16(&LOG.replace('\n', "\r\n"))),
        ("gzip", gzip(LOG.as_bytes())),
        ("gzipped UTF-16", gzip(&utf16(LOG))),
    ];
    for (name, log) in variants {
        assert_eq!(calls(&log), expected, "{name}");
    }
}

#[test]
fn a_wrapped_call_keeps_its_later_flags() {
    for (whole, wrapped) in [
        (" --batch_count", "\n  --batch_count"),
        (" --batch_count", " \\\r\n  --batch_count"),
        (" 7 --flush", "\n7 --flush"),
        ("hipblaslt-bench ", "hipblaslt-bench \\\n"),
    ] {
        assert_eq!(calls(LOG.replace(whole, wrapped).as_bytes())[1], "3 1 gemm bf16 4x3x2 NT x12", "{wrapped}");
    }
    assert_eq!(calls(b"hipblaslt-bench -m 10\n24 -n 8\n"), ["1 1 `24` is not a flag"]);
    assert_eq!(calls(b"rocblas-bench -f dot -n 3\nmpirun -n 8 train\n--verbose\n"), ["1 1 dot f32 3"]);
}

#[test]
fn a_log_may_come_on_standard_input_and_one_that_is_cut_says_so() {
    let whole = wavelin("replay -", &gzip(LOG.as_bytes()));
    assert_eq!((whole.code, &*whole.stderr, &whole.lines[2]["calls"]), (0, "", &3.into()));
    let cut = wavelin("replay -", &LOG.as_bytes()[..LOG.find("2\n./").unwrap()]);
    assert!(cut.stderr.contains("standard input: line 3: the last line has no end"), "{}", cut.stderr);
    assert_eq!(Log::read(format!("{LOG}done").as_bytes()).unwrap().warning, None);
}

#[test]
fn what_is_no_log_is_refused_with_the_cause() {
    let packed = gzip(LOG.as_bytes());
    let long_call = |len: usize| format!("\nrocblas-bench -f dot{}\n", " -v".repeat(len)).into_bytes();
    for (log, cause) in [
        (b"epoch 1\n".to_vec(), "no line is a rocblas-bench"),
        (packed[..packed.len() / 2].to_vec(), "incomplete deflate stream"),
        (long_call(1 << 19), "line 2: the call is longer than the limit"),
        (long_call(1 << 21), "line 2: the call is longer than the limit"),
    ] {
        let error = Log::read(&log[..]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn calls_of_the_newest_and_the_oldest_libraries_run() {
    let call = |ty: &str, more: &str| {
        format!(
            "--api_method c -m 4 -n 5 -k 6 --lda 6 --ldb 6 --ldc 4 --ldd 4  --stride_a 24 --stride_b 30 --stride_c 20 \
             --stride_d 20  --alpha 1.000000 --alphai 0.000000 --beta 1.000000 --betai 0.000000 --transA T --transB N \
             --batch_count 3 --scaleA 0 --scaleB 0 {more} --a_type {ty} --b_type {ty} --c_type {ty} --d_type {ty} \
             --compute_type f32_r --algo_method index --solution_index 9 --activation_type none --any_stride --iters 0"
        )
    };
    let bias = |stride| format!("--batch_mode 0 --bias_vector --bias_source d --bias_stride {stride}");
    let lines = passes(
        "hipblaslt-bench",
        &[
            (&call("f16_r", "--batch_mode 0 --scale_type f32_r --bias_type invalid"), 720.0),
            (&call("f32_r", &bias(0)), 720.0),
            (&call("f32_r", &bias(7)), 720.0),
            (&call("f16_r", "--batch_mode 1").replace("--stride_d 20", "--stride_d 0"), 720.0),
            (&call("f32_c", "--batch_mode 0 --scale_type f32_c"), 2880.0),
            (&call("f64_c", "--batch_mode 0 --scale_type f64_r"), 2880.0),
        ],
    );
    assert!(lines[..3].iter().all(|line| line["note"].is_null()));
    assert!(lines[3]["note"].as_str().unwrap().contains("side by side"));
    assert!(lines[4]["note"].as_str().unwrap().contains("ran as a plain transpose"));
    let biased = Log::read(format!("hipblaslt-bench {}", call("f32_r", &bias(7))).as_bytes()).unwrap();
    assert!(format!("{biased:?}").contains("bias: Some(F32), bias_stride: 7"));
    assert_eq!(
        calls(b"rocblas-bench -f gemm_strided_batched -m 2 -n 3 -k 4 --batch 5\n"),
        ["1 1 gemm f32 2x3x4 NN x5"]
    );
}

#[test]
fn what_a_line_leaves_open_is_settled_for_the_device_and_said() {
    let mut device = Device::open_with(Selector::Cpu).wait().unwrap().info().clone();
    let fp8 = "hipblaslt-bench --scaleA 1 --a_type bf8_r --b_type f8_r";
    for (native, line, ending) in [
        (ElementType::E4M3Fnuz, fp8, Some("ran as e5m2fnuz")),
        (ElementType::E4M3, fp8, Some("ran as e5m2")),
        (ElementType::E4M3Fnuz, "hipblaslt-bench --c_type f8_r", Some("ran as e4m3fnuz")),
        (ElementType::E4M3, "hipblaslt-bench --scaleA s --a_type f8_fnuz_r --b_type f8_fnuz_r", None),
        (ElementType::F32, "rocblas-bench -f dot_strided_batched -r f32_c", Some("with no conjugate")),
        (ElementType::F32, "rocblas-bench -f dot_ex --a_type f32_c --b_type f32_c", None),
        (ElementType::F32, "rocblas-bench -f dot -r f32_r", None),
    ] {
        device.native_types = vec![native];
        let note = Log::read(line.as_bytes()).unwrap().calls.remove(0).call.unwrap().note(&device);
        assert_eq!(note.is_some(), ending.is_some(), "{line}");
        assert!(note.zip(ending).is_none_or(|(note, ending)| note.ends_with(ending)), "{line}");
    }
}
