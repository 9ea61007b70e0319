//! The default type and triangle give the right answer, and what a type's range cannot hold is refused.

use crate::shell::{Ran, Shell};

/// A shell whose files `x` and `y` hold these matrices.
fn with(x: &str, y: &str) -> Shell {
    let shell = Shell::new();
    shell.matrix("x", x);
    shell.matrix("y", y);
    shell
}

#[test]
fn a_triangular_file_is_solved_as_it_is() {
    let shell = with("2 1; 0 4", "3; 4");
    assert_eq!(shell.result("trsm x --rhs y"), "2 1, 1, 1");
    assert_eq!(shell.result("trsm x --rhs y --transpose"), "2 1, 1.5, 0.625");
    shell.write("zero", "%%MatrixMarket matrix coordinate real general\n2 2 4\n1 1 2\n2 1 0\n1 2 1\n2 2 4\n");
    assert_eq!(shell.result("trsm zero --rhs y"), "2 1, 1, 1");
    with("2 0; 1 4", "3; 4").refuses("trsm x --rhs y --upper", "is lower triangular");

    let ran = shell.run_on("cpu", "trsm a.mtx -o out.mtx --json");
    assert!(ran.stderr.contains("lower triangle, without the 1 entries above"), "{}", ran.stderr);
    assert!(ran.stdout.contains(r#""ignored":1"#) && ran.stdout.contains(r#""triangle":"lower""#), "{}", ran.stdout);
}

#[test]
fn text_is_computed_in_f64_unless_told() {
    assert_eq!(with("4097", "4097").result("gemm x y"), "1 1, 16785409");
    assert_eq!(with("1e-50", "1e30").result("gemm x y"), format!("1 1, {:e}", 1e-50 * 1e30));
    assert_eq!(with("1 0; 1 1", "100000000; 100000001").result("trsm x --rhs y"), "2 1, 100000000, 1");
    assert_eq!(with("4097", "4097").result("gemm x y --out-type f32"), "1 1, 16785408");
}

#[test]
#[ignore = "needs an adapter; scripts/test runs it"]
fn a_device_without_f64_is_not_given_f32_unasked() {
    let shell = with("4097", "4097");
    let run = |device, line| Ran::of(shell.command(device, line).env("WAVELIN_WGPU_DEFAULTS", "1"));
    for line in ["gemm x y -o -", "trsm x -o -"] {
        let ran = run("wgpu", line);
        assert!(ran.code == Some(1) && ran.stderr.contains("has no f64; pass --type f32"), "{}", ran.stderr);
    }
    assert!(run("wgpu", "gemm x y -o - --type f32").stdout.ends_with("\n16785408\n"));
    assert!(run("auto", "gemm x y -o -").stdout.ends_with("\n16785409\n"));
}

#[test]
#[ignore = "needs an adapter; scripts/test runs it"]
fn a_device_without_f64_solves_to_its_accuracy() {
    const SIDE: usize = 256;
    let (shell, n) = (Shell::new(), SIDE * SIDE);
    let pairs = Vec::from_iter((0..n).flat_map(|i| [(i, 1), (i, SIDE)]).filter(|(i, stride)| i / stride % SIDE > 0));
    let lines = pairs.iter().map(|(i, stride)| format!("{} {} -1\n", i + 1, i + 1 - stride));
    let lines: String = lines.chain((1..=n).map(|i| format!("{i} {i} 4\n"))).collect();
    shell.write("m", format!("%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {}\n{lines}", n + pairs.len()));
    let ran = Ran::of(shell.command("wgpu", "solve m -o x --rtol 1e-10 --json").env("WAVELIN_WGPU_DEFAULTS", "1"));
    let said = [r#""device":"wgpu"#, r#""precond":"amg""#, r#""refined":true"#, r#""type":"f64""#];
    assert!(ran.code == Some(0) && said.iter().all(|it| ran.stdout.contains(it)), "{}{}", ran.stdout, ran.stderr);

    let x: Vec<f64> = shell.read("x").lines().skip(2).map(|value| value.parse().unwrap()).collect();
    let mut residual = Vec::from_iter(x.iter().map(|x| 1.0 - 4.0 * x));
    for (i, stride) in pairs {
        (residual[i], residual[i - stride]) = (residual[i] + x[i - stride], residual[i - stride] + x[i]);
    }
    let relative = residual.into_iter().fold(0.0, f64::hypot) / SIDE as f64;
    assert!(relative <= 1e-10, "{relative:e}");
}

#[test]
fn narrow_inputs_give_f32_and_a_narrow_result_counts_what_saturates() {
    assert_eq!(with("32", "32").result("gemm x y --type e4m3"), "1 1, 1024");
    assert_eq!(with("0.03125", "0.03125").result("gemm x y --type e4m3"), "1 1, 0.0009765625");
    assert_eq!(with("300", "300").result("gemm x y --type f16"), "1 1, 90000");
    let (shell, line) = (with("32; 14; -16", "32"), "gemm x y --type e4m3 --out-type e4m3");
    assert_eq!(shell.result(line), "3 1, 448, 448, -448");
    assert_eq!(shell.json(&format!("{line} -o out.mtx"))[0]["saturated"], 2);
}

#[test]
fn a_result_out_of_range_is_refused() {
    for (x, y, line, cause) in [
        ("1e20", "1e20", "gemm x y --type f32", "overflows f32"),
        ("1e200", "1e200", "gemm x y", "overflows f64"),
        ("1e20", "1e20", "gemm x y --out-type e5m2", "overflows f32"),
        ("300", "300", "gemm x y --out-type f16", "too large for f16"),
        ("1e-30 nan; 1 1", "1e30; 1", "trsm x --rhs y --type f32", "overflows f32"),
        ("1e-30", "1 1e-30", "gemm x y --type f32", "column 2 of the result is too small for f32"),
        ("1e-200", "1e-200", "gemm x y", "too small for f64"),
        ("1", "1", "gemm x y --type f32 --scale-a 1e-30 --scale-b 1e-30", "too small for f32"),
        ("0.03125", "0.03125", "gemm x y --out-type e4m3", "too small for e4m3"),
        ("1e30", "1e-30", "trsm x --rhs y --type f32", "too small for f32"),
    ] {
        with(x, y).refuses(line, cause);
    }
    assert_eq!(with("1 -1", "1 0; 1 0").result("gemm x y --type f32"), "1 2, 0, 0");
    assert_eq!(with("inf", "2").json("gemm x y -o out.mtx")[0]["not_finite"], 1);
}

#[test]
fn an_input_out_of_range_is_refused() {
    for (x, y, line, cause) in [
        (
            "2 0; 0 2",
            "1e-50; 1e-50",
            "solve x --rhs y --type f32",
            "row 1, column 1, of size 1e-50, is too small for f32",
        ),
        ("1e-30", "1e-44", "solve x --rhs y --type f32", "too small for f32"),
        ("1 0; 1e-50 1", "1e30; 0", "trsm x --rhs y --type c32", "row 2, column 1"),
        ("1 1e-50", "0; 1e30", "gemm x y --type f32", "too small for f32"),
        ("1e-400", "1e300", "gemm x y", "line 3: `1e-400` is too small for f64"),
        ("1; 1e-10", "10000", "gemm x y --type f16", "row 2, column 1, of size 1e-10, is too small for f16"),
        ("1", "1 0.0001", "gemm x y --type e4m3", "too small for e4m3"),
        ("1e30", "1", "gemm x y --type f32 --scale-a 1e-50", "--scale-a 1e-50 is too small for f32"),
        ("1e-30", "1", "gemm x y --type f32 --scale-d 1e50", "--scale-d 1e50 is too large for f32"),
    ] {
        with(x, y).refuses(line, cause);
    }
    let shell = with("1 0.0001", "2; 1");
    assert_eq!(shell.result("gemm x y --type e4m3"), "1 1, 2");
    shell.write("x", crate::make::npy("<f8", "(1, 2)", &[1.0, 1e39]));
    shell.refuses("gemm x y --type f32", "row 1, column 2, of size 1e39, is too large for f32");
}

#[test]
fn solve_takes_a_subnormal_right_hand_side() {
    assert_eq!(with("2 0; 0 2", "1e-310; 1e-310").result("solve x --rhs y"), "2 1, 5e-311, 5e-311");
}

#[test]
fn duplicates_are_summed_before_they_are_rounded() {
    let shell = with("1", "1");
    shell.write("x", format!("%%MatrixMarket matrix coordinate real general\n1 1 3000\n{}", "1 1 1\n".repeat(3000)));
    assert_eq!(shell.result("gemm x y --type bf16"), "1 1, 3008");
    shell.refuses("gemm x y --type e4m3", "of size 3e3, is too large for e4m3");
}

#[test]
fn a_scale_may_be_any_negative_number() {
    assert_eq!(with("1000", "4").result("gemm x y --scale-a -1e-3 --scale-b -.5 --scale-d -2."), "1 1, -4");
}

#[test]
fn an_empty_matrix_with_a_long_side_takes_no_time() {
    let shell = Shell::new();
    for (name, size) in [("none", "0 0"), ("long", "0 1000000000"), ("tall", "1000000000 0")] {
        shell.write(name, format!("%%MatrixMarket matrix array real general\n{size}\n"));
    }
    for line in ["gemm none", "trsm none --rhs", "solve none --rhs"] {
        assert_eq!(shell.result(&format!("{line} long")), "0 1000000000");
    }
    assert_eq!(shell.result("gemm long tall"), "0 0");
}
