//! Measures the true residual of x, and how far that figure can be trusted. Only norms come to the host.
//!
//! The residual is kept as `2^-ξ T⁻¹ (b - A x)`. T holds the size of each row of A as a power of two, but no more
//! than b's size over x's, and `2^ξ` is about x's size.
//! An element that is too small to hold in those units is then negligible both
//! in the plain norm and in the row-scaled one.

use super::exponent::{exponent_of, top_exponent};
use super::null_space::NullSpace;
use super::scalars::{OVERLAP, operand};
use super::space::Space;
use super::system::{RowScaling, System};
use super::tolerance::{Check, Norm, Sizes};
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::op::{Factor, Join, Operand, Pointwise, ResidualOf};
use crate::operand::buffer::Buffer;
use crate::operand::view::{MatView, VecView, VecViewMut};
use crate::runtime::queue::Queue;

/// Keys of unrelated jitters.
const PROBES: [u32; 3] = [0x0123_4567, 0x1234_5678, 0x2345_6789];

/// A probe is this many binades below 1, so that a row of very large entries does not overflow.
const PROBE_ROOM: i32 = 4;

/// A product with a null vector may be this many eps of the terms that cancel in it.
const CANCELLED_EPS: f64 = 256.0;

/// What is known of the x that a solve starts from.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    /// It is zero and the matrix is finite, so the residual is b.
    LeavesB,
    Unknown,
}

pub(super) struct Gauge<'a, S: Field> {
    queue: &'a Queue,
    pub x: VecViewMut<'a, S>,
    given_b: VecView<'a, S>,
    /// b without its part in the null space.
    projected_b: Option<Buffer<S>>,
    norm: Norm,
    /// The size of each row of A. An empty row has the largest number.
    sizes: Buffer<S>,
    /// T.
    divisors: Buffer<S>,
    /// The last residual that was checked.
    residual: Buffer<S>,
    preconditioned: Option<Buffer<S>>,
    /// The exponents of the sizes of A, b and x.
    of_matrix: i32,
    of_b: i32,
    pub of_x: i32,
    /// b's sizes, in the units that `measure` uses. They are read with the first check.
    b_sizes: Sizes,
    /// Until that check takes it.
    guess: Option<Guess>,
}

impl<'a, S: Field> Gauge<'a, S> {
    /// Finds the sizes of the system. If b is zero there is nothing to measure against, and x is made zero.
    pub async fn new(
        queue: &'a Queue,
        space: &mut Space<'_, S>,
        (b, x): (VecView<'a, S>, VecViewMut<'a, S>),
        null_space: Option<MatView<'a, S>>,
        norm: Norm,
    ) -> Result<Option<Self>> {
        let system = &space.system;
        let mut gauge = Self {
            queue,
            x,
            given_b: b,
            projected_b: None,
            norm,
            sizes: system.vector()?,
            divisors: system.vector()?,
            residual: system.vector()?,
            preconditioned: (norm == Norm::Preconditioned).then(|| system.vector()).transpose()?,
            of_matrix: 0,
            of_b: 0,
            of_x: 0,
            b_sizes: Sizes::all(0.0),
            guess: Some(Guess::Unknown),
        };
        gauge.size_rows(space)?;
        let mut b_norm = gauge.survey(space).await?;
        if let Some(columns) = null_space {
            space.system.null_space = NullSpace::spanned_by(queue, &mut space.scalars, columns).await?;
            gauge.check_null_space(space).await?;
            if gauge.is_null_from_the_left(space).await? {
                b_norm = gauge.project_b(space, b_norm).await?;
            }
        }
        if b_norm == 0.0 {
            queue.fill(&mut gauge.x, S::ZERO)?;
            return Ok(None);
        }
        let (q, limit) = (queue, gauge.largest_divisor());
        q.copy(&gauge.sizes, &mut gauge.divisors)?;
        let cap = Pointwise::from(space.scalars.ones(gauge.sizes.len())?, gauge.divisors.whole());
        q.pointwise(Pointwise { exponent: limit, join: Join::SmallerPower, ..cap })?;
        let (exponent, below) = (-gauge.of_x, Some(gauge.divisors.whole()));
        q.pointwise(Pointwise { exponent, below, ..Pointwise::from(operand(gauge.b()), gauge.residual.whole()) })?;
        gauge.measure(space)?;
        Ok(Some(gauge))
    }

    fn b(&self) -> VecView<'_, S> {
        self.projected_b.as_ref().map_or(self.given_b, Into::into)
    }

    fn largest_divisor(&self) -> i32 {
        let (top, uncapped) = (top_exponent::<S>(), self.norm == Norm::RowScaled);
        self.of_matrix.min(if uncapped { top } else { self.of_b - self.of_x }).clamp(1 - top, top)
    }

    /// Leaves `A (2^exponent x jitter)` in `residual`.
    fn probe(&mut self, system: &System<S>, x: Operand, exponent: i32, jitter: u32) -> Result<()> {
        self.queue.pointwise(Pointwise { exponent, jitter, ..Pointwise::from(x, system.spare.whole()) })?;
        system.matrix.apply(self.queue, (&system.spare).into(), (&mut self.residual).into())
    }

    fn size_rows(&mut self, space: &mut Space<S>) -> Result<()> {
        let (system, ones) = (&space.system, space.scalars.ones(self.sizes.len())?);
        match system.matrix.as_csr() {
            Some(matrix) => matrix.residual(self.queue, None, self.sizes.whole())?,
            None => {
                self.queue.fill(&mut self.sizes, S::ZERO)?;
                for jitter in PROBES {
                    self.probe(system, ones.clone(), -PROBE_ROOM, jitter)?;
                    let plain = Pointwise::from(self.residual.whole(), self.sizes.whole());
                    self.queue.pointwise(Pointwise { exponent: PROBE_ROOM, join: Join::Larger, ..plain })?;
                }
            }
        }
        space.scalars.measure((&self.sizes).into())?;
        let alpha = Factor::Host(S::TYPE.largest().into());
        self.queue.pointwise(Pointwise { alpha, join: Join::Smaller, ..Pointwise::from(ones, self.sizes.whole()) })
    }

    /// Enqueues b's norm, and that of b over the rows' sizes, which the answer's is likely to be near.
    fn measure_b(&self, space: &mut Space<S>) -> Result<()> {
        space.scalars.measure_scaled(self.b(), [None, Some(&self.sizes)], &[0, 0])
    }

    fn take_exponents(&mut self, b_norm: f64, likely_x_norm: f64) {
        self.of_b = exponent_of::<S>(b_norm);
        self.of_x = if likely_x_norm > 0.0 { exponent_of::<S>(likely_x_norm) } else { self.of_b - self.of_matrix };
    }

    /// Finds the exponents, and gives b's norm.
    async fn survey(&mut self, space: &mut Space<'_, S>) -> Result<f64> {
        self.measure_b(space)?;
        // Other processes must make the same calls, whatever their operators are.
        let knows_entries = space.system.matrix.as_csr().is_some() && !space.scalars.is_shared();
        if knows_entries {
            space.scalars.measure(self.x.as_view())?;
        }
        let [rows, b_norm, likely_x_norm, x_norm] = space.scalars.norms().await?;
        self.of_matrix = exponent_of::<S>(rows);
        if knows_entries && x_norm == 0.0 && rows.is_finite() {
            self.guess = Some(Guess::LeavesB);
        }
        self.take_exponents(b_norm, likely_x_norm);
        Ok(b_norm)
    }

    async fn check_null_space(&mut self, space: &mut Space<'_, S>) -> Result<()> {
        let (lead, below) = (System::<S>::lead(self.of_matrix), Some(self.sizes.whole()));
        for j in 0..space.system.null_space.basis.len() {
            self.probe(&space.system, space.system.null_space.basis[j].whole(), -lead, 0)?;
            let scaled = Pointwise { exponent: lead, below: below.clone(), ..Pointwise::on(self.residual.whole()) };
            self.queue.pointwise(scaled)?;
            space.scalars.measure((&self.residual).into())?;
            let [image] = space.scalars.norms().await?;
            require!(
                image <= S::TYPE.epsilon().sqrt(),
                "the matrix does not take vector {j} of the null space to zero, but to {image:.1e} of its rows' sizes"
            );
        }
        Ok(())
    }

    /// Whether no product has a part in the null space, as for a Hermitian matrix. No x can then produce b's part there.
    async fn is_null_from_the_left(&mut self, space: &mut Space<'_, S>) -> Result<bool> {
        let (q, lead) = (self.queue, System::<S>::lead(self.of_matrix));
        for j in 0..space.system.null_space.basis.len() {
            let (vector, above) = (space.system.null_space.basis[j].whole(), Some(self.sizes.whole()));
            q.pointwise(Pointwise { exponent: -lead, above, ..Pointwise::from(vector, self.residual.whole()) })?;
            space.scalars.measure((&self.residual).into())?;
            let [terms] = space.scalars.norms().await?;
            for jitter in PROBES {
                self.probe(&space.system, space.scalars.ones(self.sizes.len())?, -lead, jitter)?;
                space.scalars.dots(OVERLAP, (&space.system.null_space.basis[j]).into(), (&self.residual).into())?;
                if space.scalars.magnitude(OVERLAP).await? > CANCELLED_EPS * S::TYPE.epsilon() * terms {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether `pᴴA q` is as large as `qᴴA p` for two random vectors. That spoils the kept residual.
    pub async fn looks_hermitian(&mut self, space: &mut Space<'_, S>) -> Result<bool> {
        let (exponent, ones) = (-System::<S>::lead(self.of_matrix), space.scalars.ones(self.sizes.len())?);
        let mut forms = Vec::new();
        for [left, right] in [[PROBES[0], PROBES[1]], [PROBES[1], PROBES[0]]] {
            self.probe(&space.system, ones.clone(), exponent, right)?;
            let spare = &space.system.spare;
            self.queue.pointwise(Pointwise { jitter: left, ..Pointwise::from(ones.clone(), spare.whole()) })?;
            space.scalars.dots(OVERLAP, spare.into(), (&self.residual).into())?;
            forms.push(space.scalars.magnitude(OVERLAP).await?);
        }
        space.scalars.measure((&self.residual).into())?;
        let [image] = space.scalars.norms().await?;
        Ok((forms[0] - forms[1]).abs() <= S::TYPE.epsilon().sqrt() * image)
    }

    /// Gives the norm of what is left of b, where mere rounding counts as nothing.
    async fn project_b(&mut self, space: &mut Space<'_, S>, given_norm: f64) -> Result<f64> {
        let (q, b) = (self.queue, space.system.vector()?);
        q.pointwise(Pointwise { exponent: -self.of_b, ..Pointwise::from(operand(self.given_b), b.whole()) })?;
        space.system.null_space.project_fully(q, &mut space.scalars, (&b).into())?;
        q.pointwise(Pointwise { exponent: self.of_b, ..Pointwise::on(b.whole()) })?;
        self.projected_b = Some(b);
        self.measure_b(space)?;
        let [b_norm, likely_x_norm] = space.scalars.norms().await?;
        self.take_exponents(b_norm, likely_x_norm);
        Ok(if b_norm <= S::TYPE.epsilon() * given_norm.min(S::TYPE.largest()) { 0.0 } else { b_norm })
    }

    /// `T` times `residual` and `2^exponent`, into `to`.
    fn undivided(&self, exponent: i32, to: &Buffer<S>) -> Pointwise {
        Pointwise { exponent, above: Some(self.divisors.whole()), ..Pointwise::from(self.residual.whole(), to.whole()) }
    }

    /// Enqueues the sizes of `residual`, in units that make b's near 1.
    fn measure(&mut self, space: &mut Space<S>) -> Result<()> {
        let (System { queue: q, spare, .. }, plain) = (&space.system, self.of_x - self.of_b);
        space.scalars.measure_scaled(
            (&self.residual).into(),
            [Some(&self.divisors), Some(&self.sizes)],
            &[plain, 0],
        )?;
        let input = self.undivided(plain + System::<S>::lead(self.of_matrix), spare);
        if let Some((preconditioner, room)) = space.system.preconditioner.zip(self.preconditioned.as_mut()) {
            q.pointwise(input)?;
            preconditioner.apply(q, spare.into(), room.into())?;
            space.scalars.measure((&*room).into())?;
        }
        Ok(())
    }

    /// The results of one `measure` after another.
    fn sizes_from(&self, norms: &[f64]) -> Vec<Sizes> {
        let of = |norms: &[f64]| Sizes {
            plain: norms[0],
            row_scaled: norms[1],
            preconditioned: norms.get(2).copied().unwrap_or(0.0),
        };
        norms.chunks_exact(2 + usize::from(self.preconditioned.is_some())).map(of).collect()
    }

    /// A size in the user's units, as a fraction of b's.
    pub fn relative(&self, size: f64) -> Sizes {
        let of_preconditioned = self.of_b - System::<S>::lead(self.of_matrix);
        let [plain, row_scaled, preconditioned] =
            [self.of_b, self.of_x, of_preconditioned].map(|it| libm::ldexp(size, -it));
        Sizes { plain, row_scaled, preconditioned }.over(self.b_sizes)
    }

    /// Measures x, once its part in the null space is gone. Its rounding is measured too, unless that is given.
    pub async fn check(&mut self, space: &mut Space<'_, S>, noise: Option<Sizes>) -> Result<Check> {
        let guess = self.guess.take();
        if guess == Some(Guess::LeavesB) {
            self.b_sizes = self.sizes_from(&space.scalars.norms::<3>().await?)[0];
            return Ok(Check { residual: self.b_sizes.over(self.b_sizes), noise: Sizes::all(0.0) });
        }
        let (q, x, below) = (self.queue, operand(self.x.as_view()), self.divisors.whole());
        space.system.null_space.project(q, &mut space.scalars, self.x.as_view())?;
        let input = -self.of_x - System::<S>::lead(self.of_matrix);
        let output = Pointwise {
            exponent: -self.of_x - input,
            below: Some(below.clone()),
            ..Pointwise::on(self.residual.whole())
        };

        if noise.is_none() {
            // With each element of x disturbed at random, nothing cancels in the product.
            self.probe(&space.system, x.clone(), input, PROBES[0])?;
            q.pointwise(output.clone())?;
            self.measure(space)?;
        }

        let b = operand(self.b());
        if let Some(matrix) = space.system.matrix.as_csr() {
            matrix.residual(q, Some(ResidualOf { x, b, below, exponent: -self.of_x }), self.residual.whole())?;
        } else {
            self.probe(&space.system, x, input, 0)?;
            let (alpha, minus_b) = (Factor::Host((-1.0).into()), Pointwise::from(b, self.residual.whole()));
            q.pointwise(Pointwise { alpha: alpha.clone(), exponent: input, join: Join::Add, ..minus_b })?;
            q.pointwise(Pointwise { alpha, ..output })?;
        }
        self.measure(space)?;
        let mut sizes = self.sizes_from(&space.scalars.norms::<9>().await?);
        if guess.is_some() {
            self.b_sizes = sizes.remove(0);
        }
        let residual = sizes[usize::from(noise.is_none())].over(self.b_sizes);
        Ok(Check { residual, noise: noise.unwrap_or_else(|| sizes[0].over(self.b_sizes).times(S::TYPE.epsilon())) })
    }

    /// Makes the residual of the last check the method's r, with or without scaled rows.
    pub fn hand_over(&self, space: &mut Space<S>, last: &Check) -> Result<()> {
        let (plain, row_scaled) =
            (last.residual.plain * self.b_sizes.plain, last.residual.row_scaled * self.b_sizes.row_scaled);
        if space.system.scales_rows() {
            let size = exponent_of::<S>(if self.norm == Norm::RowScaled { row_scaled } else { plain.max(row_scaled) });
            space.exponent = self.of_x + size;
            self.queue
                .pointwise(Pointwise { exponent: -size, ..Pointwise::from(self.residual.whole(), space.r.whole()) })
        } else {
            space.exponent = self.of_b + exponent_of::<S>(plain);
            self.queue.pointwise(self.undivided(self.of_x - space.exponent, &space.r))
        }
    }

    /// Scales the system for the cycles to come, and hands r over. That spoils the kept residual.
    pub async fn scale(&mut self, space: &mut Space<'_, S>, last: &Check, scales_rows: bool) -> Result<()> {
        let (divisors, sizes) = (self.divisors.whole(), self.sizes.whole());
        let rows = scales_rows.then(|| RowScaling { divisors, sizes, top: self.largest_divisor() });
        space.system.scale(self.of_matrix, rows);
        self.hand_over(space, last)?;
        if !scales_rows && self.of_matrix.abs() <= top_exponent::<S>() / 8 {
            return Ok(());
        }
        let mut image = space.system.vector()?;
        space.system.calibrate(&mut space.scalars, &space.r, [&mut self.residual, &mut image]).await
    }
}
