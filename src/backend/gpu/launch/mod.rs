//! An op as a kernel, a grid and a list of arguments. This is the kernels' calling convention, and it
//! is the same in every kernel language; a backend only encodes the arguments.

mod slice;
mod sparse;

use std::ops::Range;

use crate::base::element::ElementType;
use crate::op::{
    Capabilities, Cost, DotKernel, EXPONENT_OFFSET, Epilogue, Factor, GROUP, GemmKernel, INSTRUCTION_WORDS, Memory, Op,
    Operand, STEP_COST, Store, VECTOR, WORD,
};

pub(crate) use slice::Slices;

/// A kernel with everything that it is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Fill,
    Copy,
    Gemm(GemmKernel),
    GemmCombine(Store),
    Dot(DotKernel),
    Scales,
    TrsmLink,
    Typed(Family, ElementType),
}

/// The kernels that are compiled for a compute type and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    Arithmetic,
    Pointwise,
    Spmm,
    Residual,
    Pick,
    Pivots,
    Eliminate,
    TrsmLevel,
    TrsmSteps,
    TrsmWaiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

pub(crate) enum Argument<'a> {
    /// A strided operand with a binding of its own, and the name that errors give it. An absent one is never touched.
    Matrix(&'static str, Option<Operand>, Access),
    /// A lesser input, of a type known at run time. These may share bindings.
    Side(Option<&'a Operand>),
    /// A host value, and a `Side` that takes its place if present.
    Factor(&'a Factor),
    /// Plain words, indexed from the start of the range.
    Array {
        name: &'static str,
        memory: &'a Memory,
        bytes: Range<u64>,
        access: Access,
    },
    Pattern([u8; VECTOR as usize]),
    /// Sizes come last.
    Size(&'static str, u64),
}

pub(crate) struct Launch<'a> {
    pub kernel: Kernel,
    pub groups: u64,
    pub arguments: Vec<Argument<'a>>,
    /// Of one workgroup.
    pub cost: Cost,
}

use Access::{Read, Write};
use Argument::{Side, Size};

fn matrix(name: &'static str, operand: &Operand, access: Access) -> Argument<'static> {
    Argument::Matrix(name, Some(operand.clone()), access)
}

fn array<'a>(name: &'static str, memory: &'a Memory, access: Access) -> Argument<'a> {
    Argument::Array { name, memory, bytes: 0..memory.bytes(), access }
}

/// The epilogue's arguments around a kernel's own inputs. Its sizes come before the kernel's.
fn epilogue<'a>(epilogue: &'a Epilogue, inputs: impl IntoIterator<Item = Argument<'a>>) -> Vec<Argument<'a>> {
    let mut arguments = Vec::with_capacity(24);
    arguments.extend([matrix("d", &epilogue.d, Write), Argument::Matrix("amax", epilogue.amax.clone(), Write)]);
    arguments.extend([&epilogue.c, &epilogue.table, &epilogue.bias].map(|side| Side(side.as_ref())));
    arguments.extend([&epilogue.alpha, &epilogue.beta].into_iter().chain(&epilogue.scales).map(Argument::Factor));
    arguments.extend(inputs);
    let activation = epilogue.activation.map_or(0, |activation| activation as u64 + 1);
    arguments.extend([Size("the activation", activation), Size("the terms", epilogue.terms() as u64)]);
    arguments.extend(sizes(epilogue.sizes()));
    arguments
}

fn exponent(exponent: i32) -> Argument<'static> {
    Size("the exponent", (exponent + EXPONENT_OFFSET) as u64)
}

fn sizes([count, m, n]: [u64; 3]) -> [Argument<'static>; 3] {
    [Size("the batch count", count), Size("m", m), Size("n", n)]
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
                arguments.extend(sizes(dst.shape.sizes()));
                Self::flat(Kernel::Copy, dst.shape.elements(), src.traffic() + dst.traffic(), arguments)
            }
            Op::Product(op) => {
                let ([results, m, n], k) = (op.epilogue.sizes(), op.a.shape.cols.len);
                let inputs =
                    [matrix("a", &op.a, Read), matrix("b", &op.b.clone().transposed(), Read), Side(op.table.as_ref())];
                let mut arguments = epilogue(&op.epilogue, inputs);
                arguments.extend([Size("k", k), Size("the batch count", op.count), Size("the depth", op.depth)]);
                let variant =
                    capabilities.variant(op.kernel.variant, op.a.ty).expect("the planner chose from this list");
                let cost = Cost::of(variant.step_cost() * op.depth.min(k) + variant.elements() * WORD);
                Self { kernel: Kernel::Gemm(op.kernel), groups: variant.groups(results, m, n), arguments, cost }
            }
            Op::Combine(op) => {
                let ([count, m, n], store) = (op.epilogue.sizes(), op.epilogue.store());
                let mut arguments = epilogue(&op.epilogue, [Side(op.terms.as_ref())]);
                arguments.push(Size("the split", op.parts));
                let run = if store.quads.is_some() { 4 } else { 1 };
                let terms = op.terms.as_ref().map_or(0, |terms| op.parts * terms.traffic());
                let bytes = terms + op.epilogue.matrices().map(Operand::traffic).sum::<u64>();
                Self::flat(Kernel::GemmCombine(store), count * m * n / run, run * bytes, arguments)
            }
            Op::Dot(op) => {
                let (count, n, parts) =
                    (op.table.as_ref().unwrap_or(&op.x).shape.batch.len, op.x.shape.rows.len, op.out.shape.rows.len);
                let mut arguments =
                    vec![matrix("out", &op.out, Write), matrix("x", &op.x, Read), matrix("y", &op.y, Read)];
                arguments.extend([Side(op.table.as_ref()), Side(op.largest.as_ref())]);
                arguments.extend([Size("the batch count", count * parts), Size("n", n), Size("the split", parts)]);
                arguments.extend([Size("the team", op.team), Size("root", op.root.into())]);
                let cost = Cost::of(GROUP / op.team * n.div_ceil(parts).max(1) * (op.x.traffic() + op.y.traffic()));
                Self {
                    kernel: Kernel::Dot(op.kernel),
                    groups: (count * parts).div_ceil(GROUP / op.team),
                    arguments,
                    cost,
                }
            }
            Op::Scales(op) => {
                let count = op.amax.shape.batch.len;
                let mut arguments = vec![matrix("scale", &op.scale, Write), matrix("inverse", &op.inverse, Write)];
                arguments.push(Argument::Matrix("scale", op.boost.clone(), Write));
                arguments.extend([Side(Some(&op.amax)), Argument::Factor(&op.factor), Size("the length", count)]);
                Self::flat(Kernel::Scales, count, 4 * WORD, arguments)
            }
            Op::Arithmetic(op) => {
                let [first, len] = [op.program.shape.start, op.program.shape.rows.len].map(|it| it / INSTRUCTION_WORDS);
                // Programs that share a buffer then share a binding, which is slow to make.
                let mut arguments =
                    vec![matrix("the scalars", &op.cells, Write), array("the program", &op.program.memory, Read)];
                arguments.extend([Size("the program's start", first), Size("the program's length", len)]);
                Self {
                    kernel: Kernel::Typed(Family::Arithmetic, op.cells.ty),
                    groups: 1,
                    arguments,
                    cost: Cost::of(len * STEP_COST),
                }
            }
            Op::Pointwise(op) => {
                let (count, inputs) = (op.y.shape.rows.len, [&op.x, &op.above, &op.below]);
                let mut arguments = vec![matrix("y", &op.y, Write)];
                arguments.extend(inputs.map(|input| Argument::Matrix("x", input.clone(), Read)));
                arguments.extend([Argument::Factor(&op.alpha), Size("the length", count), exponent(op.exponent)]);
                arguments.extend([Size("the join", op.join as u64), Size("the jitter", op.jitter.into())]);
                let bytes = inputs.into_iter().flatten().chain([&op.y; 2]).map(Operand::traffic).sum();
                Self::flat(Kernel::Typed(Family::Pointwise, op.y.ty), count, bytes, arguments)
            }
            Op::Spmm(op) => Self::spmm(op),
            Op::Residual(op) => Self::residual(op),
            Op::Pick(op) => Self::pick(op),
            Op::Pivots(op) => Self::pivots(op),
            Op::Link(op) => Self::link(op),
            Op::Solve(op) => Self::solve(op),
            Op::Eliminate(op) => Self::eliminate(op),
        }
    }

    /// One invocation for each item.
    fn flat(kernel: Kernel, items: u64, bytes_each: u64, arguments: Vec<Argument<'a>>) -> Self {
        Self { kernel, groups: items.div_ceil(GROUP), arguments, cost: Cost::of(GROUP * bytes_each) }
    }
}
