//! hipRTC or NVRTC, behind `Result`.

use std::env;
use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use super::library::{self, Part};
use super::raw::{AmdTargets, Handle, NvidiaTargets, Platform, RTC_OUT_OF_MEMORY, Rtc, SUCCESS, Status};
use super::source::Source;
use crate::base::error::{Error, ErrorKind, Result, error};

/// Polling needs the scoped atomics of this generation.
const OLDEST_SM: i32 = 70;

/// The targets that hipRTC compiles from each release on, for when its own list is out of reach.
const KNOWN_SINCE: [((i32, i32), &[&str]); 4] = [
    (
        (6, 0),
        &["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx1101", "gfx1102", "gfx1103"],
    ),
    ((6, 0), &["gfx1030", "gfx1031", "gfx1032", "gfx1035", "gfx1036"]),
    ((6, 3), &["gfx1150", "gfx1151", "gfx1152", "gfx1200", "gfx1201"]),
    ((7, 0), &["gfx950"]),
];

pub(super) struct Compiler {
    platform: Platform,
    api: Rtc,
    /// The name and release, which the cache is keyed on.
    pub version: String,
    /// hipRTC crashes on a target that it does not know, so it is never given one.
    pub targets: Vec<String>,
}

impl Compiler {
    /// Loads the compiler of the same generation as the runtime, whose version is `release`.
    pub fn load(platform: Platform, release: i32, folders: &[PathBuf]) -> Result<Self, String> {
        let (major, minor) = library::rocm_version(release);
        let matches = |name: &str| library::suits(platform, Part::Compiler, release, name);
        let library = library::open(platform, Part::Compiler, folders, matches)?;
        let unusable = |why| format!("the run-time compiler is unusable: {why}");
        // SAFETY: the library has the vendor's name, and is never unloaded.
        let api = unsafe { Rtc::load(library, platform) }.map_err(unusable)?;
        let (version, targets) = match platform {
            // hipRTC calls itself 9.0 in every release, so the runtime's number stands for it.
            Platform::Amd => (format!("hipRTC {major}.{minor}.{}", release % 100_000), amd_targets(release, folders)),
            Platform::Nvidia => {
                let (mut major, mut minor, mut count) = (0, 0, 0);
                // SAFETY: as above; each call fills one integer, or as many as `count` said.
                let known = unsafe {
                    let list = NvidiaTargets::load(library, platform).map_err(unusable)?;
                    (api.version)(&mut major, &mut minor);
                    (list.count)(&mut count);
                    let mut known = vec![0; count.max(1) as usize];
                    (list.list)(known.as_mut_ptr());
                    known
                };
                (
                    format!("NVRTC {major}.{minor}"),
                    known.iter().filter(|&&sm| sm >= OLDEST_SM).map(|sm| format!("sm_{sm}")).collect(),
                )
            }
        };
        Ok(Self { platform, api, version, targets })
    }

    /// For a failure that left no log.
    fn unexplained(&self, status: Status) -> String {
        let fault = (self.platform == Platform::Amd).then(temporary_folder_fault).flatten();
        fault.unwrap_or_else(|| format!("status {status}"))
    }

    /// The code object of `source`, whose target must be among [`Self::targets`].
    pub fn compile(&self, source: &Source) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).map_err(|_| error!(Unsupported, "a kernel's text holds a NUL"));
        let text = c_string(&source.text)?;
        let options = source.options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and the program is destroyed once, after its last use.
        let outcome = unsafe {
            match (self.api.create)(&mut program, text.as_ptr(), c"kernel.hip".as_ptr(), 0, null(), null()) {
                SUCCESS => {
                    let outcome = match (self.api.compile)(program, options.len() as i32, options.as_ptr()) {
                        SUCCESS => fetch(program, self.api.code_size, self.api.code)
                            .ok_or_else(|| (SUCCESS, "it gave no code".into())),
                        status => Err((
                            status,
                            match fetch(program, self.api.log_size, self.api.log) {
                                Some(log) => String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned(),
                                None => self.unexplained(status),
                            },
                        )),
                    };
                    (self.api.destroy)(&mut program);
                    outcome
                }
                status => Err((status, format!("status {status}"))),
            }
        };
        outcome.map_err(|(status, why): (_, String)| {
            // A kernel that does not compile is passed over for good, which a shortage of memory should not cause.
            let kind = if status == RTC_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Unsupported };
            Error::new(kind, format!("{} could not compile a kernel: {why}", self.version))
        })
    }
}

/// # Safety
/// `program` is live, and `copy` writes as many bytes as `size` reports.
unsafe fn fetch(
    program: Handle,
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    copy: unsafe extern "C" fn(Handle, *mut c_char) -> Status,
) -> Option<Vec<u8>> {
    let mut len = 0;
    // SAFETY: the caller's promise. The spare byte is for a terminator that a size may leave out.
    unsafe {
        (size(program, &mut len) == SUCCESS && len > 1).then_some(())?;
        let mut bytes = vec![0u8; len + 1];
        (copy(program, bytes.as_mut_ptr().cast()) == SUCCESS).then_some(())?;
        bytes.truncate(len);
        Some(bytes)
    }
}

fn amd_targets(release: i32, folders: &[PathBuf]) -> Vec<String> {
    let matches = |name: &str| library::suits(Platform::Amd, Part::Comgr, release, name);
    let listed = library::open(Platform::Amd, Part::Comgr, folders, matches).and_then(|library| {
        let mut count = 0;
        // SAFETY: the library has the vendor's name and is never unloaded. Its names are static C strings.
        unsafe {
            let api = AmdTargets::load(library, Platform::Amd)?;
            (api.count)(&mut count);
            let name = |index| {
                let mut name = null();
                ((api.name)(index, &mut name) == SUCCESS).then(|| CStr::from_ptr(name).to_string_lossy())
            };
            Ok((0..count).filter_map(name).filter_map(|triple| Some(triple.split_once("--")?.1.to_owned())).collect())
        }
    });
    listed.unwrap_or_else(|_| known_targets(release))
}

fn known_targets(release: i32) -> Vec<String> {
    let known = KNOWN_SINCE.iter().filter(|(since, _)| *since <= library::rocm_version(release));
    known.flat_map(|(_, targets)| targets.iter().map(|&target| target.to_owned())).collect()
}

/// Why hipRTC cannot write its temporary files, if it cannot. It fails then with an empty log.
fn temporary_folder_fault() -> Option<String> {
    // Where LLVM looks.
    let variables: &[_] = if cfg!(windows) { &["TMP", "TEMP"] } else { &["TMPDIR", "TMP", "TEMP", "TEMPDIR"] };
    let folder = variables.iter().find_map(env::var_os).map_or_else(env::temp_dir, PathBuf::from);
    let cause = tempfile::tempfile_in(&folder).and_then(|mut file| file.write_all(b"?")).err()?;
    let (folder, variable) = (folder.display(), variables[0]);
    Some(format!(
        "it needs a temporary folder, but {folder} cannot be written ({cause}); set {variable} to one that can"
    ))
}

#[test]
fn without_its_own_list_each_release_is_given_the_targets_that_it_knows() {
    let knows = |release| {
        ["gfx1031", "gfx1151", "gfx1201", "gfx950"].map(|target| known_targets(release).iter().any(|it| it == target))
    };
    assert_eq!(knows(60_140_091), [true, false, false, false]);
    assert_eq!(knows(60_342_134), [true, true, true, false]);
    assert_eq!(knows(71_600_000), [true; 4]);
}
