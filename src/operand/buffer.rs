//! Typed device memory.

use std::any::Any;
use std::{fmt, marker::PhantomData};

use crate::base::element::Storable;
use crate::base::shape::Shape;
use crate::op::{Memory, Operand};

/// Tells one open device from another, also when both are the same card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DeviceId(pub u64);

/// An array of `T` on one device, made by a [`Queue`](crate::Queue).
///
/// Routines take views of it. A reference to the buffer itself serves as a dense vector. It may be
/// dropped at any time: the memory lives until the work that uses it has run.
pub struct Buffer<T> {
    pub(crate) memory: Memory,
    pub(crate) device: DeviceId,
    len: u64,
    /// For adopted memory. Dropping it tells recordings that the owner may now free that.
    _tenant: Option<Box<dyn Any + Send + Sync>>,
    element: PhantomData<T>,
}

impl<T: Storable> Buffer<T> {
    pub(crate) fn new(memory: Memory, device: DeviceId, len: u64) -> Self {
        Self { memory, device, len, _tenant: None, element: PhantomData }
    }

    #[cfg(feature = "hip")]
    pub(crate) fn with_tenant(self, tenant: impl Any + Send + Sync) -> Self {
        Self { _tenant: Some(Box::new(tenant)), ..self }
    }

    /// The number of elements.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All of it, as one vector.
    pub(crate) fn whole(&self) -> Operand {
        self.operand(Shape::packed(1, self.len, 1))
    }

    pub(crate) fn operand(&self, shape: Shape) -> Operand {
        Operand::new(self.memory.clone(), T::STORED_AS, shape)
    }
}

impl<T: Storable> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({})", std::any::type_name::<T>(), self.len)
    }
}
