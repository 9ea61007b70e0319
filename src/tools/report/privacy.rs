//! Takes paths, user names and host names out of text that came from drivers, compilers and panics.

use std::process::{Command, Stdio};
use std::{env, fs};

const SEPARATORS: [char; 2] = ['/', '\\'];
const OPENING: [char; 7] = ['"', '‘', '\'', '`', '(', '[', '<'];
const CLOSING: [char; 10] = ['"', '’', '\'', '`', ')', ']', '>', ':', ',', ';'];

/// A name this long is taken out of other words too. A shorter one would be found in too many.
const DISTINCTIVE: usize = 5;

/// The names that must not appear in a report. The default knows none, as a browser does, and takes out only paths.
#[derive(Default)]
pub struct Privacy {
    /// Longest first, so that a host's whole name goes before its first label.
    names: Vec<String>,
}

impl Privacy {
    /// With this machine's names, from every place that may know one.
    pub fn of_this_machine() -> Self {
        const VARIABLES: [&str; 8] =
            ["USER", "LOGNAME", "USERNAME", "SUDO_USER", "HOSTNAME", "HOST", "COMPUTERNAME", "USERDOMAIN"];
        let printed = |program| {
            let output = Command::new(program).stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
            String::from_utf8(output.stdout).ok()
        };
        let set = VARIABLES.map(|variable| env::var(variable).ok());
        let stored = ["/proc/sys/kernel/hostname", "/etc/hostname"].map(|file| fs::read_to_string(file).ok());
        let home = dirs::home_dir().and_then(|home| Some(home.file_name()?.to_str()?.to_owned()));
        Self::new(set.into_iter().chain(stored).chain(["whoami", "hostname"].map(printed)).chain([home]).flatten())
    }

    pub(super) fn new(given: impl IntoIterator<Item = String>) -> Self {
        let mut names = Vec::new();
        // Windows gives `domain\user`, and a host goes by its first label too.
        for name in given {
            let parts = name.split('\\').map(str::trim);
            names.extend(parts.flat_map(|part| [part, part.split('.').next().unwrap_or(part)]).map(str::to_owned));
        }
        names.retain(|name| !name.is_empty());
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self { names }
    }

    /// `text` with no path, no name in any letter case, and no control character but line ends.
    pub(super) fn clean(&self, text: &str) -> String {
        self.clean_by(text, |x, y| x.to_lowercase().eq(y.to_lowercase()))
    }

    /// As `clean`, for a card's model. Machines are often named after their cards, in small letters.
    pub(super) fn clean_model(&self, text: &str) -> String {
        self.clean_by(text, |x, y| x == y)
    }

    fn clean_by(&self, text: &str, is_same: fn(char, char) -> bool) -> String {
        // The marks that reorder text on a screen are not control characters to Rust.
        let is_unseen = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let plain = anstream::adapter::strip_str(text).to_string();
        let lines =
            plain.lines().map(|line| self.without_names(&without_paths(&line.replace(is_unseen, " ")), is_same));
        Vec::from_iter(lines).join("\n")
    }

    fn without_names(&self, line: &str, is_same: fn(char, char) -> bool) -> String {
        let (mut kept, mut rest) = (String::new(), line);
        while let Some(first) = rest.chars().next() {
            let after = |name: &String| {
                let mut chars = rest.chars();
                let is_here = name.chars().all(|wanted| chars.next().is_some_and(|c| is_same(c, wanted)));
                let is_word =
                    !kept.ends_with(char::is_alphanumeric) && !chars.as_str().starts_with(char::is_alphanumeric);
                (is_here && (is_word || name.len() >= DISTINCTIVE)).then_some(chars.as_str())
            };
            if let Some(after) = self.names.iter().find_map(after) {
                // A host's domain goes with it.
                let in_name = |c: char| c.is_alphanumeric() || c == '.' || c == '-';
                let has_domain = after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphanumeric));
                rest = if has_domain { after.trim_start_matches(in_name) } else { after };
                kept += "<name>";
            } else {
                kept.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
        kept
    }
}

/// Any word with a slash is taken for a path, unless it is known to be something else. So is `user@host`.
fn is_path(word: &str) -> bool {
    let bare = word.trim_start_matches(OPENING).trim_end_matches(CLOSING);
    let is_harmless = match *Vec::from_iter(bare.split(SEPARATORS)) {
        [whole] => !whole.trim_matches('@').contains('@'),
        ["", ""] | ["I", "O"] => true,
        ["gemm" | "dot" | "trsm", kernel] => !kernel.contains('.'),
        [_, split] if split.strip_prefix("split-").is_some_and(|parts| parts.parse::<u64>().is_ok()) => true,
        // One name for several models, such as 6700/6700M.
        ref models => models.iter().all(|model| model.starts_with(|c: char| c.is_ascii_digit()) && model.len() <= 6),
    };
    !is_harmless
}

fn is_absolute(word: &str) -> bool {
    let bare = word.trim_start_matches(OPENING);
    bare.starts_with(['/', '\\', '~']) || bare.get(1..2) == Some(":")
}

/// Whether a path that has come to this word must end with it: at punctuation, or after a file's extension.
fn ends_path(word: &str) -> bool {
    let extension = word.rsplit(SEPARATORS).next().and_then(|file| file.trim_matches('.').rsplit_once('.'));
    word.ends_with(CLOSING) || extension.is_some()
}

/// A path may have spaces in it, so where its end is in doubt, the words after it go too.
fn without_paths(line: &str) -> String {
    let (words, mut kept, mut at) = (Vec::from_iter(line.split(' ')), Vec::new(), 0);
    while let Some(&first) = words.get(at) {
        if !is_path(first) {
            kept.push(first.to_owned());
            at += 1;
            continue;
        }
        let limit = (at + 1..words.len()).find(|&i| is_path(words[i]) && is_absolute(words[i])).unwrap_or(words.len());
        let last_part = (at..limit).rfind(|&i| is_path(words[i])).unwrap_or(at);
        let end = (last_part..limit).find(|&i| ends_path(words[i])).unwrap_or(limit - 1);
        // A compiler's line and column stay, and so does the punctuation.
        let last = words[end];
        let tail = &last[last.trim_end_matches(|c: char| c.is_ascii_digit() || CLOSING.contains(&c)).len()..];
        let head = &first[..first.len() - first.trim_start_matches(OPENING).len()];
        kept.push(format!("{head}<path>{}", tail.trim_start_matches(|c: char| c.is_ascii_digit())));
        at = end + 1;
    }
    kept.join(" ")
}

#[test]
fn paths_and_names_go_and_the_rest_stays() {
    let privacy = Privacy::new(["LAB\\Zoë".into(), "mi300x-7.example.org\n".into(), "amd".into(), "carol".into()]);
    for (text, wanted) in [
        ("/home/bob/k.hip:12:5: error: no `x`", "<path>:12:5: error: no `x`"),
        ("panicked at src/gemm/plan.rs:9:1:\nboom", "panicked at <path>:9:1:\nboom"),
        ("cannot open '/srv/Bob O'Neil, Jr/My Files': denied", "cannot open '<path>': denied"),
        (r"C:\Program Files (x86)\Bob Smith\hip.dll was not found", "<path> was not found"),
        (r#"at "\\\\nas\\share\\bob" (os error 5)"#, r#"at "<path>" (os error 5)"#),
        ("/a/b.so.6: no such file; ~/c.so: too old", "<path>: no such file; <path>: too old"),
        ("In ‘/tmp/a b/c’ at 3", "In ‘<path>’ at 3"),
        ("clang -I/opt/bob/include, then", "clang <path>, then"),
        ("cache=secret/project2: full", "<path>: full"),
        ("no folder /mnt/Bob Smith", "no folder <path>"),
        ("see file://nas/x.log or bob@nas.local", "see <path>"),
        ("\x1b[1m/home/\x1b[0mbob/a.c\x1b[0m:\u{202e}\rbad", "<path>:  bad"),
        ("ZOË on MI300X-7 (mi300x-7.other.net) in lab.", "<name> on <name> (<name>) in <name>."),
        ("comgr_carol42 label amdgcn", "comgr_<name>42 label amdgcn"),
    ] {
        assert_eq!(privacy.clean(text), wanted);
    }
    let ours = "gemm/matrix-64x64 for f16: stream/split-4: I/O of 1 / 3 on RX 6700/6700M is 1.5e0";
    assert_eq!(privacy.clean(ours), ours);
    assert_eq!(privacy.clean_model("AMD Instinct of carol"), "AMD Instinct of <name>");
}
