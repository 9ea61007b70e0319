//! Conversion between single and double precision.

use super::elementwise::check_sizes;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::op::Power;
use crate::operand::view::{View, ViewMut};
use crate::runtime::queue::Queue;

impl Queue {
    /// `y = x`, between `f64` and `f32` or between [`Complex64`](crate::Complex64) and [`Complex32`](crate::Complex32), on
    /// vectors or matrices of one size. Every device gives the bits that Rust's `as` does: it rounds to nearest even, keeps
    /// subnormals, and overflows to infinity. NaN stays NaN. The device need not have `f64`.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ or an argument is on another device.
    ///
    /// ```
    /// let device = wavelin::Device::open().wait()?;
    /// let q = device.queue();
    /// let mut y = q.zeros::<f32>(2)?;
    /// q.cast(&q.upload(&[0.1f64, 1e300])?, &mut y)?;
    /// assert_eq!(q.read(&y).wait()?, [0.1, f32::INFINITY]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn cast<'a, X: Field, Y: Field<Double = X::Double>, L: Layout>(
        &self,
        x: impl Into<View<'a, X, L>>,
        y: impl Into<ViewMut<'a, Y, L>>,
    ) -> Result<()> {
        let (x, y) = (x.into().erase(), y.into().erase());
        let enqueue = || {
            check_sizes(&x, &y)?;
            let (x, y) = (self.own("x", x.clone())?, self.own("y", y.clone())?);
            self.submit(&self.move_ops(&x, &y, &Power::default()))
        };
        enqueue().map_err(|e| e.within("cast"))
    }
}
