//! `wavelin gemm` and `wavelin trsm`: Matrix Market in, Matrix Market out.

use std::path::Path;

use serde_json::json;
use wavelin::{Device, Diagonal, Element, ElementType, Gemm, HostCsr, HostMatrix, MatLayout, Triangle, Triangular};

use crate::output::{Output, on_device};
use crate::{Outcome, args, with_type};

pub fn gemm(args: &args::Gemm, device: &Device, out: &Output) -> Outcome {
    with_type!(args.ty, T => with_type!(args.out_type.unwrap_or(args.ty), O => multiply::<T, O>(args, device, out)))
}

fn multiply<T, O>(args: &args::Gemm, device: &Device, out: &Output) -> Outcome
where
    T: Element<Compute = f32>,
    O: Element<Compute = f32>,
{
    let q = device.queue();
    let (a, b) = (HostMatrix::<T>::open_mtx(&args.a)?, HostMatrix::<T>::open_mtx(&args.b)?);
    let (a_buffer, b_buffer) = (q.upload(a.values())?, q.upload(b.values())?);
    let layout = MatLayout::col_major(a.nrows(), b.ncols());
    let mut d = q.zeros::<O>(layout.required_len()?)?;
    Gemm::new(a_buffer.view(a.layout())?, b_buffer.view(b.layout())?).run(q, d.view_mut(layout)?)?;
    save(&HostMatrix::from_col_major((a.nrows(), b.ncols()), q.read(&d).wait()?)?, &args.output, device, out)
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
    let not_finite = wavelin::measure::count_not_finite(result.values());
    if not_finite > 0 {
        eprintln!(
            "warning: {not_finite} values of the result are infinite or NaN; an input was, or {} overflowed",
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
