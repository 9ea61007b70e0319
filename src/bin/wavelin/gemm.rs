//! `wavelin gemm`.

use serde_json::json;
use wavelin::__private::with_element;
use wavelin::{Complex32, Complex64, Device, Element, ElementType, Gemm, HostMatrix, MatLayout, Selector};

use crate::files::{Input, save};
use crate::output::Output;
use crate::{Outcome, args};

struct Job<'a> {
    args: &'a args::Gemm,
    files: [Input<'a>; 2],
    device: Device,
    out: &'a Output,
}

pub fn run(args: &args::Gemm, selector: Option<Selector>, out: &Output) -> Outcome {
    let files = [Input::open(&args.a)?, Input::open(&args.b)?];
    let is_complex = files.iter().any(|file| file.is_complex);
    let ty = args.ty.unwrap_or(if is_complex { ElementType::C32 } else { ElementType::F32 });
    let out_type = args.out_type.unwrap_or(ty);
    if out_type.compute() != ty.compute() {
        return Err(
            format!("{ty} is summed in {}, so the product cannot be {out_type}; see --type", ty.compute()).into()
        );
    }
    let scales = [args.scale_a, args.scale_b, args.scale_d];
    if ty.is_complex() && scales.iter().any(Option::is_some) {
        return Err(format!("scales apply to real types only, not to {ty}").into());
    }
    let [a, b, d] = scales.map(|scale| scale.unwrap_or(1.0));
    let job = Job { args, files, device: crate::open_for(selector, ty)?, out };
    match ty {
        ElementType::C32 => job.multiply::<Complex32, Complex32>(&|gemm| gemm),
        ElementType::C64 => job.multiply::<Complex64, Complex64>(&|gemm| gemm),
        ElementType::F64 => job.multiply::<f64, f64>(&|gemm| gemm.scale_a(a).scale_b(b).scale_d(d)),
        _ => {
            let scaled: Scaling<f32> = &|gemm| gemm.scale_a(a as f32).scale_b(b as f32).scale_d(d as f32);
            with_element!(ty, T in f32 => with_element!(out_type, O in f32 => job.multiply::<T, O>(scaled)))
        }
    }
}

type Scaling<'a, S> = &'a dyn Fn(Gemm<S>) -> Gemm<S>;

impl Job<'_> {
    fn multiply<T: Element, O: Element<Compute = T::Compute>>(&self, scaled: Scaling<T::Compute>) -> Outcome {
        let (q, args) = (self.device.queue(), self.args);
        let a = self.files[0].parse(HostMatrix::<T>::read_mtx)?;
        let b = self.files[1].parse(HostMatrix::<T>::read_mtx)?;
        let (a_buffer, b_buffer) = (q.upload(a.values())?, q.upload(b.values())?);
        let layout = MatLayout::col_major(a.nrows(), b.ncols());
        let mut d = q.zeros::<O>(layout.required_len()?)?;
        scaled(Gemm::new(a_buffer.view(a.layout())?, b_buffer.view(b.layout())?)).run(q, d.view_mut(layout)?)?;
        save(
            &HostMatrix::from_col_major((a.nrows(), b.ncols()), q.read(&d).wait()?)?,
            &args.output,
            json!({}),
            &self.device,
            self.out,
        )
    }
}
