//! `wavelin gemm` and `wavelin trsm`: Matrix Market in, Matrix Market out.

use std::fs;
use std::path::Path;

use serde_json::json;
use wavelin::{Complex32, Complex64, measure, with_element};
use wavelin::{
    Device, Diagonal, Element, ElementType, Gemm, HostCsr, HostMatrix, MatLayout, Selector, Triangle, Triangular,
};

use crate::output::{Output, on_device};
use crate::{Outcome, args};

/// A product's arguments with its two files, which are read once since they may be pipes.
struct Job<'a> {
    args: &'a args::Gemm,
    files: [Vec<u8>; 2],
    device: Device,
    out: &'a Output,
}

fn named<T, E: std::fmt::Display>(path: &Path, result: Result<T, E>) -> Outcome<T> {
    result.map_err(|error| format!("{}: {error}", path.display()).into())
}

pub fn gemm(args: &args::Gemm, selector: Option<Selector>, out: &Output) -> Outcome {
    let files = [named(&args.a, fs::read(&args.a))?, named(&args.b, fs::read(&args.b))?];
    // A broken header is reported when the file is parsed.
    let is_complex = files.iter().any(|file| measure::holds_complex(&file[..]).unwrap_or(false));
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
        let a = named(&args.a, HostMatrix::<T>::read_mtx(&self.files[0][..]))?;
        let b = named(&args.b, HostMatrix::<T>::read_mtx(&self.files[1][..]))?;
        let (a_buffer, b_buffer) = (q.upload(a.values())?, q.upload(b.values())?);
        let layout = MatLayout::col_major(a.nrows(), b.ncols());
        let mut d = q.zeros::<O>(layout.required_len()?)?;
        scaled(Gemm::new(a_buffer.view(a.layout())?, b_buffer.view(b.layout())?)).run(q, d.view_mut(layout)?)?;
        save(
            &HostMatrix::from_col_major((a.nrows(), b.ncols()), q.read(&d).wait()?)?,
            &args.output,
            &self.device,
            self.out,
        )
    }
}

pub fn trsm(args: &args::Trsm, device: &Device, out: &Output) -> Outcome {
    if args.ty != ElementType::F32 {
        return Err(format!("a triangular solve is in f32, not {}", args.ty).into());
    }
    let q = device.queue();
    let a = HostCsr::<f32>::open_mtx(&args.a)?.upload(q)?;
    let b = match &args.rhs {
        Some(path) => HostMatrix::open_mtx(path)?,
        None => HostMatrix::from_col_major((a.nrows(), 1), vec![1.0; a.nrows() as usize])?,
    };
    if b.nrows() != a.nrows() {
        return Err(format!("the matrix has {} rows but the right-hand sides have {}", a.nrows(), b.nrows()).into());
    }
    let mut triangular = Triangular::new(&a, if args.upper { Triangle::Upper } else { Triangle::Lower })
        .diagonal(if args.unit_diagonal { Diagonal::Unit } else { Diagonal::NonUnit });
    if args.transpose {
        triangular = triangular.transpose();
    } else if args.adjoint {
        triangular = triangular.adjoint();
    }
    let plan = triangular.analyze(q).wait().map_err(|error| explain(&error, &args.a))?;
    let mut x = q.upload(b.values())?;
    plan.solve_in_place(q, 1.0, x.view_mut(b.layout())?)?;
    save(&HostMatrix::from_col_major((b.nrows(), b.ncols()), q.read(&x).wait()?)?, &args.output, device, out)
}

/// Counts a pivot's row from 1, as the file does.
pub fn explain(error: &wavelin::Error, path: &Path) -> String {
    match error.pivot() {
        Some(pivot) => format!(
            "{}: the diagonal entry of row {} is {}, so the triangle is singular",
            path.display(),
            pivot.row + 1,
            pivot.fault
        ),
        None => format!("{}: {error}", path.display()),
    }
}

fn save<T: Element>(result: &HostMatrix<T>, path: &Path, device: &Device, out: &Output) -> Outcome {
    result.save_mtx(path)?;
    let not_finite = measure::count_not_finite(result.values());
    if not_finite > 0 {
        eprintln!(
            "warning: {not_finite} values of the result are infinite or NaN; an input was, or {} overflowed",
            T::TYPE
        );
    }
    let saturated = measure::count_saturated(result.values());
    if saturated > 0 {
        eprintln!(
            "warning: {saturated} values of the result are the largest {}; larger ones saturate, which --scale-d avoids",
            T::TYPE
        );
    }
    let (rows, cols, info) = (result.nrows(), result.ncols(), device.info());
    let object = json!({"output": path.display().to_string(), "rows": rows, "cols": cols, "type": T::TYPE.name(), "not_finite": not_finite});
    // Standard output may be the result itself.
    out.status(
        &on_device(info, object),
        format_args!("Wrote {} ({rows}x{cols}, {}), computed on {info}", path.display(), T::TYPE),
    )?;
    Ok(())
}
