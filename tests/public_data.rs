//! Real matrices and other projects' Matrix Market files, from the folder that `WAVELIN_TEST_DATA` names.

use std::path::{Path, PathBuf};
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use wavelin::conformance::oracle::System;
use wavelin::conformance::sample::{Grid, Sample};
use wavelin::{Complex64, Device, Diagonal, HostCsr, HostMatrix, Selector, Triangle, Triangular};

type Check = fn(&Path) -> Result<(), Failed>;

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
        checked += 1;
    }
    assert!(checked > 20, "only {checked} files are listed");
    Ok(())
}

/// Each real matrix is solved in both triangles and both ops, or refused at its first bad pivot.
fn matrices(data: &Path) -> Result<(), Failed> {
    let devices: Vec<_> =
        [Selector::Cpu, Selector::Wgpu].into_iter().filter_map(|s| Device::open_with(s).wait().ok()).collect();
    let mut solved = 0;
    for entry in data.join("matrices").read_dir()? {
        let path = entry?.path();
        let matrix = match HostCsr::<f32>::open_mtx(&path) {
            Err(error) if error.to_string().contains("complex") => continue,
            other => other?,
        };
        let n = matrix.nrows();
        let mut has_pivot = vec![false; n as usize];
        matrix.triplets().for_each(|(row, col, value)| has_pivot[row as usize] |= row == col && value != 0.0);
        let first_bad = has_pivot.iter().position(|has| !has).map(|row| row as u64);
        let b = Sample::<f32>::from_fn(Grid::packed(1, n, 1), |_, _, _| 1.0);
        for q in devices.iter().map(Device::queue) {
            let on_device = matrix.upload(q)?;
            for (triangle, transposed) in
                [Triangle::Lower, Triangle::Upper].into_iter().flat_map(|t| [(t, false), (t, true)])
            {
                let triangular = Triangular::new(&on_device, triangle);
                let plan = if transposed { triangular.transpose() } else { triangular }.analyze(q).wait();
                if first_bad.is_some() {
                    assert_eq!(plan.unwrap_err().pivot().map(|pivot| pivot.row), first_bad, "{}", path.display());
                    continue;
                }
                let mut x = q.upload(&b.data)?;
                plan?.solve_in_place(q, 1.0, &mut x)?;
                let system =
                    System { matrix: &matrix, triangle, diagonal: Diagonal::NonUnit, transposed, alpha: 1.0, b: &b };
                system
                    .judge(&Sample { grid: b.grid, data: q.read(&x).wait()? })
                    .map_err(|fault| format!("{}: {fault}", path.display()))?;
                solved += 1;
            }
        }
    }
    assert!(solved > 0, "no matrix was solved");
    Ok(())
}

fn main() -> std::process::ExitCode {
    let trial = |(name, check): (&str, Check)| {
        Trial::ignorable_test(name, move || match env::var_os("WAVELIN_TEST_DATA") {
            Some(data) => check(&PathBuf::from(data)).map(|()| Completion::Completed),
            None => Ok(Completion::ignored_with("WAVELIN_TEST_DATA names no folder of public matrices")),
        })
    };
    let checks: [(_, Check); 2] = [("format_files", format_files), ("matrices", matrices)];
    libtest_mimic::run(&Arguments::from_args(), checks.map(trial).into()).exit_code()
}
