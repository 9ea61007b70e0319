//! Which methods to try on a matrix, and in what order. Only counts decide, so a run can be repeated.

use std::fmt;

use wavelin::__private::inspect::Profile;
use wavelin::{BackendKind, DeviceInfo};

use crate::args::{Method, Precond, name};

/// From about this many rows, multigrid repays its set-up.
const LARGE: u64 = 20_000;

/// Below about this many rows, a CPU factors an indefinite matrix sooner than MINRES solves it.
const LARGE_TO_FACTOR: u64 = 200_000;

/// With couplings this weak, dividing by the diagonal leaves some tens of the cheapest steps.
const WEAK_COUPLING: f64 = 0.95;

/// On a GPU, a triangular solve pays for each level. It costs more than the steps that it saves past this many, and
/// one more for each so many entries.
const FEW_LEVELS: (u64, u64) = (60, 100_000);

/// How a preconditioner is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Usual,
    Multicolour,
    /// From the matrix's definite blocks.
    Blocks,
    /// With a much lower drop tolerance.
    Fine,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Attempt {
    pub method: Method,
    pub precond: Precond,
    pub form: Form,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with = if self.precond == Precond::None { "no preconditioner".into() } else { name(self.precond) };
        let how = match self.form {
            Form::Usual => "",
            Form::Multicolour => " in multicolour order",
            Form::Blocks => " of the definite blocks",
            Form::Fine => " at a lower drop tolerance",
        };
        write!(f, "{} with {with}{how}", name(self.method))
    }
}

/// What the choice rests on.
pub struct Evidence {
    pub matrix: Profile,
    /// That of its definite blocks, if it has such.
    pub blocks: Option<Profile>,
}

/// The same, on a device.
struct Chooser<'a> {
    matrix: &'a Profile,
    blocks: Option<&'a Profile>,
    device: &'a DeviceInfo,
}

pub struct Plan {
    pub attempts: Vec<Attempt>,
    /// For the first of them.
    pub why: String,
    is_small: bool,
}

impl Plan {
    pub fn factors_cheaply_after(&self, attempt: Attempt) -> bool {
        let first_ilut = self.attempts.iter().position(|it| it.precond == Precond::Ilut);
        self.is_small && first_ilut.is_some_and(|first| self.attempts[..first].contains(&attempt))
    }
}

fn has_hubs(matrix: &Profile) -> bool {
    matrix.longest_row > 100 && matrix.longest_row * matrix.rows > 20 * matrix.entries
}

fn suits_multigrid(matrix: &Profile) -> bool {
    let is_diffusion = matrix.positive == matrix.rows && 10 * matrix.diffusive >= 9 * matrix.rows;
    matrix.rows >= LARGE && is_diffusion && !matrix.has_negative_sum && !has_hubs(matrix)
}

/// Whether the method's preconditioner must be positive definite.
fn is_symmetric(method: Method) -> bool {
    matches!(method, Method::Cg | Method::Minres)
}

impl Evidence {
    /// The arguments rule out whatever they contradict.
    pub fn plan(&self, device: &DeviceInfo, method: Option<Method>, precond: Option<Precond>) -> Plan {
        Chooser { matrix: &self.matrix, blocks: self.blocks.as_ref(), device }.plan(method, precond)
    }
}

impl Chooser<'_> {
    fn plan(&self, method: Option<Method>, precond: Option<Precond>) -> Plan {
        let (mut attempts, mut why) = (Vec::new(), None);
        for (attempt, reason) in precond.map_or_else(|| self.choices(method), |it| self.with(it, method)).0 {
            let attempt = method.map_or(attempt, |method| Attempt { method, ..attempt });
            let is_whole = attempt.precond == Precond::None || !is_symmetric(attempt.method) || self.blocks.is_none();
            let attempt =
                if is_whole || is_lu(attempt.precond) { attempt } else { Attempt { form: Form::Blocks, ..attempt } };
            if !attempts.contains(&attempt) {
                attempts.push(attempt);
                why.get_or_insert(reason);
            }
        }
        let why = match (method, precond) {
            (Some(_), Some(_)) => "the arguments name both".into(),
            (_, Some(_)) => format!("the matrix is {}", self.kind()),
            _ => format!("the matrix is {}, {}", self.kind(), why.unwrap_or_default()),
        };
        Plan { attempts, why, is_small: self.matrix.rows < LARGE }
    }

    fn may_be_definite(&self) -> bool {
        self.matrix.is_hermitian && self.matrix.positive == self.matrix.rows && !self.matrix.has_negative_sum
    }

    fn kind(&self) -> &'static str {
        match self.matrix.is_hermitian {
            _ if self.may_be_definite() => "symmetric with a positive diagonal",
            true => "symmetric but not definite",
            false => "not symmetric",
        }
    }

    fn has_many_levels(&self) -> bool {
        self.device.backend != BackendKind::Cpu
            && self.matrix.levels > FEW_LEVELS.0 + self.matrix.entries / FEW_LEVELS.1
    }

    /// The methods for a given preconditioner.
    fn with(&self, precond: Precond, asked: Option<Method>) -> Choices {
        let mut choices = Choices::default();
        if precond == Precond::Ilut {
            choices.add_ilut("");
            return choices;
        }
        let is_free = asked.is_none();
        choices.add_if(is_free && self.may_be_definite(), Method::Cg, precond, "");
        choices.add_if(is_free && self.matrix.is_hermitian && !is_lu(precond), Method::Minres, precond, "");
        choices.add_if(true, Method::Bicgstab, precond, "");
        choices.add_if(true, Method::Gmres, precond, "");
        choices
    }

    fn choices(&self, asked: Option<Method>) -> Choices {
        let mut choices = Choices::default();
        match asked {
            Some(Method::Cg) => self.definite(Method::Cg, &mut choices),
            Some(Method::Minres) if self.may_be_definite() => self.definite(Method::Minres, &mut choices),
            Some(Method::Minres) => self.indefinite(&mut choices),
            None if self.may_be_definite() => self.definite(Method::Cg, &mut choices),
            None if self.matrix.is_hermitian => self.indefinite(&mut choices),
            _ => self.general(&mut choices),
        }
        if asked.is_some_and(is_symmetric) {
            choices.0.retain(|(attempt, _)| !is_lu(attempt.precond));
        } else {
            choices.add_ilut("");
        }
        // A singular system may still have solutions, and no factorisation finds those.
        let is_symmetric = asked.map_or(self.matrix.is_hermitian, is_symmetric);
        choices.add_if(is_symmetric, Method::Minres, Precond::Jacobi, "and the diagonal is a definite preconditioner");
        choices.add_if(!is_symmetric || asked.is_some(), Method::Gmres, Precond::None, "");
        choices
    }

    /// Those that need no triangular solve.
    fn cheap(&self, method: Method, choices: &mut Choices) {
        let (is_weak, is_diffusion) = (self.matrix.coupling <= WEAK_COUPLING, suits_multigrid(self.matrix));
        choices.add_if(is_weak, method, Precond::Jacobi, "and strongly diagonally dominant");
        choices.add_if(is_diffusion, method, Precond::Amg, "large, and nearly dominant with mostly negative couplings");
    }

    fn definite(&self, method: Method, choices: &mut Choices) {
        self.cheap(method, choices);
        choices.add_if(
            self.has_many_levels(),
            method,
            Precond::Jacobi,
            "and has too many levels for triangular solves",
        );
        choices.add_if(true, method, Precond::Ic0, "and its triangular solves cost little on this device");
    }

    fn indefinite(&self, choices: &mut Choices) {
        let is_stokes = self.blocks.is_some_and(|it| suits_multigrid(it) && it.coupling > WEAK_COUPLING);
        choices.add_if(is_stokes, Method::Minres, Precond::Amg, "and large, with a block that suits multigrid");
        let is_large = self.matrix.rows >= if self.device.is_gpu { LARGE } else { LARGE_TO_FACTOR };
        choices.add_if(
            is_large && !has_hubs(self.matrix),
            Method::Minres,
            Precond::Jacobi,
            "and too large to factor first",
        );
        choices.add_ilut("and cheap enough to factor");
    }

    fn general(&self, choices: &mut Choices) {
        let matrix = self.matrix;
        self.cheap(Method::Bicgstab, choices);
        if matrix.zero > 0 {
            choices.add_ilut("and lacks diagonal entries");
        } else if has_hubs(matrix) {
            choices.add_ilut("and has a few very long rows, as a circuit does");
        } else if 2 * matrix.nearly_dominant < matrix.rows && matrix.rows < LARGE_TO_FACTOR {
            choices.add_ilut("and has a weak diagonal");
        }
        let form = if self.has_many_levels() && matrix.rows >= LARGE { Form::Multicolour } else { Form::Usual };
        if matrix.zero == 0 {
            choices
                .0
                .push((Attempt { method: Method::Bicgstab, precond: Precond::Ilu0, form }, "and has a full diagonal"));
            choices.add_if(true, Method::Gmres, Precond::Ilu0, "");
        }
    }
}

fn is_lu(precond: Precond) -> bool {
    matches!(precond, Precond::Ilu0 | Precond::Ilut)
}

/// Attempts, each with its reason if it may come first.
#[derive(Default)]
struct Choices(Vec<(Attempt, &'static str)>);

impl Choices {
    fn add_if(&mut self, condition: bool, method: Method, precond: Precond, why: &'static str) {
        self.0.extend(condition.then_some((Attempt { method, precond, form: Form::Usual }, why)));
    }

    fn add_ilut(&mut self, why: &'static str) {
        self.0.extend(
            [Form::Usual, Form::Fine]
                .map(|form| (Attempt { method: Method::Gmres, precond: Precond::Ilut, form }, why)),
        );
    }
}
