//! The command at its limits: input without end under a memory cap, a full disk, and a kill while it writes.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// Runs `script` where `wavelin` has 4 GiB, and is killed after 20 s of work. Gives the status and all that it printed.
fn run(folder: &TempDir, script: &str) -> (Option<i32>, String) {
    let prelude = r#"wavelin() { (ulimit -v 4194304 -t 20 -c 0; exec "$WAVELIN" --device cpu "$@"); }
                     banner() { echo "%%MatrixMarket matrix $1 real general"; }
                     npy() { printf '\x93NUMPY\1\0v\0%-117s\n' "{'descr': '<f8', 'fortran_order': True, 'shape': ($1)}"; }"#;
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("{prelude}\n{script}")]).current_dir(folder);
    let output =
        shell.env("WAVELIN", env!("CARGO_BIN_EXE_wavelin")).env("WAVELIN_TUNING", "tuning.json").output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[test]
fn input_past_a_limit_is_refused_before_it_takes_the_memory() {
    let cases = [
        ("wavelin trsm /dev/zero -o x", "the line is longer than the limit"),
        ("wavelin trsm <(banner coordinate; yes '% and so on') -o x", "the text passes the limit"),
        ("wavelin trsm <({ banner coordinate; yes '    '; } | gzip -1) -o x", "the text passes the limit"),
        ("wavelin trsm <(banner coordinate; echo 9 9 3000000000; yes 1 1 1) -o x", "the limit is 2147483647"),
        ("wavelin solve <(banner coordinate; echo 9 9 300000000; yes 1 1 1) -o x", "the host cannot allocate"),
        ("wavelin trsm <(banner coordinate; echo 2000000000 2000000000 0) -o x", "the header claims"),
        (
            "wavelin gemm <(banner array; echo 40000 40000; yes 1) <(banner array; echo 40000 0) -o x",
            "the host cannot allocate",
        ),
        (
            "wavelin gemm <(banner array; echo 1000000 0) <(banner array; echo 0 1000000) -o x",
            "the host cannot allocate",
        ),
        ("wavelin trsm <(yes) -o x", "but the file starts with `y`"),
        ("wavelin trsm <(echo 1; yes %) -o x", "the text passes the limit"),
        ("wavelin trsm <(yes 1) -o x", "the column passes the limit"),
        ("wavelin trsm <(npy 40000,40000; cat /dev/zero) -o x", "the host cannot allocate"),
        ("wavelin trsm <({ npy 2,2; cat /dev/zero; } | gzip -1) -o x", "more data after the array"),
        (r"wavelin trsm <(printf 'PK\3\4'; cat /dev/zero) -o x", "larger than the limit"),
        ("truncate -s 3G big; wavelin trsm <(tar c big | gzip -1) -o x", "the archive passes the limit"),
        ("truncate -s 3G big.mtx; wavelin trsm <(tar c big.mtx | gzip -1) -o x", "longer than the limit"),
        ("wavelin replay /dev/zero", "longer than the limit"),
        ("truncate -s 17G log; wavelin replay log", "larger than the limit"),
        ("wavelin replay <(seq -f 'rocblas-bench -f dot -n %.0f' inf)", "the distinct calls pass the limit"),
        ("wavelin bench gemm <(echo m,n,k; yes 1,1,1)", "larger than the limit"),
        ("wavelin bench gemm 20000", "the host cannot allocate"),
        ("wavelin bench dot 600000000", "the host cannot allocate"),
        ("wavelin bench trsm 10000x10000", "the host cannot allocate"),
        ("WAVELIN_TUNING=/dev/zero wavelin tune 8", "larger than the limit"),
    ];
    for (script, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        let (code, printed) = run(&folder, script);
        assert!(code == Some(1) && printed.contains(cause), "{script}: {code:?} {printed}");
        assert!(!folder.path().join("x").exists());
    }
}

/// A limit on the size of files stands for a full disk if its signal is ignored. If not, it kills the writer part way.
#[test]
fn an_output_is_whole_or_untouched() {
    const SIGXFSZ: i32 = 25;
    let product = "wavelin gemm <(banner array; echo 300 1; seq 300) <(banner array; echo 1 300; seq 300) -o";
    let tune = "wavelin tune 2 3 4 5 6 7 --seconds 0.001 #";
    for (command, name) in [(product, "d.mtx"), (product, "d.mtx.gz"), (product, "d.npy"), (tune, "tuning.json")] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(run(&folder, &format!("{command} {name}")).0, Some(0));
        let (path, files) = (folder.path().join(name), || folder.path().read_dir().unwrap().count());
        let before = (fs::read(&path).unwrap(), files());

        let (code, printed) = run(&folder, &format!("trap '' XFSZ; ulimit -f 1; {command} {name}"));
        assert!(code == Some(1) && printed.contains(&format!("{name}: File too large")), "{code:?} {printed}");
        assert_eq!((fs::read(&path).unwrap(), files()), before);

        assert_eq!(run(&folder, &format!("ulimit -f 1; {command} {name}")).0, Some(128 + SIGXFSZ));
        assert_eq!((fs::read(&path).unwrap(), files()), before);
    }
}
