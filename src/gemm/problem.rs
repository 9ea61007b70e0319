//! A checked product in canonical form, and the ops that compute it.

use super::plan::Split;
use crate::backend::{Combine, Engine, Epilogue, Factor, Fetch, GemmKernel, GemmVariant, Op, Operand, Product, WORD};
use crate::element::ElementType;
use crate::error::{Result, require};
use crate::queue::Queue;
use crate::shape::{Axis, Shape};

/// D's columns are at least as close together as its rows, so kernels know one way to store.
pub(super) struct Problem {
    pub a: Operand,
    pub b: Operand,
    pub epilogue: Epilogue,
}

impl Problem {
    pub fn new(a: Operand, b: Operand, epilogue: Epilogue) -> Result<Self> {
        let (sa, sb, sd) = (a.shape, b.shape, epilogue.d.shape);
        require!(sa.cols.len == sb.rows.len, "a is {sa} but b is {sb}; inner sizes must match");
        require!(
            (sd.rows.len, sd.cols.len) == (sa.rows.len, sb.cols.len),
            "d is {sd} but the product of a ({sa}) and b ({sb}) is {}x{}",
            sa.rows.len,
            sb.cols.len
        );
        let [na, nb, nd] = [sa, sb, sd].map(|shape| shape.batch.len);
        require!(
            na == nd && nb == nd,
            "a, b and d have batch counts {na}, {nb} and {nd}; they must match (a batch stride of 0 repeats an input)"
        );
        require!(a.ty == b.ty, "a is {} but b is {}; the inputs must have one type", a.ty, b.ty);
        Ok(if sd.rows.gap() < sd.cols.gap() {
            Self { a: b.transposed(), b: a.transposed(), epilogue: Epilogue { d: epilogue.d.transposed(), ..epilogue } }
        } else {
            Self { a, b, epilogue }
        })
    }

    pub fn d(&self) -> &Shape {
        &self.epilogue.d.shape
    }

    pub fn k(&self) -> u64 {
        self.a.shape.cols.len
    }

    /// The whole job, if it has nothing to multiply.
    pub fn without_product(&self) -> Option<Vec<Op>> {
        if self.d().is_empty() {
            return Some(Vec::new());
        }
        // An infinite alpha times an empty sum must not make a NaN.
        let epilogue = || Epilogue { alpha: Factor::Host(0.0), ..self.epilogue.clone() };
        (self.k() == 0 || matches!(self.epilogue.alpha, Factor::Host(0.0)))
            .then(|| vec![Op::Combine(Combine { partials: None, parts: 0, epilogue: epilogue() })])
    }

    /// The form of a variant that suits these layouts. A split product stores packed f32, not D.
    pub fn kernel(&self, variant: &GemmVariant, split: Split) -> GemmKernel {
        let plain = GemmKernel {
            variant: variant.name,
            input: self.a.ty,
            a: Fetch::default(),
            b: Fetch::default(),
            quads: None,
        };
        if variant.engine == Engine::Baseline {
            return plain;
        }
        let (a, b, d) = (&self.a, &self.b, &self.epilogue.d);
        let store = if split.parts > 1 {
            Some(ElementType::F32)
        } else {
            d.is_aligned(d.shape.cols, d.shape.rows, 4).then_some(d.ty)
        };
        GemmKernel {
            a: fetch(a, a.shape.cols, a.shape.rows),
            b: fetch(b, b.shape.rows, b.shape.cols),
            quads: store.filter(|_| d.shape.cols.len.is_multiple_of(4)),
            ..plain
        }
    }

    /// Bytes of partial sums, saturated.
    pub fn workspace(&self, parts: u64) -> u64 {
        if parts > 1 { self.d().elements().saturating_mul(parts * WORD) } else { 0 }
    }

    pub fn ops(self, queue: &Queue, kernel: GemmKernel, Split { parts, depth }: Split) -> Result<Vec<Op>> {
        let workspace = self.workspace(parts);
        let [count, m, n] = self.d().axes().map(|axis| axis.len);
        let Self { a, b, epilogue } = self;
        if parts == 1 {
            return Ok(vec![Op::Product(Product { kernel, a, b, parts, depth, epilogue })]);
        }
        let memory = queue.scratch(workspace)?;
        let d = Operand { memory: memory.clone(), ty: ElementType::F32, shape: Shape::packed(count * parts, m, n) };
        let sums = Epilogue { alpha: Factor::Host(1.0), beta: Factor::Host(0.0), d };
        Ok(vec![
            Op::Product(Product { kernel, a, b, parts, depth, epilogue: sums }),
            Op::Combine(Combine { partials: Some(memory), parts, epilogue }),
        ])
    }
}

fn fetch(operand: &Operand, k: Axis, outer: Axis) -> Fetch {
    let along_k = k.stride == 1 || (outer.stride != 1 && k.gap() <= outer.gap());
    let (line, across) = if along_k { (k, outer) } else { (outer, k) };
    Fetch { along_k, wide: operand.is_aligned(line, across, operand.lanes()) }
}
