//! Routines that make each element from the one in its place. Those that compute are a product's epilogue on its own.

use crate::backend::Backend;
use crate::base::element::{Element, Field, Real, Storable};
use crate::base::error::{Result, require};
use crate::base::layout::Layout;
use crate::op::blocks::{block_size, blocks};
use crate::op::{Combine, Epilogue, Factor, Op, Operand};
use crate::operand::argument::Argument;
use crate::operand::scalar::{Scalar, Scale, Term};
use crate::operand::view::{View, ViewMut};
use crate::runtime::queue::Queue;

impl Queue {
    /// `y = alpha * x + beta * y`, on vectors or matrices of one size. A zero factor lets nothing of
    /// its term through.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ or an argument is on another device. `Unsupported` if the device lacks the type.
    pub fn axpby<'a, S: Field, X: Element<Compute = S>, Y: Element<Compute = S>, L: Layout>(
        &self,
        alpha: impl Into<Scalar<'a, S>>,
        x: impl Into<View<'a, X, L>>,
        beta: impl Into<Scalar<'a, S>>,
        y: impl Into<ViewMut<'a, Y, L>>,
    ) -> Result<()> {
        let (alpha, beta) = (alpha.into().erase(), beta.into().erase());
        let factors = |sizes, plain| {
            Ok(Epilogue { alpha: alpha.check(self, "alpha", sizes)?, beta: beta.check(self, "beta", sizes)?, ..plain })
        };
        self.map(&x.into().erase(), &y.into().erase(), factors).map_err(|e| e.within("axpby"))
    }

    /// `x = alpha * x`, on vectors or matrices. A zero alpha leaves zeros, whatever x held.
    ///
    /// # Errors
    /// As for [`axpby`](Self::axpby).
    pub fn scale<'a, S: Field, X: Element<Compute = S>, L: Layout>(
        &self,
        alpha: impl Into<Scalar<'a, S>>,
        x: impl Into<ViewMut<'a, X, L>>,
    ) -> Result<()> {
        let (alpha, x, mut ops) = (alpha.into().erase(), x.into().erase(), Vec::new());
        let mut enqueue = || {
            self.check_input("x", &x)?;
            let beta = alpha.check(self, "alpha", x.operand.shape.sizes())?;
            let epilogue = Epilogue { alpha: Factor::ZERO, beta, ..Epilogue::plain(x.operand.clone()) };
            elementwise(self.backend(), None, &epilogue, &mut ops);
            self.submit(&ops)
        };
        enqueue().map_err(|e| e.within("scale"))
    }

    /// `y = x`, bit for bit, between any two layouts of one size. Conjugating x flips only the sign of its imaginary parts.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ or an argument is on another device.
    pub fn copy<'a, T: Storable, L: Layout>(
        &self,
        x: impl Into<View<'a, T, L>>,
        y: impl Into<ViewMut<'a, T, L>>,
    ) -> Result<()> {
        let (x, y) = (x.into().erase(), y.into().erase());
        let enqueue = || {
            check_sizes(&x, &y)?;
            self.check_owner("x", x.device)?;
            self.check_owner("y", y.device)?;
            self.copy_entries(&x, &y)
        };
        enqueue().map_err(|e| e.within("copy"))
    }

    /// Sets every element of `y` to `value`.
    ///
    /// # Errors
    /// `InvalidArgument` if `y` is on another device.
    pub fn fill<'a, T: Storable, L: Layout>(&self, y: impl Into<ViewMut<'a, T, L>>, value: T) -> Result<()> {
        let (y, mut words) = (self.own("fill: y", y.into().erase())?, vec![0; 2]);
        bytemuck::cast_slice_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.copy_bits(&Operand::new(self.table(words)?, y.ty, y.shape.collapsed()), &y)
    }

    /// `y = round(scale * x)`, on vectors or matrices of one size. It rounds to nearest even, and saturates for FP8.
    ///
    /// # Errors
    /// As for [`axpby`](Self::axpby).
    ///
    /// ```
    /// use wavelin::{Device, F8E4M3};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let mut y = q.zeros::<F8E4M3>(3)?;
    /// q.convert(2.0, &q.upload(&[0.5f32, 8.4, -1000.0])?, &mut y)?;
    /// assert_eq!(q.read(&y).wait()?, [1.0, 16.0, -448.0].map(F8E4M3::from_f32));
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn convert<'a, S: Real, X: Element<Compute = S>, Y: Element<Compute = S>, L: Layout>(
        &self,
        scale: impl Into<Scale<'a, S>>,
        x: impl Into<View<'a, X, L>>,
        y: impl Into<ViewMut<'a, Y, L>>,
    ) -> Result<()> {
        let scale: Term = scale.into().erase();
        let scaled = |sizes, plain| Ok(scaled(scale.check(self, "scale", sizes)?, plain));
        self.map(&x.into().erase(), &y.into().erase(), scaled).map_err(|e| e.within("convert"))
    }

    fn map(
        &self,
        x: &Argument,
        y: &Argument,
        terms: impl FnOnce([u64; 3], Epilogue) -> Result<Epilogue>,
    ) -> Result<()> {
        let epilogue = terms(self.check_pair(x, y)?, Epilogue::plain(y.operand.clone()))?;
        let mut ops = Vec::new();
        elementwise(self.backend(), Some(&x.operand), &epilogue, &mut ops);
        self.submit(&ops)
    }

    /// The sizes that an input and its output share.
    pub(super) fn check_pair(&self, x: &Argument, y: &Argument) -> Result<[u64; 3]> {
        self.check_input("x", x)?;
        self.check_input("y", y)?;
        check_sizes(x, y)
    }
}

pub(crate) fn check_sizes(x: &Argument, y: &Argument) -> Result<[u64; 3]> {
    let (x, y) = (x.operand.shape, y.operand.shape);
    require!(x.sizes() == y.sizes(), "x is {} of {x} but y is {} of {y}; they must match", x.count(), y.count());
    Ok(x.sizes())
}

fn scaled(scale: Factor, plain: Epilogue) -> Epilogue {
    Epilogue { scales: [Factor::ONE, Factor::ONE, Factor::ONE, scale], ..plain }
}

/// The ops that put `x`, or zeros, through an epilogue.
pub(crate) fn elementwise(backend: &dyn Backend, x: Option<&Operand>, epilogue: &Epilogue, ops: &mut Vec<Op>) {
    // Kernels store best where D's columns are closest together.
    let turn = |operand: &Operand| {
        if epilogue.d.shape.is_column_major() { operand.clone().transposed() } else { operand.clone() }
    };
    let (x, epilogue) = (x.map(turn), epilogue.map(turn));
    let sizes = epilogue.sizes();
    // A table's entries already fit.
    let operands = |_| epilogue.matrices().chain(&x).filter(|_| epilogue.table.is_none()).map(Operand::byte_strides);
    ops.extend(blocks(sizes, block_size(sizes, backend.info().max_view_bytes, operands)).map(|block| {
        let terms = x.as_ref().map(|x| x.part(block.clone()));
        Op::Combine(Box::new(Combine { parts: terms.is_some().into(), terms, epilogue: epilogue.block(&block) }))
    }));
}
