//! What a logged command line asks for. Matrices in a log are column-major.

use std::fmt;

use super::flags::Flags;
use crate::tools::suite::held::Summed;
use crate::tools::suite::oracle::Transform;
use crate::tools::timing::flops_each;
use crate::{Activation, BlockFormat, Complex64, DeviceInfo, ElementType};

/// A call that wavelin can run as it was logged.
#[derive(Debug)]
pub struct Call {
    pub(super) routine: Routine,
    /// What the line leaves open on every device, and how that was settled.
    assumed: Vec<&'static str>,
}

#[derive(Debug)]
pub(super) enum Routine {
    Gemm(Box<LoggedGemm>),
    Dot(LoggedDot),
}

/// One operand as it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stored {
    pub ty: ElementType,
    pub op: Transform,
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
pub(super) struct LoggedGemm {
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
    /// From one entry's bias to the next.
    pub bias_stride: i64,
    pub activation: Option<Activation>,
    pub amax: bool,
    /// Of A and B, where they have a scale for each block.
    pub formats: [Option<BlockFormat>; 2],
    /// Where each group's columns end. A then has an entry for each group, and the batch count is 1.
    pub ends: Option<Vec<i32>>,
    pub bounds: Option<[f64; 2]>,
    /// The pre-activation, which a backward call reads and any other writes.
    pub saved: Option<Stored>,
    pub is_backward: bool,
    /// A bias's gradient, and its type.
    pub sums: Option<(Summed, ElementType)>,
    pub flops: f64,
}

impl LoggedGemm {
    fn types(&self) -> impl Iterator<Item = ElementType> {
        // A block format names its own encoding.
        let inputs = [self.a.ty, self.b.ty].into_iter().zip(self.formats).filter(|input| input.1.is_none());
        inputs.map(|input| input.0).chain([self.c.unwrap_or(self.d).ty, self.d.ty]).chain(self.bias)
    }

    /// A log gives both families of FP8 the names of OCP's, unless it names a FNUZ type too.
    fn is_encoding_open(&self) -> bool {
        !self.types().any(|ty| matches!(ty, ElementType::E4M3Fnuz | ElementType::E5M2Fnuz))
    }

    /// What one of its types stands for on a device.
    pub fn encoded(&self, ty: ElementType, device: &DeviceInfo) -> ElementType {
        let is_fnuz = self.is_encoding_open() && device.native_types.contains(&ElementType::E4M3Fnuz);
        match ty {
            ElementType::E4M3 if is_fnuz => ElementType::E4M3Fnuz,
            ElementType::E5M2 if is_fnuz => ElementType::E5M2Fnuz,
            ty => ty,
        }
    }
}

#[derive(Debug)]
pub(super) struct LoggedDot {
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
        let is_ex = bare != function;
        let (name, is_listed) = match bare.strip_suffix("_strided_batched") {
            Some(name) => (name, false),
            None => bare.strip_suffix("_batched").map_or((bare, false), |name| (name, true)),
        };
        let is_listed = is_listed || (is_lt && flags.choice("batch_mode", &[("0", false), ("1", true)])?);
        let mut assumed = Vec::new();
        if is_listed {
            // A list of pointers has no strides, whatever the line says of them.
            "abcdxy".chars().for_each(|operand| _ = flags.text(&format!("stride_{operand}")));
            assumed.push("the log does not say where the batch's entries lie; they ran side by side");
        }
        let routine = match (name, is_lt) {
            ("gemm", false) | ("matmul", true) => {
                let product = product(&mut flags, is_lt, is_ex)?;
                if is_lt && product.a.ty.is_complex() && [product.a.op, product.b.op].contains(&Transform::Transpose) {
                    assumed.push("hipBLASLt logs a conjugate transpose as T too; it ran as a plain transpose");
                }
                Routine::Gemm(Box::new(product))
            }
            ("dot" | "dotc", false) => {
                let dot = dot(&mut flags, name == "dotc")?;
                if name == "dot" && !is_ex && dot.x.ty.is_complex() {
                    assumed.push("rocBLAS logs dotc as dot too; it ran as dot, with no conjugate");
                }
                Routine::Dot(dot)
            }
            _ => return Err(format!("{function} is not offered")),
        };
        flags.finish().map(|()| Self { routine, assumed })
    }

    /// What has to be assumed to run it on this device.
    pub fn note(&self, device: &DeviceInfo) -> Option<String> {
        let encoding = match &self.routine {
            Routine::Gemm(product) if product.is_encoding_open() => {
                product.types().find(|ty| ty.is_fp8()).map(|ty| product.encoded(ty, device))
            }
            _ => None,
        };
        let encoding = encoding.map(|ty| format!("the log does not say which FP8 encoding it means; it ran as {ty}"));
        let notes: Vec<_> = encoding.as_deref().into_iter().chain(self.assumed.iter().copied()).collect();
        (!notes.is_empty()).then(|| notes.join(". Also, "))
    }

    /// By the formulas of the benchmark that the call was logged for.
    pub fn flops(&self) -> f64 {
        match &self.routine {
            Routine::Gemm(product) => product.flops,
            Routine::Dot(LoggedDot { count, n, x, .. }) => {
                let each = if x.ty.is_complex() && x.op == Transform::Adjoint { 9.0 } else { flops_each(x.ty) };
                each * *n as f64 * *count as f64
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, count) = match &self.routine {
            Routine::Gemm(product) => {
                let ([count, m, n, k], [a, b]) =
                    (product.sizes, [product.a, product.b].map(|x| ['N', 'T', 'C'][x.op as usize]));
                let [of_a, of_b] = [(product.a, product.formats[0]), (product.b, product.formats[1])]
                    .map(|(stored, format)| format.map_or(stored.ty.to_string(), |format| format.to_string()));
                let types = if of_a == of_b { of_a } else { format!("{of_a},{of_b}") };
                let groups = product.ends.as_ref().map_or(String::new(), |ends| format!(" in {} groups", ends.len()));
                (format!("gemm {types} {m}x{n}x{k} {a}{b}{groups}"), count)
            }
            Routine::Dot(LoggedDot { count, n, x, .. }) => {
                (format!("dot{} {} {n}", if x.op == Transform::Adjoint { "c" } else { "" }, x.ty), *count)
            }
        };
        f.pad(&if count == 1 { text } else { format!("{text} x{count}") })
    }
}

/// hipBLASLt names the sums and scales of a complex product by a real type.
fn as_complex(named: ElementType, of: ElementType) -> ElementType {
    use ElementType::{C32, C64, F32, F64};
    if matches!((named, of), (F32, C32 | C64) | (F64, C64)) { of } else { named }
}

fn check_sums(compute: ElementType, types: &[ElementType]) -> Parsed<()> {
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
    let ops = [("N", Transform::Plain), ("T", Transform::Transpose), ("C", Transform::Adjoint)];
    let op = flags.choice(&format!("trans{}", name.to_ascii_uppercase()), &ops[..if name < 'c' { 3 } else { 1 }])?;
    let [rows, cols] =
        (if op == Transform::Plain { [rows, cols] } else { [cols, rows] }).map(|len| len.min(i64::MAX as u64) as i64);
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

fn product(flags: &mut Flags, is_lt: bool, is_ex: bool) -> Parsed<LoggedGemm> {
    use ElementType::{F16, F32};
    let ends = if is_lt { flags.groups()? } else { None }.map(|sizes| ends_of(&sizes)).transpose()?;
    let n =
        ends.as_ref().and_then(|ends| ends.last()).map_or_else(|| flags.number("n", 128), |&last| Ok(last as u64))?;
    let [m, k] = [flags.number("m", 128)?, flags.number("k", 128)?];
    let formats = if is_lt { [block_format(flags, 'a', k)?, block_format(flags, 'b', k)?] } else { [None; 2] };
    let (count, ty, any_stride) =
        (flags.number("batch_count", 1)?, flags.ty("r", if is_lt { F16 } else { F32 })?, flags.is_set("any_stride")?);
    let mut operand = |name, sizes| matrix(flags, name, ty, sizes, any_stride);
    let (a, b, c) = (operand('a', [m, k])?, operand('b', [k, n])?, operand('c', [m, n])?);
    let d = if is_lt || is_ex { operand('d', [m, n])? } else { c };
    let compute =
        if is_lt { as_complex(flags.ty("compute_type", F32)?, a.ty) } else { flags.ty("compute_type", ty)? };
    let [a, b] =
        [(a, formats[0]), (b, formats[1])].map(|(it, format)| Stored { ty: format.map_or(it.ty, |_| F32), ..it });
    check_sums(compute, &[a.ty, b.ty, c.ty, d.ty])?;
    if (formats[0].is_some() && a.op == Transform::Plain) || (formats[1].is_some() && b.op != Transform::Plain) {
        return Err("an input with block scales must lie along k, as with transA T and transB N".into());
    }
    let in_place = if is_lt { flags.is_set("c_equal_d")? } else { !flags.is_set("outofplace")? };
    let mut factor = |name: &str, default| {
        let value = Complex64::new(flags.number(name, default)?, flags.number(&format!("{name}i"), 0.0)?);
        // Every result would be infinite or NaN, and so would agree with the oracle.
        if compute.round(value).is_finite() {
            Ok(value)
        } else {
            Err(format!("{name} is not finite in {compute}, so the result cannot be checked"))
        }
    };
    let (alpha, beta) = (factor("alpha", 1.0)?, factor("beta", 0.0)?);
    flags.text("algo");
    // 1 packs integers, and 2 and 8 steer the choice of kernel. 4, 16 and 32 ask for another rounding.
    let bits = flags.number("flags", 0u32)?;
    if bits & !(1 | 2 | 8) != 0 {
        return Err(format!("flags {bits} asks for other arithmetic or rounding, which is not offered"));
    }
    if flags.is_set("math_mode")? {
        return Err("xf32 arithmetic is not offered".into());
    }
    let (elements, each) = (m as f64 * n as f64 * count as f64, flops_each(a.ty));
    let product = LoggedGemm {
        sizes: [count, m, n, k],
        a,
        b,
        c: (!in_place || c != d).then_some(c),
        d,
        alpha,
        beta,
        scales: [Scaling::None; 4],
        bias: None,
        bias_stride: 0,
        activation: None,
        amax: false,
        formats,
        ends,
        bounds: None,
        saved: None,
        is_backward: false,
        sums: None,
        flops: each * elements * if is_lt { k } else { k.max(1) } as f64,
    };
    if is_lt { with_epilogue(flags, product, elements) } else { Ok(product) }
}

fn ends_of(sizes: &[u64]) -> Parsed<Vec<i32>> {
    let mut end = 0u64;
    let ends = sizes.iter().map(|&len| {
        end = end.saturating_add(len);
        i32::try_from(end).map_err(|_| format!("the groups have more than {} columns", i32::MAX))
    });
    ends.collect()
}

/// hipBLASLt's scale mode 3 has a power of two for each 32 elements. The input's type is taken with it.
fn block_format(flags: &mut Flags, name: char, k: u64) -> Parsed<Option<BlockFormat>> {
    let scale = format!("scale{}", name.to_ascii_uppercase());
    if !flags.takes(&scale, "3") {
        return Ok(None);
    }
    let known = [("f8_r", BlockFormat::MXFP8), ("bf8_r", BlockFormat::MXFP8_E5M2), ("f4_r", BlockFormat::MXFP4)];
    let found = known.into_iter().find(|(ty, _)| flags.takes(&format!("{name}_type"), ty));
    let (_, format) = found.ok_or(format!("{scale} 3 needs an {name}_type of f8_r, bf8_r or f4_r"))?;
    format.scale_shape(1, k).map(|_| Some(format)).map_err(|cause| cause.to_string())
}

fn with_epilogue(flags: &mut Flags, mut product: LoggedGemm, elements: f64) -> Parsed<LoggedGemm> {
    use Scaling::{Scalar, Vector};
    let compute = product.d.ty.compute();
    let spellings = [("0", Scaling::None), ("1", Scalar), ("", Scalar), ("s", Scalar), ("2", Vector), ("v", Vector)];
    for (i, name) in ["scaleA", "scaleB", "scaleC", "scaleD"].into_iter().enumerate() {
        product.scales[i] = flags.choice(name, &spellings[..if i < 2 { 6 } else { 4 }])?;
    }
    // These are logged with no bias too, and then mean nothing.
    let bias = flags.ty("bias_type", if product.d.ty.is_fp8() { ElementType::F16 } else { product.d.ty });
    let sources = [("d", Summed::RowsOfY), ("a", Summed::RowsOfA), ("b", Summed::ColsOfB)];
    product.is_backward = flags.is_set("gradient")?;
    let source = flags.choice("bias_source", &sources[..if product.is_backward { 3 } else { 1 }]);
    let stride = flags.number("bias_stride", 0);
    match (flags.is_set("bias_vector")?, product.is_backward) {
        (true, true) => product.sums = Some((source?, bias?)),
        (true, false) => (product.bias, product.bias_stride) = source.and_then(|_| Ok((Some(bias?), stride?)))?,
        (false, _) => {}
    }
    let ([_, m, n, _], saved_type) = (product.sizes, flags.ty("aux_type", product.d.ty));
    let saved = saved_type.and_then(|ty| matrix(flags, 'e', ty, [m, n], false));
    // These are logged with no such output too.
    ["lde", "stride_e"].into_iter().for_each(|name| _ = flags.text(name));
    product.saved = flags.is_set("use_e")?.then_some(saved).transpose()?;
    if flags.takes("activation_type", "clamp") {
        let [low, high]: [f64; 2] = [flags.number("activation_arg1", 0.0)?, flags.number("activation_arg2", 0.0)?];
        product.bounds = Some([low, high].map(|end| compute.round(end.into()).re));
    }
    let activations = [
        ("none", (None, 0.0)),
        ("relu", (Some(Activation::Relu), 1.0)),
        ("gelu", (Some(Activation::Gelu), 9.0)),
        ("swish", (Some(Activation::Silu), 0.0)),
    ];
    let (activation, its_flops) = flags.choice("activation_type", &activations)?;
    (product.activation, product.amax) = (activation, flags.is_set("amaxD")?);
    product.flops += its_flops * elements;
    if product.is_backward && (product.bounds.is_some() || activation.is_some() != product.saved.is_some()) {
        return Err("a gradient takes both use_e and an activation other than clamp, or neither".into());
    }
    let has_more_outputs = product.amax || product.saved.is_some() || product.sums.is_some();
    if product.ends.is_some() && (has_more_outputs || product.sizes[0] != 1 || product.scales[1] == Vector) {
        return Err("a grouped GEMM is replayed with no batch, no vector of scales for B and no output but D".into());
    }
    let is_fused = product.bias.is_some()
        || activation.is_some()
        || product.bounds.is_some()
        || has_more_outputs
        || product.scales != [Scaling::None; 4];
    check_sums(
        compute,
        &Vec::from_iter(product.saved.map(|saved| saved.ty).into_iter().chain(product.sums.map(|sums| sums.1))),
    )?;
    if as_complex(flags.ty("scale_type", compute)?, compute) != compute
        || product.bias.is_some_and(|bias| bias.compute() != compute)
    {
        return Err(format!("scales and bias must go with sums in {compute}"));
    }
    if is_fused && compute.is_complex() {
        return Err("a complex product takes alpha and beta only".into());
    }
    Ok(product)
}

fn dot(flags: &mut Flags, conjugates: bool) -> Parsed<LoggedDot> {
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
    let (x, y) = (
        vector('x', "a_type", if conjugates { Transform::Adjoint } else { Transform::Plain })?,
        vector('y', "b_type", Transform::Plain)?,
    );
    let result = flags.ty("c_type", x.ty)?;
    if x.ty != y.ty {
        return Err(format!("x is {} but y is {}", x.ty, y.ty));
    }
    check_sums(flags.ty("compute_type", x.ty.compute())?, &[x.ty, result])?;
    Ok(LoggedDot { count, n, x, y: flags.choice("algo", &[("0", Some(y)), ("1", None)])?, result })
}
