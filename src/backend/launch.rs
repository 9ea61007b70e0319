//! An op as a kernel, a grid and a list of arguments. This is the kernels' calling convention, and it
//! is the same in every kernel language; a backend only encodes the arguments.

use std::ops::Range;

use super::{
    Capabilities, DotKernel, Epilogue, FAN_IN, Factor, GROUP, GemmKernel, Memory, Op, Operand, Pass, Solve, VECTOR,
    WORD,
};
use crate::element::ElementType;
use crate::error::{Result, error};
use crate::shape::Shape;

/// A kernel with everything that it is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    Fill,
    Copy,
    Gemm(GemmKernel),
    GemmCombine,
    Dot(DotKernel),
    TrsmGather,
    TrsmLevel,
    TrsmSteps { rescue: bool },
    TrsmWaiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) enum Argument<'a> {
    /// A strided operand, with the name that errors give it.
    Matrix {
        name: &'static str,
        memory: &'a Memory,
        ty: ElementType,
        shape: Shape,
        access: Access,
    },
    /// An operand that this launch does not touch.
    NoMatrix,
    Factor(&'a Factor),
    /// Plain words, indexed from the start of the range.
    Array {
        name: &'static str,
        memory: &'a Memory,
        bytes: Range<u64>,
        access: Access,
    },
    NoArray,
    Pattern([u8; VECTOR as usize]),
    /// Sizes come last.
    Size(&'static str, u64),
}

pub(super) struct Launch<'a> {
    pub kernel: Kernel,
    pub groups: u64,
    pub arguments: Vec<Argument<'a>>,
    /// A rough duration, as the bytes that memory could deliver in that time.
    pub cost: u64,
}

/// Multiply-adds that a GPU does while its memory delivers one byte.
const PRODUCTS_PER_BYTE: u64 = 8;

/// The cost of one dependent step of a solve, which is all latency.
const STEP_COST: u64 = 1 << 20;

use Access::{Read, Write};
use Argument::Size;

fn matrix<'a>(name: &'static str, operand: &'a Operand, access: Access) -> Argument<'a> {
    Argument::Matrix { name, memory: &operand.memory, ty: operand.ty, shape: operand.shape, access }
}

fn array<'a>(name: &'static str, memory: &'a Memory, access: Access) -> Argument<'a> {
    Argument::Array { name, memory, bytes: 0..memory.bytes(), access }
}

fn epilogue(epilogue: &Epilogue) -> Vec<Argument<'_>> {
    vec![matrix("d", &epilogue.d, Write), Argument::Factor(&epilogue.alpha), Argument::Factor(&epilogue.beta)]
}

fn sizes(shape: &Shape) -> [Argument<'static>; 3] {
    [Size("the batch count", shape.batch.len), Size("m", shape.rows.len), Size("n", shape.cols.len)]
}

impl<'a> Launch<'a> {
    pub fn new(op: &'a Op, capabilities: &Capabilities) -> Self {
        match op {
            Op::Fill { memory, bytes, pattern } => {
                let count = (bytes.end - bytes.start) / VECTOR;
                let dst = Argument::Array { name: "dst", memory, bytes: bytes.clone(), access: Write };
                Self::flat(
                    Kernel::Fill,
                    count,
                    VECTOR,
                    vec![dst, Argument::Pattern(*pattern), Size("the length", count)],
                )
            }
            Op::Copy { src, dst } => {
                let mut arguments = vec![matrix("dst", dst, Write), matrix("src", src, Read)];
                arguments.extend(sizes(&dst.shape));
                Self::flat(Kernel::Copy, dst.shape.elements(), 2 * dst.ty.size(), arguments)
            }
            Op::Product(op) => {
                let (d, k) = (&op.epilogue.d.shape, op.a.shape.cols.len);
                let b = Argument::Matrix {
                    name: "b",
                    memory: &op.b.memory,
                    ty: op.b.ty,
                    shape: op.b.shape.transposed(),
                    access: Read,
                };
                let mut arguments = epilogue(&op.epilogue);
                arguments.extend([matrix("a", &op.a, Read), b]);
                arguments.extend(sizes(d));
                arguments.extend([Size("k", k), Size("the split", op.parts), Size("the depth", op.depth)]);
                let variant = capabilities.gemm.iter().find(|variant| variant.name == op.kernel.variant);
                let groups =
                    variant.expect("the planner chose from this list").groups(d.batch.len, d.rows.len, d.cols.len);
                let cost = d.elements().saturating_mul(op.depth.min(k) / PRODUCTS_PER_BYTE + WORD);
                Self { kernel: Kernel::Gemm(op.kernel), groups, arguments, cost }
            }
            Op::Combine(op) => {
                let d = &op.epilogue.d.shape;
                let mut arguments = epilogue(&op.epilogue);
                let bytes = 0..d.elements() * op.parts * WORD;
                arguments.push(op.partials.as_ref().map_or(Argument::NoArray, |memory| Argument::Array {
                    name: "the workspace",
                    memory,
                    bytes,
                    access: Read,
                }));
                arguments.extend(sizes(d));
                arguments.push(Size("the split", op.parts));
                Self::flat(Kernel::GemmCombine, d.elements(), (op.parts + 1) * WORD, arguments)
            }
            Op::Dot(op) => {
                let results = op.out.shape.rows.len;
                let mut arguments =
                    vec![matrix("out", &op.out, Write), matrix("x", &op.x, Read), matrix("y", &op.y, Read)];
                arguments.extend([Size("the batch count", results), Size("n", op.x.shape.rows.len)]);
                arguments.extend([Size("the split", op.parts), Size("the team", op.team)]);
                let cost = op.x.shape.elements().saturating_mul(2 * op.x.ty.size());
                Self { kernel: Kernel::Dot(op.kernel), groups: results.div_ceil(GROUP / op.team), arguments, cost }
            }
            Op::Gather(op) => {
                let arguments = vec![
                    array("the plan", &op.slots.weights, Write),
                    array("the plan", &op.slots.diagonal, Write),
                    array("the plan", &op.first_zero, Write),
                    array("the matrix", &op.values, Read),
                    array("the plan", &op.weight_sources, Read),
                    array("the plan", &op.diagonal_sources, Read),
                    array("the plan", &op.slots.rows, Read),
                    Size("the plan's length", op.slots.count),
                ];
                Self::flat(Kernel::TrsmGather, op.slots.count, SLOT_BYTES, arguments)
            }
            Op::Solve(op) => Self::solve(op),
        }
    }

    /// The most even two-axis grid with at least `groups` workgroups.
    pub fn grid(&self, device_limit: u32) -> Result<[u32; 2]> {
        // No device takes more than this along its second axis.
        let (groups, per_axis) = (self.groups, u64::from(device_limit.min(65535)));
        let rows = groups.div_ceil(per_axis).max(1);
        if rows > per_axis {
            return Err(error!(
                Unsupported,
                "{groups} workgroups exceed this device's limit of {per_axis} by {per_axis}"
            ));
        }
        Ok([groups.div_ceil(rows) as u32, rows as u32])
    }

    /// One invocation for each item.
    fn flat(kernel: Kernel, items: u64, bytes_each: u64, arguments: Vec<Argument<'a>>) -> Self {
        Self { kernel, groups: items.div_ceil(GROUP), arguments, cost: items.saturating_mul(bytes_each) }
    }

    fn solve(op: &'a Solve) -> Self {
        let columns = op.x.shape.cols.len;
        let mut arguments = vec![
            matrix("x", &op.x, Write),
            op.b.as_ref().map_or(Argument::NoMatrix, |b| matrix("b", b, Read)),
            Argument::Factor(&op.alpha),
            Argument::Array {
                name: "the workspace",
                memory: &op.work,
                bytes: 0..op.slots.work_bytes(columns),
                access: Write,
            },
            array("the plan", &op.slots.needs, Read),
            array("the plan", &op.slots.rows, Read),
            array("the plan", &op.slots.weights, Read),
            array("the plan", &op.slots.diagonal, Read),
        ];
        let (kernel, groups, range, cost) = match &op.pass {
            Pass::Level(slots) => {
                let items = (slots.end - slots.start) * columns;
                (Kernel::TrsmLevel, items.div_ceil(GROUP), slots.clone(), items * SLOT_BYTES)
            }
            Pass::Steps(steps) => {
                (Kernel::TrsmSteps { rescue: false }, columns, steps.clone(), (steps.end - steps.start) * STEP_COST)
            }
            Pass::Rescue(steps) => (Kernel::TrsmSteps { rescue: true }, columns, steps.clone(), 0),
            Pass::Waiting { groups, budget, stalled } => {
                arguments.push(array("the plan", stalled, Write));
                (Kernel::TrsmWaiting, *groups, 0..*budget, op.slots.count * columns * SLOT_BYTES)
            }
        };
        arguments.extend([
            Size("in place", op.b.is_none().into()),
            Size("the plan's length", op.slots.count),
            Size("the number of columns", columns),
            Size("the first step", range.start),
            Size("the last step", range.end),
        ]);
        Self { kernel, groups, arguments, cost }
    }
}

/// Needs, weights, the row, the diagonal, and one value each of b, x and the workspace.
const SLOT_BYTES: u64 = (2 * FAN_IN as u64 + 5) * WORD;
