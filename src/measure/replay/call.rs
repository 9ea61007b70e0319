//! What a logged command line asks for. Matrices in a log are column-major.

use std::fmt;

use super::flags::Flags;
use crate::conformance::oracle::Op;
use crate::measure::flops_each;
use crate::{Activation, Complex64, ElementType};

/// A call that wavelin can run as it was logged.
#[derive(Debug)]
pub struct Call(pub(super) Routine);

#[derive(Debug)]
pub(super) enum Routine {
    Gemm(Box<Product>),
    Dot(Dot),
}

/// One operand as it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stored {
    pub ty: ElementType,
    pub op: Op,
    /// Its columns are this far apart, or for a vector its elements.
    pub pitch: i64,
    pub stride: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scaling {
    None,
    Scalar,
    Vector,
}

#[derive(Debug)]
pub(super) struct Product {
    /// The batch count, m, n and k.
    pub sizes: [u64; 4],
    pub a: Stored,
    pub b: Stored,
    /// Absent if it is D.
    pub c: Option<Stored>,
    pub d: Stored,
    pub alpha: Complex64,
    pub beta: Complex64,
    /// Of A, B, C and D.
    pub scales: [Scaling; 4],
    pub bias: Option<ElementType>,
    pub activation: Option<Activation>,
    pub amax: bool,
    pub flops: f64,
    /// The 2024 dialect gives both families of FP8 the same names.
    pub is_encoding_open: bool,
}

#[derive(Debug)]
pub(super) struct Dot {
    pub count: u64,
    pub n: u64,
    pub x: Stored,
    /// Absent if it is x.
    pub y: Option<Stored>,
    pub result: ElementType,
}

type Parsed<T> = Result<T, String>;

impl Call {
    pub(super) fn new(program: &str, mut flags: Flags) -> Parsed<Self> {
        if program == "rocsparse-bench" {
            return Err("a sparse call cannot be replayed without its matrix; see `wavelin bench trsm`".into());
        }
        let is_lt = program == "hipblaslt-bench";
        let function = flags.text("f").unwrap_or(if is_lt { "matmul" } else { "an unnamed function" });
        let bare = function.strip_suffix("_ex").unwrap_or(function);
        let routine =
            match (bare.strip_suffix("_strided_batched").or(bare.strip_suffix("_batched")).unwrap_or(bare), is_lt) {
                ("gemm", false) | ("matmul", true) => {
                    Routine::Gemm(Box::new(product(&mut flags, is_lt, bare != function)?))
                }
                (name @ ("dot" | "dotc"), false) => Routine::Dot(dot(&mut flags, name == "dotc")?),
                _ => return Err(format!("{function} is not offered")),
            };
        flags.finish().map(|()| Self(routine))
    }

    /// By the formulas of the benchmark that the call was logged for.
    pub fn flops(&self) -> f64 {
        match &self.0 {
            Routine::Gemm(product) => product.flops,
            Routine::Dot(Dot { count, n, x, .. }) => {
                let each = if x.ty.is_complex() && x.op == Op::Adjoint { 9.0 } else { flops_each(x.ty) };
                each * *n as f64 * *count as f64
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, count) = match &self.0 {
            Routine::Gemm(product) => {
                let ([count, m, n, k], [a, b]) =
                    (product.sizes, [product.a, product.b].map(|x| ['N', 'T', 'C'][x.op as usize]));
                (format!("gemm {} {m}x{n}x{k} {a}{b}", product.a.ty), count)
            }
            Routine::Dot(Dot { count, n, x, .. }) => {
                (format!("dot{} {} {n}", if x.op == Op::Adjoint { "c" } else { "" }, x.ty), *count)
            }
        };
        f.pad(&if count == 1 { text } else { format!("{text} x{count}") })
    }
}

fn check_sums(flags: &mut Flags, default: ElementType, types: &[ElementType]) -> Parsed<()> {
    let compute = flags.ty("compute_type", default)?;
    match types.iter().find(|ty| ty.compute() != compute) {
        Some(ty) => Err(format!("sums of {ty} are in {} here, not in {compute}", ty.compute())),
        None => Ok(()),
    }
}

/// One of A, B, C and D, whose op is `rows` by `cols`.
fn matrix(
    flags: &mut Flags,
    name: char,
    default: ElementType,
    [rows, cols]: [u64; 2],
    any_stride: bool,
) -> Parsed<Stored> {
    let ops = [("N", Op::Plain), ("T", Op::Transpose), ("C", Op::Adjoint)];
    let op = flags.choice(&format!("trans{}", name.to_ascii_uppercase()), &ops[..if name < 'c' { 3 } else { 1 }])?;
    let [rows, cols] =
        (if op == Op::Plain { [rows, cols] } else { [cols, rows] }).map(|len| len.min(i64::MAX as u64) as i64);
    let pitch = flags.number(&format!("ld{name}"), rows)?;
    if pitch < rows {
        return Err(format!("ld{name} is {pitch}, less than the {rows} rows that are stored"));
    }
    let packed = pitch.saturating_mul(cols);
    let stride = flags.number(&format!("stride_{name}"), packed)?;
    // The vendor's benchmarks raise an output's stride that is too small, unless told not to.
    let stride = if name >= 'c' && !any_stride { stride.max(packed) } else { stride };
    Ok(Stored { ty: flags.ty(&format!("{name}_type"), default)?, op, pitch, stride })
}

fn product(flags: &mut Flags, is_lt: bool, is_ex: bool) -> Parsed<Product> {
    use ElementType::{F16, F32};
    let [m, n, k] = [flags.number("m", 128)?, flags.number("n", 128)?, flags.number("k", 128)?];
    let (count, ty, any_stride) =
        (flags.number("batch_count", 1)?, flags.ty("r", if is_lt { F16 } else { F32 })?, flags.is_set("any_stride"));
    let mut operand = |name, sizes| matrix(flags, name, ty, sizes, any_stride);
    let (a, b, c) = (operand('a', [m, k])?, operand('b', [k, n])?, operand('c', [m, n])?);
    let d = if is_lt || is_ex { operand('d', [m, n])? } else { c };
    check_sums(flags, if is_lt { F32 } else { ty }, &[a.ty, b.ty, c.ty, d.ty])?;
    let in_place = if is_lt { flags.is_set("c_equal_d") } else { !flags.is_set("outofplace") };
    let mut factor = |name: &str, default| {
        Parsed::Ok(Complex64::new(flags.number(name, default)?, flags.number(&format!("{name}i"), 0.0)?))
    };
    let (alpha, beta) = (factor("alpha", 1.0)?, factor("beta", 0.0)?);
    flags.text("algo");
    // 4 and 32 ask for another rounding of f16; the other bits only steer the choice of kernel.
    if flags.number("flags", 0u32)? & 36 != 0 || flags.is_set("math_mode") {
        return Err("the alternative f16 and xf32 arithmetic is not offered".into());
    }
    let (elements, each) = (m as f64 * n as f64 * count as f64, flops_each(a.ty));
    let product = Product {
        sizes: [count, m, n, k],
        a,
        b,
        c: (!in_place || c != d).then_some(c),
        d,
        alpha,
        beta,
        scales: [Scaling::None; 4],
        bias: None,
        activation: None,
        amax: false,
        flops: each * elements * if is_lt { k } else { k.max(1) } as f64,
        is_encoding_open: false,
    };
    if is_lt { with_epilogue(flags, product, elements) } else { Ok(product) }
}

fn with_epilogue(flags: &mut Flags, mut product: Product, elements: f64) -> Parsed<Product> {
    use Scaling::{Scalar, Vector};
    let compute = product.d.ty.compute();
    // The second of each pair says that the spelling is the 2024 dialect's.
    let spellings = [
        ("0", (Scaling::None, false)),
        ("1", (Scalar, false)),
        ("", (Scalar, true)),
        ("s", (Scalar, true)),
        ("2", (Vector, false)),
        ("v", (Vector, true)),
    ];
    for (i, name) in ["scaleA", "scaleB", "scaleC", "scaleD"].into_iter().enumerate() {
        let (scaling, is_old) = flags.choice(name, &spellings[..if i < 2 { 6 } else { 4 }])?;
        product.scales[i] = scaling;
        product.is_encoding_open |= is_old;
    }
    let bias = flags.ty("bias_type", if product.d.ty.is_fp8() { ElementType::F16 } else { product.d.ty })?;
    flags.choice("bias_source", &[("d", ())])?;
    product.bias = flags.is_set("bias_vector").then_some(bias);
    let activations = [
        ("none", (None, 0.0)),
        ("relu", (Some(Activation::Relu), 1.0)),
        ("gelu", (Some(Activation::Gelu), 9.0)),
        ("swish", (Some(Activation::Silu), 0.0)),
    ];
    let (activation, its_flops) = flags.choice("activation_type", &activations)?;
    (product.activation, product.amax) = (activation, flags.is_set("amaxD"));
    product.flops += its_flops * elements;
    let is_fused =
        product.bias.is_some() || activation.is_some() || product.amax || product.scales != [Scaling::None; 4];
    if flags.ty("scale_type", compute)? != compute || product.bias.is_some_and(|bias| bias.compute() != compute) {
        return Err(format!("scales and bias must go with sums in {compute}"));
    }
    if is_fused && compute.is_complex() {
        return Err("a complex product takes alpha and beta only".into());
    }
    Ok(product)
}

fn dot(flags: &mut Flags, conjugates: bool) -> Parsed<Dot> {
    let (n, count, ty) =
        (flags.number("n", 128u64)?, flags.number("batch_count", 1)?, flags.ty("r", ElementType::F32)?);
    let mut vector = |name: char, type_name, op| {
        let pitch: i64 = flags.number(&format!("inc{name}"), 1)?;
        let packed = n.saturating_mul(pitch.unsigned_abs().max(1)).min(i64::MAX as u64) as i64;
        Parsed::Ok(Stored {
            ty: flags.ty(type_name, ty)?,
            op,
            pitch,
            stride: flags.number(&format!("stride_{name}"), packed)?,
        })
    };
    let (x, y) =
        (vector('x', "a_type", if conjugates { Op::Adjoint } else { Op::Plain })?, vector('y', "b_type", Op::Plain)?);
    let result = flags.ty("c_type", x.ty)?;
    if x.ty != y.ty {
        return Err(format!("x is {} but y is {}", x.ty, y.ty));
    }
    check_sums(flags, x.ty.compute(), &[x.ty, result])?;
    Ok(Dot { count, n, x, y: (flags.number("algo", 0)? != 1).then_some(y), result })
}
