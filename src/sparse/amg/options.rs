//! The choices of a multigrid set-up.

use super::Amg;
use super::cycle::Smoother;
use super::hierarchy::Hierarchy;
use super::near_null::NearNull;
use super::workshop::Workshop;
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::base::layout::Layout;
use crate::operand::view::{MatView, View};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;

/// The most unknowns at a node, and the most near-null vectors.
const LARGEST_BLOCK: u64 = 32;

const USUAL_THRESHOLD: f64 = 0.08;

/// The default limit of memory is this many times the matrix, and at least the second figure in bytes.
const USUAL_LIMIT: (u64, u64) = (8, 8 << 20);

/// How an [`Amg`] is set up. [`Amg::options`] gives the defaults.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is computed until `build`"]
pub struct AmgOptions<'a, S: Field> {
    vectors: Option<MatView<'a, S>>,
    block_size: u64,
    threshold: Option<f64>,
    smoother: Option<Smoother>,
    memory_limit: Option<u64>,
}

impl<'a, S: Field> AmgOptions<'a, S> {
    pub(super) fn new() -> Self {
        Self { vectors: None, block_size: 1, threshold: None, smoother: None, memory_limit: None }
    }

    /// A vector that the matrix takes almost to zero away from the boundary, or up to 32 as the columns of a matrix. The
    /// coarse levels represent them exactly. For elasticity they are the rigid-body modes.
    ///
    /// The default is a vector for each unknown of a node, which is 1 in that unknown and 0 in the others.
    pub fn near_null_space<L: Layout>(self, vectors: impl Into<View<'a, S, L>>) -> Self {
        Self { vectors: Some(vectors.into().as_matrix()), ..self }
    }

    /// The unknowns at each node, up to 32, which must be neighbouring rows. They join an aggregate together. The default is 1.
    pub fn block_size(self, block_size: u64) -> Self {
        Self { block_size, ..self }
    }

    /// Two nodes are strongly coupled if `|A[i,j]| >= threshold * sqrt(|A[i,i] A[j,j]|)`. Aggregates grow only along such
    /// couplings. It is from 0 to 1, and halves at each level. The default is 0.08, or 0 with several near-null vectors.
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// The default is [`Smoother::Chebyshev`] for a Hermitian matrix, and [`Smoother::Jacobi`] for any other.
    pub fn smoother(self, smoother: Smoother) -> Self {
        Self { smoother: Some(smoother), ..self }
    }

    /// The most device memory that the set-up may hold, beside the matrix. The default is eight times the matrix, and at
    /// least 8 MiB.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Sets up the levels of `matrix`, on the device. They keep its values when it changes.
    ///
    /// # Errors
    /// `ZeroPivot` with the first row whose diagonal is missing or zero. `Breakdown` with the first row that has an entry
    /// that is not finite. `Breakdown` with no row if the matrix does not coarsen within the limit of memory, or is too far
    /// from definite. `InvalidArgument` if the matrix is not square, an option is out of range or does not fit it, or an
    /// argument is on another device. `Unsupported` if the device lacks the type.
    pub fn build(self, queue: &'a Queue, matrix: &'a Csr<S>) -> Pending<'a, Amg<S>> {
        Pending::new(self.set_up(queue, matrix)).within("amg")
    }

    async fn set_up(self, queue: &Queue, matrix: &Csr<S>) -> Result<Amg<S>> {
        queue.check_live("build")?;
        matrix.structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        let (n, block) = (matrix.nrows(), self.block_size);
        require!(
            (1..=LARGEST_BLOCK).contains(&block),
            "the block size is {block} but must be from 1 to {LARGEST_BLOCK}"
        );
        require!(n.is_multiple_of(block), "the matrix has {n} rows, which is no multiple of the block size {block}");
        let given = self.vectors.map(|it| queue.columns("the near-null space", it.erase(), n)).transpose()?;
        let width = given.as_ref().map_or(block, |given| given.shape.cols.len);
        require!(
            (1..=LARGEST_BLOCK).contains(&width),
            "the near-null space has {width} vectors but must have from 1 to {LARGEST_BLOCK}"
        );
        let threshold = self.threshold.unwrap_or(if width == 1 { USUAL_THRESHOLD } else { 0.0 });
        require!((0.0..=1.0).contains(&threshold), "the threshold is {threshold} but must be from 0 to 1");

        let bytes = matrix.nnz() * (4 + S::TYPE.size()) + 4 * n;
        let shop = Workshop::new(queue, self.memory_limit.unwrap_or((USUAL_LIMIT.0 * bytes).max(USUAL_LIMIT.1)));
        let vectors = match given {
            Some(given) => NearNull::given(&shop, &given, block).await?,
            None => NearNull::constants(&shop, n, block)?,
        };
        let hierarchy = Hierarchy::new(&shop, matrix, (vectors, threshold), self.smoother).await?;
        Ok(Amg { cycle: hierarchy.cycle(&shop)?, hierarchy })
    }
}
