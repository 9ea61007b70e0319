//! The conformance suite: seeded cases that drive the public API and are judged by an f64 oracle.
//!
//! `cargo test` and `wavelin check` both run this list. Cases reach past the API for three things only:
//! to poison the queue's scratch memory, to shorten a solve's wait, and to cut launches short.

mod arbitrary;
mod csr;
mod defaults;
mod dot;
mod factor;
mod fp8;
mod gemm;
mod gemm_faults;
pub(crate) mod held;
mod krylov;
mod krylov_controls;
mod krylov_faults;
mod krylov_random;
mod large;
mod lifetimes;
mod long_sums;
pub mod oracle;
mod pairwise;
mod patterns;
mod queue;
mod range;
mod refusals;
pub mod sample;
mod sliced;
mod trsm;
mod trsm_faults;
mod vector;

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use crate::op::Op;
use crate::{Device, ElementType, Error, ErrorKind, Queue};

/// How much of the suite to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Every kernel variant and every known fault, on small inputs.
    Quick,
    /// Also every pair of options, and large inputs.
    Full,
}

/// Why a case did not pass.
#[derive(Clone, Debug)]
pub enum Fault {
    /// A wrong result, or an error where none was due.
    Failed(String),
    /// The case does not apply to this device, for the reason given.
    Unsupported(String),
}

/// The result of a case or of one check within it.
pub type Checked<T = ()> = Result<T, Fault>;

impl Fault {
    fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Failed(why) => Self::Failed(format!("{place}: {why}")),
            unsupported => unsupported,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Failed(why) | Self::Unsupported(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for Fault {}

/// Fails the case unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::tools::suite::Fault::Failed(format!($($message)+)));
        }
    };
}
use ensure;

fn same<T: PartialEq + fmt::Debug>(got: &[T], wanted: &[T]) -> Checked {
    ensure!(got.len() == wanted.len(), "got {} elements, expected {}", got.len(), wanted.len());
    match got.iter().zip(wanted).position(|(got, wanted)| got != wanted) {
        Some(i) => Err(Fault::Failed(format!("element {i} is {:?}, expected {:?}", got[i], wanted[i]))),
        None => Ok(()),
    }
}

/// Passes if the call failed with this kind of error, and its message has `cause` in it.
fn refused<T>(result: crate::Result<T>, kind: ErrorKind, cause: &str) -> Checked<Error> {
    let Err(error) = result else {
        return Err(Fault::Failed(format!("expected an error about `{cause}`, but the call succeeded")));
    };
    ensure!(
        error.kind() == kind && error.to_string().contains(cause),
        "expected {kind:?} about `{cause}`, got {:?}: {error}",
        error.kind()
    );
    Ok(error)
}

/// The types of the sparse routines.
const FIELDS: [ElementType; 4] = [ElementType::F32, ElementType::F64, ElementType::C32, ElementType::C64];

/// What a running case has to hand.
struct Trial<'a> {
    device: &'a Device,
    q: &'a Queue,
    rng: fastrand::Rng,
    on_hardware: bool,
}

impl Trial<'_> {
    fn needs_hardware(&self) -> Checked {
        match self.on_hardware {
            true => Ok(()),
            false => Err(Fault::Unsupported("this size runs on a hardware GPU only".into())),
        }
    }

    fn needs(&self, ty: ElementType) -> Checked {
        match self.device.info().types.contains(&ty) {
            true => Ok(()),
            false => Err(Fault::Unsupported(format!("this device has no {ty}"))),
        }
    }

    /// Fills the scratch memory with a NaN that no kernel gives a meaning.
    fn poison_scratch(&self, bytes: u64) -> Checked {
        let scratch = self.q.scratch(bytes)?;
        let pattern = bytemuck::cast([0x7ff8_dead_u32; 4]);
        Ok(self.q.submit(&Op::fill(&scratch, bytes, pattern).collect::<Vec<_>>())?)
    }
}

type Body = Box<dyn Fn(&mut Trial) -> Checked + Send + Sync>;

/// One named check.
pub struct Case {
    id: String,
    level: Level,
    body: Body,
    trusts_gpu: bool,
}

impl Case {
    fn new(level: Level, id: impl Into<String>, body: impl Fn(&mut Trial) -> Checked + Send + Sync + 'static) -> Self {
        Self { id: id.into(), level, body: Box::new(body), trusts_gpu: true }
    }

    fn quick(id: impl Into<String>, body: impl Fn(&mut Trial) -> Checked + Send + Sync + 'static) -> Self {
        Self::new(Level::Quick, id, body)
    }

    /// Leaves out the sizes for hardware, for a simulator that calls itself a GPU.
    #[must_use]
    pub fn without_hardware(self) -> Self {
        Self { trusts_gpu: false, ..self }
    }

    /// A name such as `gemm/known/beta-zero`, the same for every seed.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Runs the case. A failure says all that is needed to run it again.
    pub fn run(&self, device: &Device, seed: u64) -> Checked {
        let own_seed = self.id.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let mut trial = Trial {
            device,
            q: device.queue(),
            rng: fastrand::Rng::with_seed(own_seed),
            on_hardware: self.trusts_gpu && device.info().is_gpu,
        };
        panic::catch_unwind(AssertUnwindSafe(|| (self.body)(&mut trial)))
            .unwrap_or_else(|_| Err(Fault::Failed("panicked".into())))
            .map_err(|fault| fault.within(format_args!("seed {seed} on {}", device.info())))
    }
}

/// Every case up to `level`.
pub fn cases(level: Level) -> Vec<Case> {
    let families = [
        queue::cases,
        refusals::cases,
        gemm_faults::cases,
        gemm::cases,
        fp8::cases,
        dot::cases,
        vector::cases,
        range::cases,
        long_sums::cases,
        defaults::cases,
        large::cases,
        csr::cases,
        trsm::cases,
        trsm_faults::cases,
        factor::cases,
        krylov::cases,
        krylov_faults::cases,
        krylov_controls::cases,
        krylov_random::cases,
        lifetimes::cases,
        arbitrary::cases,
    ];
    let all = || families.into_iter().flat_map(|family| family());
    all().chain(sliced::cases(all())).filter(|case| case.level <= level).collect()
}
