//! Encodes a launch as bindings, 32-bit parameters and a grid, within the device's limits.

use std::ops::Range;

use crate::backend::launch::{Access, Argument, Launch};
use crate::backend::{Factor, Memory, VECTOR};
use crate::element::ElementType;
use crate::error::{Result, error};
use crate::shape::Shape;

/// Sizes stay below this so that adding a stride of the whole grid cannot wrap.
const MAX_SIZE: u64 = 1 << 31;

pub(super) struct Bound<'a> {
    /// Bindings 1 and up. Binding 0 holds the parameters.
    pub bindings: Vec<(wgpu::BufferBinding<'a>, Access)>,
    pub parameters: Vec<u32>,
    pub grid: [u32; 2],
    limits: &'a wgpu::Limits,
    placeholder: &'a wgpu::Buffer,
}

impl<'a> Bound<'a> {
    pub fn new(launch: &Launch<'a>, limits: &'a wgpu::Limits, placeholder: &'a wgpu::Buffer) -> Result<Self> {
        let grid = launch.grid(limits.max_compute_workgroups_per_dimension)?;
        let mut bound =
            Self { bindings: Vec::with_capacity(9), parameters: Vec::with_capacity(48), grid, limits, placeholder };
        for argument in &launch.arguments {
            bound.push(argument)?;
        }
        Ok(bound)
    }

    /// The words match `Matrix` and `Factor` in shaders/lib/common.wgsl.
    fn push(&mut self, argument: &Argument<'a>) -> Result<()> {
        match *argument {
            Argument::Matrix { name, memory, ty, shape, access } if !shape.is_empty() => {
                let [start, last] = self.elements(name, memory, ty, &shape, access)?;
                let [batch, row, col] = shape.axes().map(|axis| axis.stride as u32);
                self.parameters.extend([start, batch, row, col, last, ty.size() as u32, 0, 0]);
            }
            Argument::Matrix { .. } | Argument::NoMatrix => {
                self.nothing();
                self.parameters.extend([0; 8]);
            }
            Argument::Factor(Factor::Host(value)) => {
                self.nothing();
                self.parameters.extend([(*value as f32).to_bits(), 0, 0, 0]);
            }
            Argument::Factor(Factor::Device(scalar)) => {
                let [position, _] =
                    self.elements("a scalar", &scalar.memory, scalar.ty, &scalar.shape, Access::Read)?;
                self.parameters.extend([0, 1, position, 0]);
            }
            Argument::Array { name, memory, ref bytes, access } => {
                self.window(name, memory, bytes.clone(), access)?;
            }
            Argument::NoArray => self.nothing(),
            Argument::Pattern(bytes) => self.parameters.extend(bytemuck::cast::<_, [u32; 4]>(bytes)),
            Argument::Size(name, size) if size >= MAX_SIZE => {
                return Err(error!(Unsupported, "{name} is {size}, but this device's index limit is {}", MAX_SIZE - 1));
            }
            Argument::Size(_, size) => self.parameters.push(size as u32),
        }
        Ok(())
    }

    fn nothing(&mut self) {
        self.bindings.push((self.placeholder.as_entire_buffer_binding(), Access::Read));
    }

    /// Binds what a shape spans, and gives the positions of its start and of the binding's last element.
    fn elements(
        &mut self,
        name: &str,
        memory: &'a Memory,
        ty: ElementType,
        shape: &Shape,
        access: Access,
    ) -> Result<[u32; 2]> {
        let (span, size) = (shape.span(), ty.size());
        let window = self.window(name, memory, span.start * size..span.end * size, access)?;
        Ok([(shape.start - window.start / size) as u32, ((window.end - window.start) / size - 1) as u32])
    }

    /// Binding only what is used lets a view of a buffer beyond the binding limit work.
    fn window(&mut self, name: &str, memory: &'a Memory, bytes: Range<u64>, access: Access) -> Result<Range<u64>> {
        let alignment = u64::from(self.limits.min_storage_buffer_offset_alignment).max(VECTOR);
        let window = bytes.start / alignment * alignment..bytes.end.next_multiple_of(VECTOR);
        let (size, limit) = (window.end - window.start, self.limits.max_storage_buffer_binding_size);
        if size > limit {
            return Err(error!(
                Unsupported,
                "{name} spans {size} bytes, but this device's limit is {limit} bytes a binding"
            ));
        }
        let binding =
            wgpu::BufferBinding { buffer: memory.get(), offset: window.start, size: wgpu::BufferSize::new(size) };
        self.bindings.push((binding, access));
        Ok(window)
    }
}
