//! Writing a result harms nothing else.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::shell::{A, Ran, Shell};

const SOLVE: &str = "trsm a.mtx --unit-diagonal -o";
const X: &str = "%%MatrixMarket matrix array real general\n3 1\n1\n0\n-2\n";
const NOBODY: u32 = 65534;

impl Shell {
    /// Runs a script in which `$W` is the command.
    fn script(&self, script: &str) -> Ran {
        let mut bash = Command::new("bash");
        bash.env("W", env!("CARGO_BIN_EXE_wavelin")).env("WAVELIN_DEVICE", "cpu").env("WAVELIN_TUNING", "");
        Ran::of(bash.args(["-c", script]).current_dir(&self.0))
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn is_root(&self) -> bool {
        self.0.path().metadata().unwrap().uid() == 0
    }
}

#[test]
fn an_input_is_never_the_output_by_any_name() {
    let shell = Shell::new();
    symlink("a.mtx", shell.path("soft")).unwrap();
    symlink(".", shell.path("here")).unwrap();
    fs::hard_link(shell.path("a.mtx"), shell.path("hard")).unwrap();
    shell.write("copy", A);
    for line in ["solve a.mtx", "solve soft", "trsm copy --rhs a.mtx", "gemm a.mtx copy", "gemm copy - < a.mtx"] {
        for output in ["a.mtx", "./a.mtx", "soft", "hard", "here/a.mtx", "- >> a.mtx", "/dev/stdout >> a.mtx"] {
            let ran = shell.script(&format!("$W {line} -o {output}"));
            assert!(
                ran.code == Some(1) && ran.stderr.contains("is the same file as"),
                "{line} {output}: {}",
                ran.stderr
            );
            assert_eq!(shell.read("a.mtx"), A);
        }
    }
}

#[test]
fn a_bad_output_is_found_before_the_input_is_read() {
    let shell = Shell::new();
    shell.write("locked", "precious");
    shell.set_mode("locked", 0o444);
    symlink("loop", shell.path("loop")).unwrap();
    for line in ["gemm absent absent", "trsm absent", "solve absent"] {
        for (output, cause) in [
            ("nowhere/x", "No such file"),
            ("a.mtx/x", "Not a directory"),
            (".", "that names a folder"),
            ("new/", "that names a folder"),
            ("locked", "the file is read-only"),
            ("loop", "Too many levels"),
            ("x.npz", "a result cannot be written as .npz"),
        ] {
            let ran = shell.run_on("cpu", &format!("{line} -o {output}"));
            assert!(ran.code == Some(1) && ran.stderr.contains(&format!("{output}: {cause}")), "{}", ran.stderr);
        }
    }
    assert_eq!((shell.read("locked"), shell.0.path().read_dir().unwrap().count()), ("precious".into(), 4));
}

#[test]
fn a_descriptor_is_written_where_it_stands() {
    let shell = Shell::new();
    for script in [
        format!("echo before > log; $W {SOLVE} /dev/stdout >> log; echo after >> log"),
        format!("{{ echo before; $W {SOLVE} /dev/stdout; echo after; }} > log"),
        format!("{{ echo before; $W {SOLVE} -; echo after; }} > log"),
        format!("echo before > log; $W {SOLVE} /dev/fd/7 7>> log; echo after >> log"),
        format!("mkfifo pipe; $W {SOLVE} pipe & {{ echo before; cat pipe; echo after; }} > log"),
    ] {
        shell.script(&script);
        assert_eq!(shell.read("log"), format!("before\n{X}after\n"), "{script}");
    }
}

#[test]
fn a_dangling_link_is_followed() {
    let shell = Shell::new();
    fs::create_dir(shell.path("sub")).unwrap();
    symlink("sub/second", shell.path("first")).unwrap();
    symlink("x", shell.path("sub/second")).unwrap();
    shell.json(&format!("{SOLVE} first"));
    assert!(shell.path("first").is_symlink() && shell.path("sub/second").is_symlink());
    assert_eq!(shell.read("sub/x"), X);
}

/// Only the superuser can make a file that is another's, or act as another.
#[test]
fn an_old_file_keeps_its_owner_and_permissions() {
    let shell = Shell::new();
    let marks = || shell.path("x").metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    let rewrite = |mut command: Command, old: &str| {
        shell.write("x", old);
        let (before, ran) = (marks(), Ran::of(&mut command));
        assert_eq!((&*shell.read("x"), marks()), (X, before), "{}", ran.stderr);
    };
    shell.write("x", "");
    shell.set_mode("x", 0o640);
    if shell.is_root() {
        chown(shell.path("x"), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    rewrite(shell.command("cpu", &format!("{SOLVE} x")), "old");

    // The build folder may be closed to others. A copy made here would be held open by other tests' children.
    shell.script("cp $W wavelin");
    shell.set_mode("x", 0o666);
    for (folder, old) in [(0o555, "short".into()), (0o777, "long".repeat(99))] {
        let mut command = Command::new(shell.path("wavelin"));
        command.args(format!("--device cpu {SOLVE} x").split(' ')).current_dir(&shell.0);
        if shell.is_root() {
            chown(shell.path("x"), Some(0), Some(0)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        shell.set_mode(".", folder);
        rewrite(command, &old);
    }
}

#[test]
fn a_closed_stream_is_no_panic() {
    let shell = Shell::new();
    let closed = || std::io::pipe().unwrap().1;
    shell.matrix("nan", "nan");
    for (line, code) in [("solve a.mtx -o x", 0), ("gemm nan nan -o x", 0), ("trsm absent -o y", 1), ("gemm", 2)] {
        assert_eq!(shell.command("cpu", line).stderr(closed()).status().unwrap().code(), Some(code), "{line}");
        let full = File::options().write(true).open("/dev/full").unwrap();
        assert_eq!(shell.command("cpu", line).stderr(full).status().unwrap().code(), Some(code), "{line}");
        assert_eq!(fs::remove_file(shell.path("x")).is_ok(), code == 0);
    }
    for line in ["devices", "gemm a.mtx b.mtx -o -", "gemm a.mtx b.mtx -o /dev/stdout", "bench dot 9 --seconds 0.001"] {
        assert_eq!(shell.command("cpu", line).stdout(closed()).stderr(closed()).status().unwrap().code(), Some(1));
    }
}
