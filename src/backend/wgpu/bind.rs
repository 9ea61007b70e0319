//! Encodes a launch as bindings and 32-bit parameters, within the device's limits.

use std::ops::Range;

use parking_lot::Mutex;
use wgpu::BufferUsages;

use super::buffer_of;
use super::commands::{SLOT, Transfer};
use super::declare::side_bindings;
use super::fault::Context;
use crate::base::error::{Result, error};
use crate::op::{Access, Launch, Memory, Operand, Parameter, VECTOR, Value};

/// Sizes stay below this so that adding a stride of the whole grid cannot wrap.
const MAX_SIZE: u64 = 1 << 31;

/// Makes memory that a launch binds in place of an operand's.
pub(super) type Allocate<'a> = &'a dyn Fn(u64) -> Result<Memory>;

/// What a binding must cover to hold these bytes.
pub(super) fn window(bytes: Range<u64>, alignment: u64) -> Range<u64> {
    bytes.start / alignment * alignment..bytes.end.next_multiple_of(VECTOR)
}

/// Buffers that belong to no operand.
pub(super) struct Spares {
    /// Stand-ins for bindings that a launch does not use: one to read, and two to write, since a browser refuses a
    /// buffer that is bound for writing twice.
    unused: [wgpu::Buffer; 3],
    /// Where inputs are copied that cannot be bound where they are. Commands run in order, so one serves all.
    spill: Mutex<Option<Memory>>,
}

impl Spares {
    pub fn new(context: &Context) -> Result<Self> {
        let unused = || context.buffer(VECTOR, BufferUsages::STORAGE, false);
        Ok(Self { unused: [unused()?, unused()?, unused()?], spill: Mutex::default() })
    }

    /// The stand-in that goes after these bindings.
    fn unused(&self, access: Access, before: &[Binding]) -> Binding {
        let is_second = access == Access::Write && before.iter().any(|binding| binding.buffer == self.unused[1]);
        Binding { buffer: self.unused[access as usize + usize::from(is_second)].clone(), bytes: 0..VECTOR, access }
    }

    fn spill(&self, bytes: u64, allocate: Allocate) -> Result<Memory> {
        let mut spill = self.spill.lock();
        match &*spill {
            Some(memory) if memory.bytes() >= bytes => Ok(memory.clone()),
            _ => Ok(spill.insert(allocate(bytes)?).clone()),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Binding {
    pub buffer: wgpu::Buffer,
    bytes: Range<u64>,
    pub access: Access,
}

impl Binding {
    fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn resource(&self) -> wgpu::BufferBinding<'_> {
        wgpu::BufferBinding { buffer: &self.buffer, offset: self.bytes.start, size: wgpu::BufferSize::new(self.len()) }
    }
}

/// A lesser input, before it is known which binding it goes to.
struct Side {
    binding: Binding,
    /// Where its `Matrix` is among the parameters.
    words: usize,
    element: u64,
}

pub(super) struct Bound<'a> {
    /// Bindings 1 and up, with those of the lesser inputs last. Binding 0 holds the parameters.
    pub bindings: Vec<Binding>,
    pub parameters: Vec<u32>,
    /// To run just before the dispatch.
    pub copies: Vec<Transfer>,
    /// Where those go.
    pub spill: Option<Memory>,
    sides: Vec<Side>,
    limits: &'a wgpu::Limits,
    spares: &'a Spares,
}

// The words of `Matrix` in shaders/lib/common.wgsl that are filled in late.
const START: usize = 0;
const ROW: usize = 2;
const COL: usize = 3;
const PLACE: usize = 7;

impl<'a> Bound<'a> {
    pub fn new(launch: &Launch, limits: &'a wgpu::Limits, spares: &'a Spares, allocate: Allocate) -> Result<Self> {
        let (bindings, mut parameters) = (Vec::with_capacity(9), Vec::with_capacity(176));
        // The grid, which is filled in for each slice.
        parameters.extend([0; 4]);
        let mut bound =
            Self { bindings, parameters, copies: Vec::new(), spill: None, sides: Vec::new(), limits, spares };
        launch.parameters.iter().try_for_each(|parameter| bound.push(parameter))?;
        let bytes = size_of_val(&bound.parameters[..]);
        if bytes > SLOT {
            return Err(error!(
                Unsupported,
                "{:?} has {bytes} bytes of parameters, but the limit is {SLOT}", launch.kernel
            ));
        }
        let packed = bound.bind_sides(side_bindings(&launch.parameters));
        bound.spill(packed, allocate)?;
        Ok(bound)
    }

    fn push(&mut self, &Parameter { label, ref value, .. }: &Parameter) -> Result<()> {
        if !matches!(value, Value::Size(_) | Value::Exponent(_) | Value::Array { .. }) {
            // Structs and vectors start on four words.
            self.parameters.resize(self.parameters.len().next_multiple_of(4), 0);
        }
        match *value {
            Value::Matrix { operand, usage, is_transposed } => {
                let access = usage.map_or(Access::Read, |usage| usage.access);
                let (words, binding) = (self.parameters.len(), self.matrix(label, operand, access)?);
                if is_transposed {
                    self.parameters.swap(words + ROW, words + COL);
                }
                self.bindings
                    .extend(usage.map(|_| binding.unwrap_or_else(|| self.spares.unused(access, &self.bindings))));
            }
            Value::Side(operand) => self.side(operand)?,
            Value::Factor(factor) => {
                // In both precisions: not every shader has f64, and none needs more than one.
                let value = factor.on_host().unwrap_or_default();
                self.parameters.extend(bytemuck::cast::<_, [u32; 4]>(value));
                self.parameters.extend([(value.re as f32).to_bits(), (value.im as f32).to_bits(), 0, 0]);
                self.side(factor.on_device())?;
            }
            Value::Array { ref memory, usage } => {
                let window =
                    memory.as_ref().map(|(memory, bytes)| self.window(label, memory, bytes.clone(), usage.access));
                self.bindings
                    .push(window.transpose()?.unwrap_or_else(|| self.spares.unused(usage.access, &self.bindings)));
            }
            Value::Pattern(bytes) => self.parameters.extend(bytemuck::cast::<_, [u32; 4]>(bytes)),
            Value::Size(size) if size >= MAX_SIZE => {
                return Err(error!(
                    Unsupported,
                    "{label} is {size}, but this device's index limit is {}",
                    MAX_SIZE - 1
                ));
            }
            Value::Size(size) => self.parameters.push(size as u32),
            Value::Exponent(exponent) => self.parameters.push(exponent as u32),
        }
        Ok(())
    }

    /// Adds an operand's `Matrix` to the parameters, and gives the binding that it counts from.
    fn matrix(&mut self, name: &str, operand: Option<&Operand>, access: Access) -> Result<Option<Binding>> {
        let Some(operand) = operand.filter(|operand| !operand.shape.is_empty()) else {
            self.parameters.extend([0; 8]);
            return Ok(None);
        };
        let (binding, size) = (self.window(name, &operand.memory, operand.byte_span(), access)?, operand.ty.size());
        let [start, last] = [operand.shape.start - binding.bytes.start / size, binding.len() / size - 1]
            .map(|position| position as u32);
        let [batch, row, col] = operand.shape.axes().map(|axis| axis.stride as u32);
        self.parameters.extend([start, batch, row, col, last, operand.ty as u32, operand.conj.into(), 1]);
        Ok(Some(binding))
    }

    fn side(&mut self, operand: Option<&Operand>) -> Result<()> {
        let (words, element) = (self.parameters.len(), operand.map_or(1, |operand| operand.ty.size()));
        let binding = self.matrix("an operand of the epilogue", operand, Access::Read)?;
        self.sides.extend(binding.map(|binding| Side { binding, words, element }));
        Ok(())
    }

    fn alignment(&self) -> u64 {
        u64::from(self.limits.min_storage_buffer_offset_alignment).max(VECTOR)
    }

    fn check(&self, name: &str, size: u64) -> Result<()> {
        let limit = self.limits.max_storage_buffer_binding_size;
        if size > limit {
            return Err(error!(
                Unsupported,
                "{name} spans {size} bytes, but this device's limit is {limit} bytes a binding"
            ));
        }
        Ok(())
    }

    /// Binding only what is used lets a view of a buffer beyond the binding limit work.
    fn window(&self, name: &str, memory: &Memory, bytes: Range<u64>, access: Access) -> Result<Binding> {
        let bytes = window(bytes, self.alignment());
        self.check(name, bytes.end - bytes.start)?;
        Ok(Binding { buffer: buffer_of(memory).clone(), bytes, access })
    }

    /// Gives the largest lesser inputs a binding each. If there are too many, the last binding is left
    /// for the rest, which are returned in the order that they must be packed in.
    fn bind_sides(&mut self, slots: usize) -> Vec<Binding> {
        self.sides.sort_by_key(|side| std::cmp::Reverse(side.binding.len()));
        let mut distinct: Vec<Binding> = Vec::new();
        for side in &self.sides {
            if !distinct.contains(&side.binding) {
                distinct.push(side.binding.clone());
            }
        }
        let direct = if distinct.len() > slots { slots - 1 } else { distinct.len() };
        for side in &self.sides {
            let index = distinct.iter().take_while(|&binding| *binding != side.binding).count();
            let before: u64 = distinct.iter().take(index).skip(direct).map(Binding::len).sum();
            self.parameters[side.words + START] += (before / side.element) as u32;
            self.parameters[side.words + PLACE] = index.min(direct) as u32 + 1;
        }
        let packed = distinct.split_off(direct);
        distinct.resize(slots, self.spares.unused(Access::Read, &[]));
        self.bindings.append(&mut distinct);
        packed
    }

    /// Copies `packed` into the last binding. Also copies each input that shares its buffer with an
    /// output, since a dispatch cannot bind one buffer both ways.
    fn spill(&mut self, packed: Vec<Binding>, allocate: Allocate) -> Result<()> {
        let is_written = |input: &Binding| {
            self.bindings.iter().any(|other| other.access == Access::Write && other.buffer == input.buffer)
        };
        let aliased =
            (0..).zip(&self.bindings).filter(|(_, binding)| binding.access == Access::Read && is_written(binding));
        let mut moves: Vec<_> = aliased.map(|(index, binding)| (index, vec![binding.clone()])).collect();
        moves.extend((!packed.is_empty()).then(|| (self.bindings.len() - 1, packed)));
        if moves.is_empty() {
            return Ok(());
        }
        let (alignment, len) = (self.alignment(), |sources: &[Binding]| sources.iter().map(Binding::len).sum::<u64>());
        let bytes = moves.iter().map(|(_, sources)| len(sources).next_multiple_of(alignment)).sum();
        let buffer = buffer_of(self.spill.insert(self.spares.spill(bytes, allocate)?)).clone();
        let mut offset = 0u64;
        for (index, sources) in moves {
            self.check("the epilogue's operands together", len(&sources))?;
            offset = offset.next_multiple_of(alignment);
            self.bindings[index] =
                Binding { buffer: buffer.clone(), bytes: offset..offset + len(&sources), access: Access::Read };
            for source in sources {
                let len = source.len();
                self.copies.push(Transfer { src: source.buffer, bytes: source.bytes, dst: buffer.clone(), offset });
                offset += len;
            }
        }
        Ok(())
    }
}
