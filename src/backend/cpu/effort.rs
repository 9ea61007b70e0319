//! Which calls are too small to be worth waking a thread for.

use crate::op::{Family, Grid, Op, Product, families};

/// About as much work as a trip to the pool and back takes, in elements of a plain pass over a vector.
const SMALL: u64 = 1 << 16;

/// The same for any other op, by its grid's cost. No such op has more than a few thousand rows.
const SMALL_COST: u64 = 256 << 10;

/// Multiply-adds that take as long as one element of a plain pass.
const PRODUCTS_EACH: u64 = 32;

/// Of starting on a tile, or on one of its rows.
pub(super) const START: u64 = 64;

/// Of an element that goes through `exp` or the like, which are not vectorised.
pub(super) const SCALAR: u64 = 32;

macro_rules! grid {
    ($($module:ident::$op:ident($held:ty),)+) => {
        fn grid(op: &Op) -> Grid {
            match op {
                $(Op::$op(op) => op.grid(),)+
            }
        }
    };
}

families!(grid);

pub(super) fn of_product([m, n, k]: [u64; 3]) -> u64 {
    let each_step = (m * n / PRODUCTS_EACH).saturating_add(m + n);
    each_step.saturating_mul(k).saturating_add(m * (n + START))
}

fn of_all(op: &Product) -> u64 {
    let [count, m, n] = op.epilogue.sizes();
    of_product([m, n, op.depth.min(op.a.shape.cols.len)]).saturating_mul(count)
}

/// Such an op may run on the caller's thread, where it must not start rayon's tasks.
pub(super) fn is_small(op: &Op) -> bool {
    let of_lines = |[count, m, n]: [u64; 3]| count.saturating_mul(m).saturating_mul(n + START);
    let effort = match op {
        Op::Arithmetic(_) => 0,
        Op::BitCopy(op) => op.dst.shape.elements(),
        Op::Combine(op) => of_lines(op.epilogue.sizes()).saturating_mul(op.parts.max(1)),
        Op::Dot(op) => of_lines([op.out.shape.count(), 1, op.x.shape.rows.len]),
        Op::Fill(op) => (op.bytes.end - op.bytes.start) / 16,
        Op::Measure(op) => 4 * op.x.shape.rows.len,
        Op::Multiply(op) => of_lines(op.z.shape.sizes()),
        Op::Pointwise(op) => op.y.shape.rows.len,
        Op::Product(op) => of_all(op) / 2,
        Op::Spmm(op) => (op.fold.rows.count + op.fold.rows.entries).saturating_mul(op.fold.width) / 2,
        Op::Update(op) => op.len(),
        _ => {
            let Grid { groups, cost } = grid(op);
            return cost.times(groups).usual <= SMALL_COST;
        }
    };
    effort < SMALL
}
