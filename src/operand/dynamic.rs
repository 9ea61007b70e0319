//! Device memory whose type is known only at run time.

use std::any::Any;
use std::fmt;

use super::argument::Argument;
use super::batch::Batch;
use super::buffer::Buffer;
use super::view::VecView;
use crate::base::element::{ElementType, Storable, with_element};
use crate::base::error::{Result, error, require};
use crate::base::layout::MatLayout;

/// A [`Buffer`] whose type is a run-time value, which is how a checkpoint's tensors arrive. Any buffer converts into one.
///
/// ```
/// use wavelin::{Device, DynBuffer, Gemm, MatLayout};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// let w = DynBuffer::upload(q, "BF16".parse()?, &[0x80, 0x3f, 0x00, 0x40])?; // 1 and 2
/// let (x, mut y) = (q.upload(&[0.25f32, 3.0])?, q.zeros::<f32>(1)?);
/// let row = MatLayout::row_major(1, 2);
/// Gemm::new(x.view(row)?, w.view(row)?.t()).run(q, y.view_mut(MatLayout::row_major(1, 1))?)?;
/// assert_eq!(q.read(&y).wait()?, [6.25]);
/// # wavelin::Result::<()>::Ok(())
/// ```
pub struct DynBuffer {
    /// All of it, as one vector.
    pub(crate) whole: Argument,
    typed: Box<dyn Any + Send + Sync>,
}

impl<T: Storable> From<Buffer<T>> for DynBuffer {
    fn from(buffer: Buffer<T>) -> Self {
        Self { whole: VecView::from(&buffer).erase(), typed: Box::new(buffer) }
    }
}

impl DynBuffer {
    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.whole.operand.ty
    }

    /// The number of elements.
    pub fn len(&self) -> u64 {
        self.whole.operand.shape.rows.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The buffer itself, which every routine takes.
    ///
    /// # Errors
    /// `InvalidArgument` if its elements are not `T`.
    pub fn typed<T: Storable>(&self) -> Result<&Buffer<T>> {
        self.typed.downcast_ref().ok_or_else(|| mismatch(self.element_type(), T::STORED_AS))
    }

    /// As [`typed`](Self::typed), for an output.
    pub fn typed_mut<T: Storable>(&mut self) -> Result<&mut Buffer<T>> {
        self.typed.downcast_mut().ok_or_else(|| mismatch(self.whole.operand.ty, T::STORED_AS))
    }

    /// An input whose elements are read as `f32`, as they are needed.
    ///
    /// # Errors
    /// `InvalidArgument` if the layout reaches outside the buffer, or the type is not `f32` or a narrower float.
    pub fn view(&self, layout: MatLayout) -> Result<Batch<'_, f32, MatLayout>> {
        let ty = self.element_type();
        require!(ty.compute() == ElementType::F32, "view: the buffer holds {ty}, which is not read as f32");
        with_element!(ty, T in f32 => Ok(Batch::new(self.typed::<T>()?.view(layout)?.erase())))
    }
}

fn mismatch(held: ElementType, wanted: ElementType) -> crate::base::error::Error {
    error!(InvalidArgument, "the buffer holds {held}, not {wanted}")
}

impl fmt::Debug for DynBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DynBuffer<{}>({})", self.element_type(), self.len())
    }
}
