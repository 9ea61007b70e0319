//! `wavelin solve`: what it chooses, how it fails, and its plot.

use approx::assert_abs_diff_eq;
use serde_json::Value;

use crate::shell::{A, Ran, Shell};

/// Positive definite, but IC(0) meets a negative pivot in its last row.
const KERSHAW: &str = "%%MatrixMarket matrix coordinate real symmetric\n4 4 8\n\
                       1 1 3\n2 1 -2\n4 1 2\n2 2 3\n3 2 -2\n3 3 3\n4 3 -2\n4 4 3\n";

#[test]
fn solve_chooses_from_the_matrix_and_reports_each_stage() {
    let shell = Shell::new();
    shell.write("kershaw.mtx", KERSHAW);
    shell.write("swap.mtx", "%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 0.5\n");
    shell.write("idle.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 3\n1 1 2\n1 2 1\n2 2 1\n");
    shell.write("first.mtx", "2\n0\n0\n");
    for (line, method, precond, note, wanted) in [
        ("a.mtx --rhs b.mtx", "bicgstab", "ilu0", "", &[109.0, -24.0, -38.875, 146.0, -32.0, -52.5][..]),
        ("kershaw.mtx", "cg", "ic0", "row 4 is negative; retried with the diagonal shifted", &[3.0, 7.0, 7.0, 3.0]),
        ("kershaw.mtx --method gmres --precond jacobi", "gmres", "jacobi", "", &[3.0, 7.0, 7.0, 3.0]),
        ("kershaw.mtx --method minres", "minres", "ic0", "", &[3.0, 7.0, 7.0, 3.0]),
        ("kershaw.mtx --method fgmres --precond amg", "fgmres", "amg", "", &[3.0, 7.0, 7.0, 3.0]),
        ("kershaw.mtx --precond ilut", "gmres", "ilut", "", &[3.0, 7.0, 7.0, 3.0]),
        ("swap.mtx", "gmres", "ilut", "", &[2.0, 2.0]),
        ("swap.mtx --method minres", "minres", "jacobi", "", &[2.0, 2.0]),
        (
            "idle.mtx --rhs first.mtx",
            "gmres",
            "none",
            "row 3 has no nonzero entry, so the matrix is structurally",
            &[1.0, 0.0, 0.0],
        ),
    ] {
        let ran = shell.run_on("cpu", &format!("solve {line} --rtol 1e-12 --json -o out.mtx"));
        assert!(ran.code == Some(0) && ran.stderr.contains(note), "{line}: {}", ran.stderr);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!([&report["method"], &report["precond"], &report["type"]], [method, precond, "f64"]);
        assert!(report["relative_residual"].as_f64().unwrap() <= 1e-12 && report["iterations"].as_u64() > Some(0));
        assert!(["read", "factor", "iterate"].iter().all(|stage| report["seconds"][stage].is_f64()), "{report}");
        let x: Vec<f64> = shell.read("out.mtx").lines().skip(2).map(|value| value.parse().unwrap()).collect();
        assert_abs_diff_eq!(x[..], wanted, epsilon = 1e-8);
    }
}

#[test]
fn solve_says_why_it_failed_and_writes_nothing() {
    let shell = Shell::new();
    shell.write("out.mtx", "precious");
    shell.write("hard.mtx", KERSHAW.replace("1 1 3", "1 1 3.1"));
    shell.write("singular.mtx", "%%MatrixMarket matrix array real general\n2 2\n1\n2\n1\n2\n");
    shell.write("empty.mtx", A.replace("2 1 1\n2 2 4", "2 1 0\n2 2 0"));
    shell.write("nan.mtx", A.replace("2 2 4", "2 2 nan"));
    for (line, cause) in [
        ("hard.mtx --type f32 --rtol 1e-12", "try f64"),
        ("hard.mtx --precond none --max-iterations 1", "the limit on iterations"),
        ("singular.mtx", "was not solved: ilut failed: row"),
        ("nan.mtx", "nan.mtx: row 2 has an entry that is infinite or NaN"),
        ("a.mtx --rhs nan.mtx", "nan.mtx: a value is infinite or NaN"),
        ("empty.mtx", "row 2 has no nonzero entry but its right-hand side does"),
        ("a.mtx --rtol 0", "needs an --atol"),
        ("b.mtx", "3x2 but must be square"),
        ("a.mtx --type f16", "not f16"),
    ] {
        let ran = shell.run_on("cpu", &format!("solve {line} -o out.mtx"));
        assert!(ran.code == Some(1) && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
    }
    assert_eq!(shell.read("out.mtx"), "precious");
}

type Entries = Vec<(usize, usize, f64)>;

/// A five-point stencil on a square grid: the centre, and the points before and after it on either axis.
fn grid(side: usize, [centre, before, after]: [f64; 3]) -> Entries {
    let pairs = (0..side * side).flat_map(|i| [(i, 1), (i, side)]).filter(|(i, stride)| i / stride % side > 0);
    let beside = pairs.flat_map(|(i, stride)| [(i, i - stride, before), (i - stride, i, after)]);
    beside.chain((0..side * side).map(|i| (i, i, centre))).collect()
}

const POISSON: [f64; 3] = [4.0, -1.0, -1.0];

/// Poisson's matrix, with a constraint that ties each fourth unknown to the next.
fn saddle(side: usize) -> Entries {
    let ties = (0..side * side / 4).flat_map(|k| [(side * side + k, 4 * k, 1.0), (side * side + k, 4 * k + 1, -1.0)]);
    grid(side, POISSON).into_iter().chain(ties.flat_map(|(i, j, value)| [(i, j, value), (j, i, value)])).collect()
}

fn write(shell: &Shell, name: &str, entries: &Entries) {
    let n = entries.iter().map(|entry| entry.0 + 1).max().unwrap();
    let lines: String = entries.iter().map(|(i, j, value)| format!("{} {} {value:e}\n", i + 1, j + 1)).collect();
    shell.write(name, format!("%%MatrixMarket matrix coordinate real general\n{n} {n} {}\n{lines}", entries.len()));
}

/// The last line of JSON, and the 2-norm of the written solution's residual where b is all ones.
fn solved(entries: &Entries, flags: &str) -> (Value, f64) {
    let shell = Shell::new();
    write(&shell, "m", entries);
    let last = shell.json(&format!("solve m -o x {flags}")).pop().unwrap();
    let x: Vec<f64> = shell.read("x").lines().skip(2).map(|value| value.parse().unwrap()).collect();
    let mut residual = vec![1.0; x.len()];
    entries.iter().for_each(|&(i, j, value)| residual[i] -= value * x[j]);
    (last, residual.into_iter().fold(0.0, f64::hypot))
}

#[test]
fn each_kind_of_matrix_gets_its_method() {
    let changed = |entries: Entries, change: fn(usize, usize) -> f64| {
        Vec::from_iter(entries.into_iter().map(|(i, j, value)| (i, j, value * change(i, j))))
    };
    let hub = (1..400).flat_map(|i| [(0, i, -0.01), (i, 0, -0.02)]);
    for (entries, method, precond, why, most_steps) in [
        (grid(150, POISSON), "cg", "amg", "mostly negative couplings", 20),
        (changed(grid(150, POISSON), |_, _| -1.0), "cg", "amg", "mostly negative couplings", 20),
        (grid(150, [4.2, -1.1, -1.0]), "bicgstab", "amg", "not symmetric", 20),
        (saddle(150), "minres", "amg", "a block that suits multigrid", 400),
        (grid(20, [1.04, -0.01, -0.01]), "cg", "jacobi", "strongly diagonally dominant", 5),
        (changed(grid(20, POISSON), |i, j| 1.0 + f64::from(i < j) * 1e-15), "cg", "ic0", "is symmetric", 25),
        (changed(grid(20, POISSON), |i, j| 1.0 + f64::from(i < j) * 1e-9), "bicgstab", "ilu0", "full diagonal", 25),
        (grid(20, [3.5, -1.0, -1.0]), "gmres", "ilut", "not definite", 10),
        (saddle(20), "gmres", "ilut", "not definite", 10),
        (grid(20, [4.0, -9.0, 7.0]), "gmres", "ilut", "weak diagonal", 10),
        (grid(20, POISSON).into_iter().chain(hub).collect(), "gmres", "ilut", "very long rows", 10),
    ] {
        let (last, residual) = solved(&entries, "");
        assert_eq!([&last["method"], &last["precond"]], [method, precond], "{why}: {last}");
        assert!(last["why"].as_str().unwrap().contains(why), "{why}: {last}");
        assert!((1..=most_steps).contains(&last["iterations"].as_u64().unwrap()), "{why}: {last}");
        assert!(residual <= 1e-6 * last["rows"].as_f64().unwrap().sqrt(), "{why}: {residual:e}");
    }
}

#[test]
fn an_absolute_tolerance_ends_the_solve() {
    for flags in ["--rtol 0", "--rtol 1e-14"] {
        let (_, residual) = solved(&grid(20, POISSON), &format!("--precond none --atol 1e-3 {flags}"));
        assert!((1e-5..=1e-3).contains(&residual), "{flags}: {residual:e}");
    }
}

/// GMRES that restarts at every step gains a little each time, and would need some 5,000 steps here.
#[test]
fn a_slow_method_ends_early_unless_it_is_given_its_steps() {
    let shell = Shell::new();
    let beside = (1..40).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]);
    // The last row is empty, so nothing can be factored.
    write(&shell, "m", &beside.chain((0..40).map(|i| (i, i, 2.0))).chain([(40, 40, 0.0)]).collect());
    shell.write("b", "1\n".repeat(40) + "0\n");
    for (flags, steps, cause) in [("", 100, "falls too slowly"), ("--max-iterations 300", 300, "the limit on")] {
        let ran = shell.run_on("cpu", &format!("solve m --rhs b -o x --method gmres --restart 1 --json {flags}"));
        let last: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert!(ran.code == Some(1) && last["iterations"] == steps && last["converged"] == false, "{last}");
        assert!(ran.stderr.lines().last().is_some_and(|it| it.contains("structurally singular") && it.contains(cause)));
    }
}

/// Runs with the matrix under this name, and gives the plot.
fn plotted(name: &str, flags: &str) -> (Ran, String) {
    let shell = Shell::new();
    write(&shell, name, &grid(10, POISSON));
    (Ran::of(shell.command("cpu", &format!("solve -o x --plot p.svg {flags}")).arg(name)), shell.read("p.svg"))
}

/// The heights of the points of each thick line that is not in the key. Lower on the page is more.
fn curves(svg: &str) -> Vec<Vec<i32>> {
    let lines = svg.lines().filter(|line| line.starts_with("<polyline") && line.contains(r#"stroke-width="2""#));
    let points = lines.map(|line| line.split("points=\"").nth(1).unwrap().split('"').next().unwrap());
    let height = |point: &str| point.split_once(',').unwrap().1.parse().unwrap();
    points.map(|points| Vec::from_iter(points.split_whitespace().map(height))).filter(|it| it.len() > 2).collect()
}

#[test]
fn the_plot_has_a_point_for_each_step_of_each_attempt() {
    let (ran, svg) = plotted("m", "--method gmres --precond none --json");
    let steps = serde_json::from_str::<Value>(&ran.stdout).unwrap()["iterations"].as_u64().unwrap() as usize;
    let [curve] = &curves(&svg)[..] else { panic!("{svg}") };
    assert!(curve.len() == steps + 1 && curve.is_sorted() && curve[steps] > curve[0] + 200, "{curve:?}");
    assert!(svg.contains("m: solved") && svg.contains(&format!("converged in {steps} steps")), "{svg}");

    let (ran, svg) = plotted("m", "--precond none --max-iterations 3");
    assert!(ran.code == Some(1) && ran.stderr.contains("Chose cg with no preconditioner: "), "{}", ran.stderr);
    assert_eq!(Vec::from_iter(curves(&svg).iter().map(Vec::len)), [4; 4]);
    assert!(svg.contains("m: not solved") && svg.contains("minres with no preconditioner: failed"), "{svg}");
}

#[cfg(unix)]
#[test]
fn a_name_stays_text_in_the_plot() {
    let (_, svg) = plotted("<script>a&b\u{1}\"]]>", "");
    assert!(svg.contains("&lt;script&gt;a&amp;b\u{fffd}&quot;]]&gt;: solved") && !svg.contains("<script"), "{svg}");
}

#[test]
fn a_bad_name_for_the_plot_is_refused_before_the_work() {
    let shell = Shell::new();
    shell.write("in.svg", A);
    let mut cases = vec![
        ("in.svg --plot ./in.svg", "same file as the input"),
        ("a.mtx --rhs in.svg --plot in.svg", "same file as the input"),
        ("absent --plot ./x.svg", "same file as the output"),
        ("absent --plot nowhere/p.svg", "nowhere/p.svg: "),
        ("absent --plot p.png", "ends in .svg"),
        ("absent --plot -", "ends in .svg"),
    ];
    #[cfg(unix)]
    for (target, link, case) in [
        ("a.mtx", "to-a.svg", ("a.mtx --plot to-a.svg", "same file as the input")),
        ("x.svg", "to-x.svg", ("a.mtx --plot to-x.svg", "same file as the output")),
    ] {
        std::os::unix::fs::symlink(target, shell.path(link)).unwrap();
        cases.push(case);
    }
    for (line, cause) in cases {
        let ran = shell.run_on("cpu", &format!("solve {line} -o x.svg"));
        assert!(ran.code == Some(1) && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
        assert!(shell.read("in.svg") == A && shell.read("a.mtx") == A && !shell.path("x.svg").exists());
    }
}
