//! Finding a benchmark's command line among other text.

const PROGRAMS: [&str; 3] = ["rocblas-bench", "hipblaslt-bench", "rocsparse-bench"];

/// The program that a word names, behind any folder or prefix.
pub(super) fn program(word: &str) -> Option<&'static str> {
    let word = word.trim_end_matches(['"', '\'']).trim_end_matches(".exe");
    PROGRAMS.into_iter().find(|name| word.ends_with(name))
}

/// The first program that flags follow, on this line or after a shell's `\`, and the text after its name.
pub(super) fn find_command(line: &str) -> Option<(&'static str, &str)> {
    let mut rest = line;
    loop {
        let (word, after) = rest.split_once(char::is_whitespace)?;
        rest = after.trim_start();
        if let Some(program) = program(word).filter(|_| rest.starts_with('-') || rest.trim_end() == "\\") {
            return Some((program, rest));
        }
    }
}
