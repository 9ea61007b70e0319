//! Real matrices and other projects' Matrix Market files, from the folder that `WAVELIN_TEST_DATA` names.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use wavelin::__private::files::MatrixFile;
use wavelin::__private::suite::Checked;
use wavelin::__private::suite::oracle::{System, Transform, relative_residual};
use wavelin::__private::suite::sample::{Grid, Sample};
use wavelin::{Complex32, Complex64, Device, Diagonal, Field, HostCsr, HostMatrix, Selector, Triangle, Triangular};

type Check = fn(&Path, &Device) -> Result<(), Failed>;

/// Each file reads to the matrix that the folder's own list gives for it.
fn format_files(data: &Path) -> Result<(), Failed> {
    let folder = data.join("matrix_market");
    let list = fs::read_to_string(folder.join("SOURCES.md"))?;
    let mut checked = 0;
    for section in list.split("\n## ").skip(1) {
        let name = section.lines().next().unwrap_or_default();
        let listed = section.split("```").nth(1).ok_or("no matrix is listed")?.trim();
        let rows: Vec<Vec<Complex64>> =
            listed.lines().map(|row| row.split(' ').map(|v| v.parse().unwrap()).collect()).collect();
        let by_columns = (0..rows[0].len()).flat_map(|col| rows.iter().map(move |row| row[col])).collect();
        let wanted = HostMatrix::from_col_major((rows.len() as u64, rows[0].len() as u64), by_columns)?;
        assert_eq!(HostMatrix::open_mtx(folder.join(name))?, wanted, "{name}");
        let mut sparse = vec![Complex64::ZERO; wanted.values().len()];
        let entries = HostCsr::open_mtx(folder.join(name))?;
        entries.triplets().for_each(|(row, col, value)| sparse[(col * wanted.nrows() + row) as usize] = value);
        assert_eq!(sparse, wanted.values(), "{name}");
        checked += 1;
    }
    assert!(checked > 20, "only {checked} files are listed");
    Ok(())
}

/// Each matrix is solved in each triangle and op, in both precisions, or refused at its first bad pivot.
fn triangles(data: &Path, device: &Device) -> Result<(), Failed> {
    let mut solved = 0;
    for entry in data.join("matrices").read_dir()? {
        let path = entry?.path();
        let precisions = match MatrixFile::open(&path)?.ty().is_complex() {
            true => [solve_triangles::<Complex32>, solve_triangles::<Complex64>],
            false => [solve_triangles::<f32>, solve_triangles::<f64>],
        };
        for solve in precisions {
            solved += solve(&path, device).map_err(|fault| format!("{}: {fault}", path.display()))?;
        }
    }
    assert!(solved > 0, "no matrix was solved");
    Ok(())
}

fn solve_triangles<S: Field>(path: &Path, device: &Device) -> Checked<u32> {
    if !device.supports::<S>() {
        return Ok(0);
    }
    let (q, matrix) = (device.queue(), HostCsr::<S>::open_mtx(path)?);
    let (n, mut solved) = (matrix.nrows(), 0);
    let mut has_pivot = vec![false; n as usize];
    matrix.triplets().for_each(|(row, col, value)| has_pivot[row as usize] |= row == col && value != S::ZERO);
    let first_bad = has_pivot.iter().position(|has| !has).map(|row| row as u64);
    let b = Sample::<S>::from_fn(Grid::packed(1, n, 1), |_, _, _| 1.0);
    let on_device = matrix.upload(q)?;
    for (triangle, op) in [Triangle::Lower, Triangle::Upper].into_iter().flat_map(|t| Transform::ALL.map(|op| (t, op)))
    {
        let plan = op.of(Triangular::new(&on_device, triangle)).analyze(q).wait();
        if first_bad.is_some() {
            assert_eq!(plan.unwrap_err().pivot().map(|pivot| pivot.row), first_bad, "{}", path.display());
            continue;
        }
        let mut x = q.upload(&b.data)?;
        plan?.solve_in_place(q, S::ONE, &mut x)?;
        let system = System { matrix: &matrix, triangle, diagonal: Diagonal::NonUnit, op, alpha: 1.0.into(), b: &b };
        system.judge(&Sample { grid: b.grid, data: q.read(&x).wait()? })?;
        solved += 1;
    }
    Ok(solved)
}

fn solve(data: &Path, name: &str, device: &Device, output: &Path) -> (Command, PathBuf) {
    let (path, selector) = (data.join(format!("matrices/{name}.mtx.gz")), device.info().selector.to_string());
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(["solve", "--json", "--device", &selector, "-o"]).args([output, &path]);
    (command, path)
}

/// `wavelin solve` meets its tolerance with its own choice of method, as recomputed from the file that it writes.
fn systems(data: &Path, device: &Device) -> Result<(), Failed> {
    const SYSTEMS: [&str; 13] = [
        "1138_bus",
        "adder_dcop_05",
        "bcsstk13",
        "bcsstk16",
        "gr_30_30",
        "memplus",
        "mhd1280b",
        "nos7",
        "orsirr_1",
        "plskz362",
        "sherman5",
        "west0067",
        "young1c",
    ];
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("x.mtx");
    // Rounding in f64 keeps that one's residual above 1e-8.
    let finer = SYSTEMS.into_iter().filter(|&name| name != "nos7").map(|name| (name, Some(1e-8)));
    let is_quick = device.info().is_gpu || device.info().selector == Selector::Cpu;
    for (name, rtol) in SYSTEMS.map(|name| (name, None)).into_iter().chain(finer.filter(|_| is_quick)) {
        let (mut command, path) = solve(data, name, device, &output);
        let ran = command.args(rtol.map(|rtol| format!("--rtol={rtol}"))).output()?;
        let said = String::from_utf8_lossy(&ran.stderr);
        assert!(ran.status.success(), "{name}: {said}");
        let matrix = HostCsr::<Complex64>::open_mtx(&path)?;
        let b = vec![Complex64::ONE; matrix.nrows() as usize];
        let (residual, _) = relative_residual(&matrix, &b, HostMatrix::open_mtx(&output)?.values());
        assert!(residual <= rtol.unwrap_or(1e-6), "{name} has a residual of {residual:e}: {said}");
    }
    Ok(())
}

/// The two that are patterns without values are singular, and are refused after few steps.
fn refusals(data: &Path, device: &Device) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("x.mtx");
    for (name, cause) in [("rajat01", "the matrix is singular"), ("fe_body", "row 199 has no nonzero entry")] {
        let ran = solve(data, name, device, &output).0.output()?;
        let said = String::from_utf8_lossy(&ran.stderr);
        let error = said.lines().last().unwrap_or_default();
        assert!(ran.status.code() == Some(1) && error.contains(cause) && !output.exists(), "{name}: {said}");
        let mut steps = 0;
        for line in String::from_utf8(ran.stdout)?.lines() {
            steps += serde_json::from_str::<serde_json::Value>(line)?["iterations"].as_u64().ok_or("no iterations")?;
        }
        assert!(steps <= 400, "{name} took {steps} steps: {said}");
    }
    Ok(())
}

/// What every machine can have: its absence is a counted skip, but a failure in CI.
fn absent(why: impl ToString) -> Result<Completion, Failed> {
    match env::var_os("CI") {
        Some(_) => Err(why.to_string().into()),
        None => Ok(Completion::ignored_with(why.to_string())),
    }
}

fn trial(name: &str, check: impl FnOnce(&Path) -> Result<Completion, Failed> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || match env::var_os("WAVELIN_TEST_DATA") {
        Some(data) => check(Path::new(&data)),
        None => absent("WAVELIN_TEST_DATA names no folder of public matrices"),
    })
}

fn on_device(selector: Selector, name: &'static str, check: Check) -> Trial {
    trial(&format!("{selector}/{name}"), move |data| match Device::open_with(selector).wait() {
        Ok(device) if name != "triangles" && !device.supports::<f64>() => absent("the device has no f64"),
        Ok(device) => check(data, &device).map(|()| Completion::Completed),
        // Only a real card has HIP.
        Err(error) if selector == Selector::Hip && env::var_os("WAVELIN_TEST_HARDWARE").is_none() => {
            Ok(Completion::ignored_with(error.to_string()))
        }
        Err(error) => absent(error),
    })
}

fn main() -> std::process::ExitCode {
    let mut trials = vec![trial("format_files", |data| format_files(data).map(|()| Completion::Completed))];
    for selector in [Selector::Cpu, Selector::Hip, Selector::Wgpu] {
        let checks: [(_, Check); 3] = [("triangles", triangles), ("systems", systems), ("refusals", refusals)];
        trials.extend(checks.map(|(name, check)| on_device(selector, name, check)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
