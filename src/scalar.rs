//! A factor such as alpha, on the host or on the device.

use crate::backend::Factor;
use crate::buffer::Buffer;
use crate::element::Field;
use crate::error::{Result, require};
use crate::queue::Queue;
use crate::view::VecView;

/// A host value, or one element on the device that is read when the kernel runs.
///
/// Arguments take `impl Into<Scalar>`: pass a number, a one-element buffer or a one-element view.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<'a, S: Field>(Place<'a, S>);

#[derive(Clone, Copy, Debug)]
enum Place<'a, S: Field> {
    Host(S),
    Device(VecView<'a, S>),
}

impl<S: Field> Scalar<'_, S> {
    pub(crate) fn check(self, queue: &Queue, name: &str) -> Result<Factor> {
        match self.0 {
            Place::Host(value) => Ok(Factor::Host(value.widen())),
            Place::Device(view) => {
                let operand = queue.own(name, view.erase())?;
                let len = operand.shape.elements();
                require!(len == 1, "{name} has {len} elements; a device scalar has exactly one");
                Ok(Factor::Device(operand))
            }
        }
    }
}

impl<S: Field> From<S> for Scalar<'_, S> {
    fn from(value: S) -> Self {
        Self(Place::Host(value))
    }
}

impl<'a, S: Field> From<VecView<'a, S>> for Scalar<'a, S> {
    fn from(view: VecView<'a, S>) -> Self {
        Self(Place::Device(view))
    }
}

impl<'a, S: Field> From<&'a Buffer<S>> for Scalar<'a, S> {
    fn from(buffer: &'a Buffer<S>) -> Self {
        VecView::from(buffer).into()
    }
}
