//! A product as the caller described it: its checks, and the choice of an algorithm.

use std::borrow::Cow;

use super::groups::{Divided, Division};
use super::problem::Problem;
use super::vendor::Offer;
use super::{plan, self_test};
use crate::base::activation::Activation;
use crate::base::error::{ErrorKind, Result, error, require};
use crate::base::summation::Summation;
use crate::op::{Engine, Epilogue, Factor, FastKernel, Grouping, Op, Operand, Terms, VENDOR};
use crate::operand::argument::Argument;
use crate::operand::scalar::{Spread, Term};
use crate::runtime::algorithm::{Algorithm, Passes};
use crate::runtime::listing;
use crate::runtime::queue::{Queue, Ranking};
use crate::vector::elementwise;

pub(super) const ONE: Term = Term::Host(num_complex::Complex64::ONE);

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub a: Argument,
    pub b: Argument,
    pub groups: Option<Division>,
    pub c: Option<Argument>,
    pub amax: Option<Argument>,
    pub alpha: Term,
    /// Unless told, 1 for a given C and 0 for D's old contents.
    pub beta: Option<Term>,
    /// Of A, B, C and D.
    pub scales: [Term; 4],
    /// Per row and per column.
    pub bias: [Option<Term>; 2],
    pub activation: Option<Activation>,
    pub summation: Summation,
    pub max_workspace: u64,
    pub pinned: Option<Algorithm>,
}

impl Request {
    pub fn new(a: Argument, b: Argument) -> Self {
        let (c, amax, beta, bias, activation, pinned) = Default::default();
        Self {
            a,
            b,
            groups: None,
            c,
            amax,
            alpha: ONE,
            beta,
            scales: [ONE; 4],
            bias,
            activation,
            summation: Summation::Full,
            max_workspace: u64::MAX,
            pinned,
        }
    }

    /// A, B, C and D, each with all of the call's entries. A group is an entry.
    fn arguments<'a>(&'a self, d: &'a Argument) -> Result<[Cow<'a, Argument>; 4]> {
        let (c, count) = (self.c.as_ref().unwrap_or(d), d.operand.shape.count());
        let Some(groups) = &self.groups else {
            return Ok([self.a.serving(count), self.b.serving(count), Cow::Borrowed(c), Cow::Borrowed(d)]);
        };
        let d = groups.spread("d", d)?;
        Ok([groups.spread("a", &self.a)?, groups.spread("b", &self.b)?, groups.spread("c", c)?, d])
    }

    /// Whether it is computed as the transposed product. Kernels store a row-major D best, and have no groups of columns.
    pub fn is_turned(&self, d: &Operand) -> bool {
        match self.groups.as_ref().map(|groups| groups.axis) {
            Some(Divided::Inner) | None => d.shape.is_column_major(),
            axis => axis == Some(Divided::Cols),
        }
    }

    /// Checks everything, and gives the epilogue of the whole batch.
    fn check(&self, queue: &Queue, d: &Argument) -> Result<Epilogue> {
        let [a, b, c, d] = &self.arguments(d)?;
        for (name, input, is_transposed) in [("a", a, false), ("b", b, true)] {
            let Some(coding) = &input.coding else {
                queue.check_batch(name, input)?;
                continue;
            };
            queue.check_owner(name, input.device)?;
            require!(
                coding.is_transposed == is_transposed,
                "the blocks of {name} ({}) do not lie along k; a is quantized as m by k, and b as n by k and then \
                 transposed with `t`",
                coding.coded.format
            );
        }
        queue.check_batch("d", d)?;
        queue.check_batch("c", c)?;
        let [sa, sb, sc, sd] = [a, b, c, d].map(|argument| argument.operand.shape);
        let (m, n) = (sa.rows.len, sb.cols.len);
        require!(sa.cols.len == sb.rows.len, "a is {sa} but b is {sb}; inner sizes must match");
        for (name, shape) in [("d", sd), ("c", sc)] {
            require!(
                (shape.rows.len, shape.cols.len) == (m, n),
                "{name} is {shape} but the product of a ({sa}) and b ({sb}) is {m}x{n}"
            );
        }
        let [na, nb, nc, count] = [sa, sb, sc, sd].map(|shape| shape.count());
        const HINT: &str = "they must match (a batch stride of 0 repeats an input)";
        require!(na == count && nb == count, "a, b and d have batch counts {na}, {nb} and {count}; {HINT}");
        require!(nc == count, "c and d have batch counts {nc} and {count}; {HINT}");
        require!(self.scales[0].spread() != Spread::PerCol, "scale_a is per column, but can only be per row");
        require!(self.scales[1].spread() != Spread::PerRow, "scale_b is per row, but can only be per column");
        require!(
            self.bias.iter().any(Option::is_none),
            "a bias is given per row and per column, but a product takes one"
        );

        let factor = |term: &Term, name| term.check(queue, name, [count, m, n]);
        let scale = |i: usize| factor(&self.scales[i], ["scale_a", "scale_b", "scale_c", "scale_d"][i]);
        let usual_beta = if self.c.is_some() { Factor::ONE } else { Factor::ZERO };
        Ok(Epilogue {
            d: d.operand.clone(),
            c: None,
            amax: self.amax.as_ref().map(|amax| queue.results("amax", amax, count)).transpose()?,
            table: None,
            alpha: factor(&self.alpha, "alpha")?,
            beta: self.beta.as_ref().map_or(Ok(usual_beta), |beta| factor(beta, "beta"))?,
            scales: [scale(0)?, scale(1)?, scale(2)?, scale(3)?],
            bias: self
                .bias
                .iter()
                .flatten()
                .next()
                .map(|bias| factor(bias, "bias"))
                .transpose()?
                .and_then(|bias| bias.on_device().cloned()),
            activation: self.activation,
            groups: self.groups.as_ref().map(|groups| groups.check(queue, [m, n, sa.cols.len])).transpose()?,
        })
    }

    /// One problem for each group of entries.
    fn problems(&self, queue: &Queue, d: &Argument, whole: &Epilogue) -> Result<Vec<Problem>> {
        // The scales of A and B have D's sizes and are multiplied together, so they need not change places.
        let (backend, turned, [a, b, c, d]) = (queue.backend(), self.is_turned(&whole.d), &self.arguments(d)?);
        let (left, right) = if turned { (b, a) } else { (a, b) };
        let problem = |group: listing::Group| {
            let operand = |i: usize| group.operands[i].clone();
            let epilogue = Epilogue {
                d: operand(3),
                c: self.c.as_ref().map(|_| operand(2)),
                amax: whole.amax.as_ref().map(|amax| group.share(amax)),
                table: group.table.clone(),
                ..whole.map(|operand| group.share(operand))
            };
            let coded = [left, right].map(|input| Some(input.coding.as_ref()?.coded.map(|part| group.share(part))));
            if turned {
                Problem::new(
                    backend,
                    operand(0).transposed(),
                    operand(1).transposed(),
                    coded,
                    epilogue.map(|operand| operand.clone().transposed()),
                )
            } else {
                Problem::new(backend, operand(0), operand(1), coded, epilogue)
            }
        };
        Ok(listing::groups(queue, &[left, right, c, d])?.into_iter().map(problem).collect())
    }

    /// Those within the limit on workspace, of which there is at least one. A call usually needs only the first.
    fn ours<'a>(
        &self,
        queue: &'a Queue,
        problems: &'a [Problem],
        ranking: &'a Ranking,
    ) -> Result<impl Iterator<Item = Algorithm> + use<'a>> {
        let (all, limit) = (|| plan::algorithms(queue, problems, &ranking.ours), self.max_workspace);
        let mut allowed = all().filter(move |algorithm| algorithm.workspace <= limit).peekable();
        if allowed.peek().is_none() {
            let least = all().map(|algorithm| algorithm.workspace).min().unwrap_or(0);
            return Err(error!(
                Unsupported,
                "k must be split to fit this device, which needs {least} bytes of workspace; max_workspace is {limit}"
            ));
        }
        Ok(allowed)
    }

    /// The vendor's library in this many passes, if it takes the product within the limit on workspace.
    fn offer(&self, queue: &Queue, problems: &[Problem], passes: Passes) -> Result<Option<Offer>> {
        let offer = Offer::if_taken(queue, problems, passes)?;
        Ok(offer.filter(|offer| offer.algorithm().workspace <= self.max_workspace))
    }

    fn vendors(&self, queue: &Queue, problems: &[Problem], ways: &[Passes]) -> Result<Vec<Algorithm>> {
        let offers = ways.iter().filter_map(|&passes| self.offer(queue, problems, passes).transpose());
        offers.map(|offer| Ok(offer?.algorithm())).collect()
    }

    /// Those that `run` chooses among, and then these ways to use the vendor's library.
    fn listed(&self, queue: &Queue, d: &Argument, others: &[Passes]) -> Result<Vec<Algorithm>> {
        let problems = self.problems(queue, d, &self.check(queue, d)?)?;
        let ranking = plan::rank(queue, Problem::summary(&problems, self.summation));
        let tuned = Vec::from_iter(tuned_vendors(&ranking, &problems));
        let others = Vec::from_iter(others.iter().copied().filter(|passes| !tuned.contains(passes)));
        let vendors = |ways| self.vendors(queue, &problems, ways);
        Ok([vendors(&tuned)?, self.ours(queue, &problems, &ranking)?.collect(), vendors(&others)?].concat())
    }

    pub fn algorithms(&self, queue: &Queue, d: &Argument) -> Result<Vec<Algorithm>> {
        self.listed(queue, d, &Passes::ALL)
    }

    pub fn choice(&self, queue: &Queue, d: &Argument) -> Result<Algorithm> {
        Ok(self.listed(queue, d, &[])?.remove(0))
    }

    /// The product as it is tuned, and the algorithms worth timing: the model's choice first.
    #[cfg(feature = "cli")]
    pub fn candidates(&self, queue: &Queue, d: &Argument) -> Result<(crate::tuning::GemmKey, Vec<Algorithm>)> {
        /// On a device that it was not fitted to, the model may be off by about this factor.
        const DOUBT: f64 = 4.0;
        const SPLITS_EACH: usize = 3;
        let problems = self.problems(queue, d, &self.check(queue, d)?)?;
        let summary = Problem::summary(&problems, self.summation);
        let estimates = plan::estimates(queue.backend().capabilities(), &summary);
        let mut choices = Vec::<(usize, u64)>::new();
        for &(time, choice) in &estimates {
            if time <= DOUBT * estimates[0].0
                && choices.iter().filter(|known| known.0 == choice.0).count() < SPLITS_EACH
            {
                choices.push(choice);
            }
        }
        let all = plan::algorithms(queue, &problems, &choices).chain(self.vendors(queue, &problems, &Passes::ALL)?);
        Ok((summary.key, all.collect()))
    }

    fn check_workspace(&self, algorithm: &Algorithm, needed: u64) -> Result<()> {
        let limit = self.max_workspace;
        require!(
            needed <= limit,
            "algorithm {algorithm} needs {needed} bytes of workspace, but max_workspace is {limit}"
        );
        Ok(())
    }

    pub fn ops(&self, queue: &Queue, d: &Argument) -> Result<Vec<Op>> {
        let (backend, whole) = (queue.backend(), self.check(queue, d)?);
        let problems = self.problems(queue, d, &whole)?;
        let mut ops = Vec::with_capacity(2);
        if let Some(amax) = &whole.amax {
            elementwise(backend, None, &Epilogue::plain(amax.clone()), &mut ops);
        }
        if whole.d.shape.is_empty()
            || self.a.operand.shape.cols.len == 0
            || matches!(whole.alpha, Factor::Host(alpha) if alpha == 0.0.into())
        {
            for problem in problems {
                // An infinite alpha times an empty sum must not make a NaN.
                let epilogue = Epilogue { alpha: Factor::ZERO, ..problem.epilogue };
                match epilogue.grouping() {
                    Some(Grouping::Rows) => Problem::without_sum(queue, epilogue, &mut ops)?,
                    _ => elementwise(backend, None, &Epilogue { groups: None, ..epilogue }, &mut ops),
                }
            }
            return Ok(ops);
        }
        let (start, summary) = (ops.len(), Problem::summary(&problems, self.summation));
        let barred =
            |algorithm| error!(Unsupported, "algorithm {algorithm} failed its known-answer test on {}", backend.info());
        // Replaces the product's ops, and says whether their kernels passed their self-tests.
        let take = |algorithm: &Algorithm, ops: &mut Vec<Op>| {
            let variant = plan::taker(backend.capabilities(), algorithm.variant, &summary)
                .map_err(|lack| error!(Unsupported, "{} has {lack}", backend.info()))?;
            self.check_workspace(algorithm, plan::workspace(&problems, variant, algorithm.parts))?;
            ops.truncate(start);
            problems.iter().try_for_each(|problem| problem.ops(queue, variant, algorithm.parts, ops))?;
            ops.iter().try_fold(true, |all, op| match op {
                Op::Product(product) if all && variant.engine != Engine::Baseline => {
                    let test = |queue: &Queue| self_test::run(queue, variant, &product.kernel);
                    queue.may_use(FastKernel::Gemm(product.kernel.clone()), test)
                }
                _ => Ok(all),
            })
        };
        if let Some(pinned) = &self.pinned {
            let has_passed = match Passes::named(pinned.variant) {
                Some(passes) => {
                    let offer = Offer::pinned(queue, &problems, passes)?;
                    self.check_workspace(pinned, offer.algorithm().workspace)?;
                    offer.add_ops(queue, &mut ops)?
                }
                None => take(pinned, &mut ops)?,
            };
            return if has_passed { Ok(ops) } else { Err(barred(pinned)) };
        }
        let ranking = plan::rank(queue, summary);
        for passes in tuned_vendors(&ranking, &problems) {
            if let Some(offer) = self.offer(queue, &problems, passes)?
                && offer.add_ops(queue, &mut ops)?
            {
                return Ok(ops);
            }
        }
        for algorithm in self.ours(queue, &problems, &ranking)? {
            if take(&algorithm, &mut ops)? {
                return Ok(ops);
            }
        }
        // The baseline has no self-test, so only a limit on workspace gets here.
        Err(error!(
            Unsupported,
            "every algorithm within max_workspace failed its known-answer test on {}",
            backend.info()
        ))
    }
}

/// Enqueues a product's ops. A vendor's library may refuse to launch the kernel that it chose. It then declines that
/// product for good, so they are made again.
pub(super) fn submit(queue: &Queue, ops: impl Fn() -> Result<Vec<Op>>) -> Result<()> {
    for _ in Passes::ALL {
        let ops = ops()?;
        let is_vendors = matches!(ops.first(), Some(Op::Product(product)) if product.kernel.variant.name == VENDOR);
        match queue.submit(&ops) {
            Err(error) if is_vendors && error.kind() == ErrorKind::Unsupported => log::warn!("{error}"),
            outcome => return outcome,
        }
    }
    queue.submit(&ops()?)
}

/// Tuning times the plain product. A second pass with a fused epilogue takes several times as long as the one that it
/// timed, so that win says nothing of such a product.
fn tuned_vendors(ranking: &Ranking, problems: &[Problem]) -> impl Iterator<Item = Passes> {
    let is_comparable = |passes: &Passes| *passes == Passes::One || problems[0].epilogue.terms() != Terms::Fused;
    ranking.vendors.iter().copied().filter(is_comparable)
}
