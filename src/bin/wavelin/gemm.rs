//! `wavelin gemm`.

use serde_json::json;
use wavelin::__private::files::{Beside, MatrixFile};
use wavelin::__private::{inspect, with_element};
use wavelin::{Complex32, Complex64, Device, Element, ElementType, Gemm, HostMatrix, MatLayout, Selector};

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
    let called_for = args.out_type.map(ElementType::compute).filter(|ty| ty.is_complex() || !own.is_complex());
    let ty = args.ty.or(called_for).unwrap_or(own);
    let out_type = args.out_type.unwrap_or(ty.compute());
    if out_type.compute() != ty.compute() {
        return Err(
            format!("{ty} is summed in {}, so the product cannot be {out_type}; see --type", ty.compute()).into()
        );
    }
    let scales = scales(args, ty.compute())?;
    let (job, [a, b, d]) =
        (Job { files, destination, out_type, scales, device: precision::open(selector, ty)?, out }, scales);
    match ty {
        ElementType::C32 => job.multiply::<Complex32>(&|gemm| gemm),
        ElementType::C64 => job.multiply::<Complex64>(&|gemm| gemm),
        ElementType::F64 => job.multiply::<f64>(&|gemm| gemm.scale_a(a).scale_b(b).scale_d(d)),
        _ => {
            let scaled: Scaling<f32> = &|gemm| gemm.scale_a(a as f32).scale_b(b as f32).scale_d(d as f32);
            with_element!(ty, T in f32 => job.multiply::<T>(scaled))
        }
    }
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

type Scaling<'a, S> = &'a dyn Fn(Gemm<S>) -> Gemm<S>;

impl Job<'_> {
    fn multiply<T: Element>(self, scaled: Scaling<T::Compute>) -> Outcome {
        let (q, [a, b]) = (self.device.queue(), self.files);
        let ((m, k), (inner, n), is_vector) = (a.shape(), b.shape(), b.is_vector());
        if k != inner {
            return Err(format!("gemm: a is {m}x{k} but b is {inner}x{n}; inner sizes must match").into());
        }
        // Nearly every matrix has some value below the range of a type of 8 or 16 bits.
        let beside = |line| if T::TYPE == T::TYPE.compute() { Beside::Nothing } else { line };
        let (a, b) = (a.dense::<T>(beside(Beside::Row))?, b.dense::<T>(beside(Beside::Column))?);
        let (a_buffer, b_buffer) = (q.upload(a.values())?, q.upload(b.values())?);
        let layout = MatLayout::col_major(m, n);
        // A narrow result is rounded on the host, which can tell what its range cut off.
        let mut d = q.zeros::<T::Compute>(layout.required_len()?)?;
        scaled(Gemm::new(a_buffer.view(a.layout())?, b_buffer.view(b.layout())?)).run(q, d.view_mut(layout)?)?;
        let values = HostMatrix::from_col_major((m, n), q.read(&d).wait()?)?;
        if let Some(col) = inspect::underflowed_column(&a, &b, self.scales, &values) {
            let ty = T::TYPE.compute();
            return Err(format!("column {} of the result is too small for {ty}{}", col + 1, advice(ty)).into());
        }
        let from_finite = [&a, &b].iter().all(|input| inspect::count_not_finite(input.values()) == 0);
        let answer = Answer { values, ty: self.out_type, from_finite, is_vector };
        self.destination.save(answer, json!({}), &self.device, self.out)
    }
}
