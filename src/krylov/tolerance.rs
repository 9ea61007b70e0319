//! What a solve must reach before it may claim success.

/// The size of the residual `r = b - A x` that is held to the tolerance. Each is a 2-norm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// Both of the next two, so that a few huge rows cannot hide the others.
    #[default]
    PlainAndRowScaled,
    /// That of r.
    Plain,
    /// That of r once each element is divided by the largest entry in its row of A.
    RowScaled,
    /// That of the preconditioned r. With no preconditioner it is [`Plain`](Self::Plain).
    Preconditioned,
}

/// What [`rtol`](crate::Krylov::rtol) is a fraction of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Baseline {
    /// b, which is the residual of zero.
    #[default]
    RightHandSide,
    /// The residual of the first guess.
    FirstResidual,
}

/// A vector's size in each norm. The last is zero unless that norm was asked for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub plain: f64,
    pub row_scaled: f64,
    pub preconditioned: f64,
}

impl Sizes {
    pub fn all(size: f64) -> Self {
        Self { plain: size, row_scaled: size, preconditioned: size }
    }

    pub fn times(self, factor: f64) -> Self {
        self.over(Self::all(factor.recip()))
    }

    /// Nothing is still nothing beside nothing.
    pub fn over(self, other: Self) -> Self {
        let ratio = |above: f64, below: f64| if above == 0.0 { 0.0 } else { above / below };
        Self {
            plain: ratio(self.plain, other.plain),
            row_scaled: ratio(self.row_scaled, other.row_scaled),
            preconditioned: ratio(self.preconditioned, other.preconditioned),
        }
    }
}

/// What was found of one x, as fractions of b's sizes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Check {
    pub residual: Sizes,
    /// About `eps |A| |x|`: how far rounding x alone would move the residual.
    pub noise: Sizes,
}

impl Check {
    pub fn is_exact(&self) -> bool {
        self.residual.plain + self.residual.row_scaled == 0.0
    }

    pub fn is_finite(&self) -> bool {
        (self.residual.plain + self.noise.plain).is_finite() && !self.residual.preconditioned.is_nan()
    }
}

/// Estimated sizes of rows are rough, so the row-scaled residual then gets this much room beside the plain one.
const ROOM_FOR_ESTIMATES: f64 = 4.0;

/// A residual counts only if its own rounding error is at most this many times the tolerance. That limit is kept
/// between so many eps and a fixed fraction of b.
const BELIEVABLE: f64 = 8.0;
const ALWAYS_BELIEVABLE_EPS: f64 = 1024.0;
const NEVER_BELIEVABLE: f64 = 1.0 / 64.0;

/// The tolerances, with everything as a fraction of b's sizes.
pub(super) struct Tolerance {
    pub rtol: f64,
    pub atol: Sizes,
    pub norm: Norm,
    pub baseline: Sizes,
    /// The type's eps, and its least normal number.
    pub epsilon: f64,
    pub least: f64,
    /// Whether the rows' sizes are exact, and residuals are summed in twice the precision.
    pub knows_entries: bool,
}

impl Tolerance {
    /// In the chosen norm.
    pub fn size(&self, sizes: Sizes) -> f64 {
        let room = if self.knows_entries { 1.0 } else { ROOM_FOR_ESTIMATES };
        match self.norm {
            // NaN must come through.
            Norm::PlainAndRowScaled if sizes.row_scaled / room <= sizes.plain => sizes.plain,
            Norm::PlainAndRowScaled => sizes.row_scaled / room,
            Norm::Plain => sizes.plain,
            Norm::RowScaled => sizes.row_scaled,
            Norm::Preconditioned => sizes.preconditioned,
        }
    }

    /// How many times this residual is the absolute tolerance. One that vanished beside b may still be above that.
    fn over_atol(&self, residual: Sizes) -> Sizes {
        let [plain, row_scaled, preconditioned] =
            [residual.plain, residual.row_scaled, residual.preconditioned].map(|size| size + self.least);
        Sizes { plain, row_scaled, preconditioned }.over(self.atol)
    }

    /// The factor that would bring a size, as a fraction of the baseline's, to the relative tolerance.
    fn relative_factor(&self, size: f64) -> f64 {
        if size == 0.0 { f64::INFINITY } else { self.rtol / size }
    }

    /// The factor that would bring this residual to the absolute tolerance, which is in one norm's units.
    pub fn absolute_factor(&self, residual: Sizes) -> f64 {
        let excess = self.over_atol(residual);
        if self.norm == Norm::PlainAndRowScaled { excess.plain } else { self.size(excess) }.recip()
    }

    /// The factor that would bring it to the nearer tolerance.
    pub fn factor(&self, residual: Sizes) -> f64 {
        self.relative_factor(self.size(residual.over(self.baseline))).max(self.absolute_factor(residual))
    }

    /// The same for the plain norm alone.
    pub fn plain_factor(&self, residual: Sizes) -> f64 {
        self.relative_factor(residual.over(self.baseline).plain).max(self.over_atol(residual).plain.recip())
    }

    pub fn is_met(&self, check: &Check) -> bool {
        let rounding = self.size(check.noise) * if self.knows_entries { self.epsilon } else { 1.0 };
        let allowed = (self.rtol * self.size(self.baseline)).max(self.size(self.atol));
        let believable = (BELIEVABLE * allowed).clamp(ALWAYS_BELIEVABLE_EPS * self.epsilon, NEVER_BELIEVABLE);
        check.is_finite() && self.factor(check.residual) >= 1.0 && rounding <= believable
    }
}
