//! The commands on matrix files: what they read, which values they refuse, and how they write.

mod formats;
mod make;
mod ranges;
#[path = "../shell/mod.rs"]
mod shell;
#[cfg(target_os = "linux")]
mod writing;

use shell::Shell;

impl Shell {
    /// Writes an array file, given as `1 2; 3 4`.
    fn matrix(&self, name: &str, rows: &str) {
        let rows: Vec<Vec<_>> = rows.split(';').map(|row| row.split_whitespace().collect()).collect();
        let values: String =
            (0..rows[0].len()).flat_map(|j| rows.iter().map(move |row| format!("{}\n", row[j]))).collect();
        self.write(
            name,
            format!("%%MatrixMarket matrix array real general\n{} {}\n{values}", rows.len(), rows[0].len()),
        );
    }

    /// The command fails for this cause, and leaves the old output.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        self.write("out.mtx", "precious");
        let ran = self.run_on("cpu", &format!("{line} -o out.mtx"));
        assert!(ran.code == Some(1) && ran.stderr.contains(cause), "{line}: wanted `{cause}`, got {}", ran.stderr);
        assert_eq!(self.read("out.mtx"), "precious");
    }
}
