//! The `wavelin` command, run as a user runs it.

#[path = "../shell/mod.rs"]
mod shell;
mod solve;

use std::fs;
use std::time::Instant;

use serde_json::Value;
use shell::{A, Shell};

/// The error of a measurement, as a fraction of its bound. It must have passed, and have its figures.
#[track_caller]
fn error_of(row: &Value) -> f64 {
    assert!(row["status"] == "passed" && row["ms"].as_f64() > Some(0.0), "{row}");
    row["error"].as_f64().filter(|error| (0.0..1.0).contains(error)).unwrap_or_else(|| panic!("{row}"))
}

#[test]
fn the_tour_runs_all_three_routines_and_names_its_device() {
    let ran = Shell::new().run_on("", "");
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert!(ran.stdout.contains("Device: ") && ran.stdout.contains("within their error bounds"), "{}", ran.stdout);
    let header = ran.stdout.lines().find(|line| line.starts_with("routine")).unwrap();
    let end = header.find("  algorithm").unwrap();
    for routine in ["gemm", "dot", "trsm"] {
        let row = ran.stdout.lines().find(|line| line.starts_with(routine)).expect(routine);
        let error = row.get(..end).and_then(|row| row.rsplit(' ').next()?.parse::<f64>().ok());
        assert!(error.is_some_and(|error| error < 1.0), "no error figure under its heading:\n{}", ran.stdout);
    }
}

#[test]
fn devices_accounts_for_every_backend() {
    let lines = Shell::new().json("devices");
    for backend in ["hip", "wgpu", "cpu"] {
        let line = lines.iter().find(|line| line["backend"] == backend).unwrap();
        assert!(
            if line["available"] == true { line["device"].is_string() } else { line["reason"].is_string() },
            "{line}"
        );
    }
}

#[test]
fn check_ends_with_its_counts() {
    let lines = Shell::new().json("check refuse/ --seed 7");
    let (last, cases) = lines.split_last().unwrap();
    assert!(cases.len() > 3);
    assert_eq!((&last["passed"], &last["failed"], &last["unsupported"]), (&cases.len().into(), &0.into(), &0.into()));
}

#[test]
fn gemm_multiplies_files() {
    let shell = Shell::new();
    for types in ["", "--type f64", "--type f16", "--type bf16 --out-type f32"] {
        assert_eq!(shell.result(&format!("gemm a.mtx b.mtx {types}")), "3 2, 121, 54, 313, 170, 76, 394");
    }
}

#[test]
fn gemm_takes_scales_fp8_and_complex_files() {
    let shell = Shell::new();
    let scaled = shell.result("gemm a.mtx a.mtx --type e4m3 --scale-a 2 --scale-b -4 --scale-d 0.5");
    assert_eq!(scaled, "3 3, -52, -24, -116, -216, -100, -60, -0, -0, -256");
    let rounded = shell.result("gemm a.mtx a.mtx --type e4m3 --out-type e4m3 --scale-a 2 --scale-b -4 --scale-d 0.5");
    assert_eq!(rounded, "3 3, -52, -24, -112, -224, -96, -60, -0, -0, -256");
    shell.write("z.mtx", "%%MatrixMarket matrix coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 1\n");
    assert_eq!(shell.result("gemm z.mtx z.mtx"), "2 2, 6 0, 2 1, 2 -1, 5 0");
    for (flags, cause) in
        [("--type f32", "complex values"), ("--scale-a 2", "real types only"), ("--out-type f16", "cannot be f16")]
    {
        assert!(shell.run_on("cpu", &format!("gemm z.mtx z.mtx -o out.mtx {flags}")).stderr.contains(cause), "{flags}");
    }
}

#[test]
fn trsm_takes_each_option() {
    let shell = Shell::new();
    assert_eq!(shell.result("trsm a.mtx --rhs b.mtx"), "3 2, 1, 3, 5, 2, 4, 6");
    assert_eq!(shell.result("trsm a.mtx --unit-diagonal"), "3 1, 1, 0, -2");
    assert_eq!(shell.result("trsm a.mtx --upper"), "3 1, -0.625, 0.25, 0.125");
    assert_eq!(shell.result("trsm a.mtx --upper --transpose"), "3 1, 0.5, -0.875, 0.125");
    assert_eq!(shell.result("trsm a.mtx --upper --adjoint"), "3 1, 0.5, -0.875, 0.125");
}

#[test]
fn trsm_solves_in_every_type_and_sees_a_complex_file() {
    let shell = Shell::new();
    assert_eq!(shell.result("trsm a.mtx --unit-diagonal --type f64"), "3 1, 1, 0, -2");
    shell.write("z.mtx", "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 1 1\n");
    assert_eq!(shell.result("trsm z.mtx --transpose"), "1 1, 0.5 -0.5");
    assert_eq!(shell.result("trsm z.mtx --adjoint --type c64"), "1 1, 0.5 0.5");
}

#[test]
fn bench_checks_and_times_sizes_and_files() {
    let shell = Shell::new();
    shell.write("shapes.csv", "\u{feff}M,n,k,trans_a,order,note\r\n9,7,5,T,col,\"a, b\"\r\n\r\n4,4,4,N,row,\r\n");
    for (line, count) in
        [("gemm 8x9x10 shapes.csv --type f16", 3), ("dot 100 --batch 3", 1), ("trsm 5x5 a.mtx --columns 2", 2)]
    {
        let rows = shell.json(&format!("bench {line} --seconds 0.01"));
        assert_eq!(rows.len(), count);
        let largest = rows.iter().map(error_of).fold(0.0, f64::max);
        assert!(largest > 0.0, "{line}: sums of random values are never all exact");
    }
}

#[test]
fn tune_stores_winners_that_later_runs_use_and_keeps_the_rest() {
    let shell = Shell::new();
    let lines = shell.json("tune 8x9x300 16 --type f32,e4m3 --seconds 0.001");
    assert_eq!(lines.last().unwrap()["stored"], 4);
    assert_eq!(lines.iter().filter(|line| line["winner"] == true).count(), 4);

    let stored = || serde_json::from_str::<Value>(&shell.read("tuned/tuning.json")).unwrap();
    let chosen = || shell.json("bench gemm 8x9x300 --seconds 0.001")[0]["algorithm"].clone();
    let mut file = stored();
    file["devices"][0]["gemm"][0]["parts"] = 2.into();
    let mut other = file["devices"][0].clone();
    (other["name"], other["gemm"][0]["parts"]) = ("another card".into(), 7.into());
    file["devices"].as_array_mut().unwrap().insert(0, other);
    shell.write("tuned/tuning.json", file.to_string());
    assert_eq!(chosen(), "matrixmultiply/split-2");

    file["devices"][1]["gemm"][0]["variant"] = "no-such-kernel".into();
    shell.write("tuned/tuning.json", file.to_string());
    assert_eq!(chosen(), "matrixmultiply");
    shell.json("tune 16 --type e4m3 --seconds 0.001");
    assert_eq!(stored()["devices"][0], file["devices"][0]);
    assert_eq!(stored()["devices"][1]["gemm"][0], file["devices"][1]["gemm"][0]);
    assert_eq!(stored()["devices"][1]["gemm"].as_array().unwrap().len(), 4);
}

#[test]
fn tune_tells_unlike_inputs_apart() {
    let shell = Shell::new();
    for inputs in
        ["--type f32", "--type f32 --b-format bf16", "--type bf16 --b-format int4", "--a-format int8 --b-format int8"]
    {
        assert_eq!(
            shell.json(&format!("tune 8x9x300 --trans-b {inputs} --seconds 0.001")).last().unwrap()["stored"],
            1
        );
    }
    let file = serde_json::from_str::<Value>(&shell.read("tuned/tuning.json")).unwrap();
    let products = file["devices"][0]["gemm"].as_array().unwrap().iter().map(|winner| &winner["product"]);
    let inputs = Vec::from_iter(products.map(|product| [&product["a"], &product["b"]]));
    assert_eq!(inputs, [["f32", "f32"], ["f32", "bf16"], ["bf16", "int4"], ["int8", "int8"]]);
}

#[test]
fn gemm_quantizes_either_input_along_k() {
    let shell = Shell::new();
    let file = |rows, cols, values: &str| format!("%%MatrixMarket matrix array real general\n{rows} {cols}\n{values}");
    // MXFP4 makes 1, -2, 6 and 0.5 of the first four. The other input is exact in every format.
    let (rough, exact) = (format!("1\n-2.5\n7\n0.3\n{}", "0\n".repeat(28)), "1\n".repeat(32));
    for (name, rows, cols, values) in
        [("row", 1, 32, &rough), ("ones", 32, 1, &exact), ("col", 32, 1, &rough), ("flat", 1, 32, &exact)]
    {
        shell.write(&format!("{name}.mtx"), file(rows, cols, values));
    }
    for (line, wanted) in [
        ("row.mtx ones.mtx --a-format mxfp4", "5.5"),
        ("flat.mtx col.mtx --b-format MXFP4 --type bf16 --scale-d 2", "11"),
        ("row.mtx col.mtx --a-format mxfp4 --b-format mxfp8", "48.15625"),
        ("row.mtx ones.mtx --a-format e4m3-blocks --out-type f16", "5.8125"),
    ] {
        assert_eq!(shell.result(&format!("gemm {line}")), format!("1 1, {wanted}"), "{line}");
    }
    for (line, cause) in [
        ("a.mtx b.mtx --b-format mxfp4", "needs a multiple of 32"),
        ("row.mtx ones.mtx --a-format int8 --type f64", "cannot be in f64"),
        ("row.mtx ones.mtx --a-format int3", "the formats are mxfp8"),
        ("row.mtx ones.mtx --type i8", "the types are f32"),
    ] {
        let ran = shell.run_on("cpu", &format!("gemm {line} -o refused.mtx"));
        assert!(ran.code != Some(0) && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
    }
}

#[test]
fn a_damaged_or_newer_tuning_file_is_reported_ignored_and_left_alone() {
    let shell = Shell::new();
    fs::create_dir(shell.0.path().join("tuned")).unwrap();
    for (text, cause) in [
        ("", "damaged"),
        (r#"{"format": 1, "devices": [{"backend": "cpu""#, "damaged"),
        (r#"{"format": 1, "devices": [], "notes": "mine"}"#, "damaged"),
        (r#"{"format": 3, "cards": {}}"#, "format 3, from a newer release"),
    ] {
        shell.write("tuned/tuning.json", text);
        for (line, code) in [("gemm a.mtx b.mtx -o out.mtx", 0), ("tune 8 --seconds 0.001", 1)] {
            let ran = shell.run_on("cpu", line);
            assert!(ran.code == Some(code) && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
            assert_eq!(shell.read("tuned/tuning.json"), text);
        }
    }
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_output_alone() {
    let shell = Shell::new();
    shell.write("out.mtx", "precious");
    shell.write("singular.mtx", A.replace("2 2 4", "2 2 0"));
    shell.write("broken.mtx", A.replace("2 2 4", "2 2 four"));
    shell.write("shapes.csv", "m,n,k\n1,2,x\n");
    let cases = [
        ("gemm b.mtx a.mtx -o out.mtx", 1, "a is 3x2 but b is 3x3"),
        ("gemm a.mtx absent.mtx -o out.mtx", 1, "absent.mtx: "),
        ("gemm a.mtx b.mtx -o nowhere/out.mtx", 1, "nowhere/out.mtx: "),
        ("trsm broken.mtx -o out.mtx", 1, "broken.mtx: line 6: `four` is not a number"),
        ("trsm singular.mtx -o out.mtx", 1, "row 2 is zero"),
        ("trsm b.mtx -o out.mtx", 1, "must be square"),
        ("trsm a.mtx -o out.mtx --device wgpu:99", 1, "no device matches `wgpu:99`"),
        ("bench gemm shapes.csv", 1, "shapes.csv: line 2: k is `x`"),
        ("check nothing-has-this-name", 1, "no case"),
        ("trsm a.mtx -o out.mtx --device tpu", 2, "not a device selector"),
        ("trsm a.mtx -o out.mtx --type i8", 2, "not an element type"),
        ("bench gemm 3x4", 2, "MxNxK"),
        ("gemm a.mtx b.mtx", 2, "--output"),
    ];
    for (line, code, cause) in cases {
        let ran = shell.run_on("cpu", line);
        assert!(ran.code == Some(code) && ran.stderr.contains(cause), "{line}: {:?} {}", ran.code, ran.stderr);
        assert_eq!(shell.read("out.mtx"), "precious");
    }
    assert!(shell.run_on("tpu", "").stderr.contains("WAVELIN_DEVICE: `tpu`"));
}

/// A report on the CPU, with its summary. It gets two seconds, or more if a busy machine has done too little in those.
fn report(variables: &[(&str, &str)], is_enough: fn(&Value) -> bool) -> (shell::Ran, Value, String) {
    let shell = Shell::new();
    shell.write("private notes.json", "{");
    for seconds in [2, 8, 32] {
        let (mut command, start) =
            (shell.command("cpu", &format!("report --seconds {seconds} --json")), Instant::now());
        command.env("WAVELIN_TUNING", shell.path("private notes.json")).envs(variables.iter().copied());
        let ran = shell::Ran::of(&mut command);
        assert!(start.elapsed().as_secs() < seconds + 10, "{seconds} s became {:?}", start.elapsed());
        let summary = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        if is_enough(&summary) {
            let text = shell.read("wavelin-report.md");
            assert!(!text.contains(shell.0.path().to_str().unwrap()), "{text}");
            return (ran, summary, text);
        }
    }
    panic!("too little ran:\n{}", shell.read("wavelin-report.md"));
}

/// The tuning file is damaged, so a warning quotes its path, and has a word that is this user's name.
#[test]
fn report_writes_one_file_with_no_name_or_path() {
    let (ran, summary, text) = report(&[("USER", "tuning")], |it| it["passed"] != 0 && it["timed"].as_u64() > Some(12));
    assert_eq!(ran.code, Some(0), "{}{text}", ran.stderr);
    assert!(ran.stderr.contains("Checking: ") && ran.stderr.contains("Timing: "), "{}", ran.stderr);
    let counts = format!("{} passed, 0 failed, {} unsupported", summary["passed"], summary["unsupported"]);
    let rows = ["| gemm f16 | ", "| `matrixmultiply` |", "| dot f32 | ", "| trsm f32 | "];
    let facts = [env!("CARGO_PKG_VERSION"), std::env::consts::OS, "CPU backend", &counts, "the <name> in <path>: "];
    for part in facts.into_iter().chain(rows) {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
    assert!(["private", "notes", "tuning"].iter().all(|word| !text.contains(word)), "{text}");
}

#[test]
fn report_refuses_an_unwritable_output_before_it_starts() {
    let ran = Shell::new().run_on("cpu", "report -o absent/report.md");
    assert!(ran.code == Some(1) && ran.stderr.starts_with("error: absent/report.md"), "{}", ran.stderr);
}

/// No thread can have so large a stack, so the worker panics at each case.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn report_is_written_when_the_suite_fails() {
    let (ran, _, text) = report(&[("RUST_MIN_STACK", &(1u64 << 60).to_string())], |it| it["failed"] != 0);
    assert!(ran.code == Some(1) && ran.stderr.contains("error: something failed"), "{}", ran.stderr);
    assert!(text.contains("\n0 passed, ") && text.contains("panicked at <path>:") && !text.contains(".rs"), "{text}");
}
