//! `wavelin gemm`.

use serde_json::json;
use wavelin::__private::files::{Beside, MatrixFile};
use wavelin::__private::{inspect, with_element};
use wavelin::{BlockFormat, Complex32, Complex64, Device, Element, ElementType, Gemm, HostMatrix};
use wavelin::{MatLayout, MatView, MatViewMut, Queue, Real, Selector};

use crate::files::{Answer, Destination, advice};
use crate::output::Output;
use crate::{Outcome, args, precision};

struct Job<'a> {
    files: [MatrixFile<'a>; 2],
    destination: Destination<'a>,
    out_type: ElementType,
    scales: [f64; 3],
    device: Device,
    out: &'a Output,
}

pub fn run(args: &args::Gemm, selector: Option<Selector>, out: &Output) -> Outcome {
    let destination = Destination::new(&args.output, &[&args.a, &args.b])?;
    let files = [MatrixFile::open(&args.a)?, MatrixFile::open(&args.b)?];
    let own = precision::common(files.iter().map(MatrixFile::ty));
    let of_formats = args.a_format.or(args.b_format).map(|_| ElementType::F32);
    let called_for =
        args.out_type.map(ElementType::compute).or(of_formats).filter(|ty| ty.is_complex() || !own.is_complex());
    let ty = args.ty.or(called_for).unwrap_or(own);
    let out_type = args.out_type.unwrap_or(ty.compute());
    if out_type.compute() != ty.compute() {
        return Err(
            format!("{ty} is summed in {}, so the product cannot be {out_type}; see --type", ty.compute()).into()
        );
    }
    let (scales, formats) = (scales(args, ty.compute())?, formats(args, &files, ty)?);
    let job = Job { files, destination, out_type, scales, device: precision::open(selector, ty)?, out };
    match (ty, formats) {
        (ElementType::C32, _) => job.multiply::<Complex32, Complex32>(&|q, a, b, d| Gemm::new(a, b).run(q, d)),
        (ElementType::C64, _) => job.multiply::<Complex64, Complex64>(&|q, a, b, d| Gemm::new(a, b).run(q, d)),
        (ElementType::F64, _) => job.multiply::<f64, f64>(&|q, a, b, d| scaled(Gemm::new(a, b), scales).run(q, d)),
        (_, [None, None]) => {
            with_element!(ty, T in f32 => job.multiply::<T, T>(&|q, a, b, d| scaled(Gemm::new(a, b), scales).run(q, d)))
        }
        (_, [Some(of_a), None]) => with_element!(ty, T in f32 => job.multiply::<f32, T>(&|q, a, b, d| {
            scaled(Gemm::new(q.quantize_blocks(a, of_a)?.view(), b), scales).run(q, d)
        })),
        (_, [None, Some(of_b)]) => with_element!(ty, T in f32 => job.multiply::<T, f32>(&|q, a, b, d| {
            scaled(Gemm::new(a, q.quantize_blocks(b.t(), of_b)?.view().t()), scales).run(q, d)
        })),
        (_, [Some(of_a), Some(of_b)]) => job.multiply::<f32, f32>(&|q, a, b, d| {
            let (a, b) = (q.quantize_blocks(a, of_a)?, q.quantize_blocks(b.t(), of_b)?);
            scaled(Gemm::new(a.view(), b.view().t()), scales).run(q, d)
        }),
    }
}

/// Of A and B, which must suit the files and the type of any other input.
fn formats(args: &args::Gemm, [a, b]: &[MatrixFile; 2], ty: ElementType) -> Outcome<[Option<BlockFormat>; 2]> {
    // In block FP8, only weights share a scale between rows.
    let of_a = args.a_format.map(|it| if it == BlockFormat::E4M3_BLOCKS { BlockFormat::E4M3_GROUPS } else { it });
    for (name, given, k) in [("a", args.a_format, a.shape().1), ("b", args.b_format, b.shape().0)] {
        let Some(format) = given else { continue };
        if ty.compute() != ElementType::F32 {
            return Err(format!("--{name}-format {format} is summed in f32, so the product cannot be in {ty}").into());
        }
        format
            .scale_shape(1, k)
            .map_err(|cause| format!("--{name}-format: blocks lie along k, which is {k}: {cause}"))?;
    }
    Ok([of_a, args.b_format])
}

fn scales(args: &args::Gemm, compute: ElementType) -> Outcome<[f64; 3]> {
    let scales = [args.scale_a, args.scale_b, args.scale_d];
    for (scale, operand) in scales.into_iter().zip(["a", "b", "d"]).filter_map(|(scale, it)| Some((scale?, it))) {
        if compute.is_complex() {
            return Err(format!("scales apply to real types only, not to {compute}").into());
        }
        if compute == ElementType::F32 && scale != 0.0 && !(scale as f32).is_normal() {
            let size = if scale.abs() < 1.0 { "small" } else { "large" };
            return Err(format!("--scale-{operand} {scale:e} is too {size} for f32{}", advice(compute)).into());
        }
    }
    Ok(scales.map(|scale| scale.unwrap_or(1.0)))
}

fn scaled<S: Real>(gemm: Gemm<S>, [a, b, d]: [f64; 3]) -> Gemm<S> {
    gemm.scale_a(S::narrow(a)).scale_b(S::narrow(b)).scale_d(S::narrow(d))
}

/// Enqueues the product of A and B into D.
type Product<'a, A, B, S> = &'a dyn Fn(&Queue, MatView<A>, MatView<B>, MatViewMut<S>) -> wavelin::Result<()>;

impl Job<'_> {
    fn multiply<T: Element, U: Element>(self, product: Product<T, U, T::Compute>) -> Outcome {
        let (q, [a, b]) = (self.device.queue(), self.files);
        let ((m, k), (inner, n), is_vector) = (a.shape(), b.shape(), b.is_vector());
        if k != inner {
            return Err(format!("gemm: a is {m}x{k} but b is {inner}x{n}; inner sizes must match").into());
        }
        // Nearly every matrix has some value below the range of a type of 8 or 16 bits.
        let beside = |ty: ElementType, line| if ty == ty.compute() { Beside::Nothing } else { line };
        let (a, b) = (a.dense::<T>(beside(T::TYPE, Beside::Row))?, b.dense::<U>(beside(U::TYPE, Beside::Column))?);
        let (a_buffer, b_buffer) = (q.upload(a.values())?, q.upload(b.values())?);
        let layout = MatLayout::col_major(m, n);
        // A narrow result is rounded on the host, which can tell what its range cut off.
        let mut d = q.zeros::<T::Compute>(layout.required_len()?)?;
        product(q, a_buffer.view(a.layout())?, b_buffer.view(b.layout())?, d.view_mut(layout)?)?;
        let values = HostMatrix::from_col_major((m, n), q.read(&d).wait()?)?;
        if let Some(col) = inspect::underflowed_column(&a, &b, self.scales, &values) {
            let ty = T::TYPE.compute();
            return Err(format!("column {} of the result is too small for {ty}{}", col + 1, advice(ty)).into());
        }
        let from_finite = inspect::count_not_finite(a.values()) + inspect::count_not_finite(b.values()) == 0;
        let answer = Answer { values, ty: self.out_type, from_finite, is_vector };
        self.destination.save(answer, json!({}), &self.device, self.out)
    }
}
