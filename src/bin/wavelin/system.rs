//! The files of a sparse system, as `trsm` and `solve` take them.

use std::path::Path;

use wavelin::{ElementType, ErrorKind, Field, HostCsr, HostMatrix, MatLayout, Queue};

use crate::files::Input;
use crate::{Outcome, args};

pub struct Files<'a> {
    matrix: Input<'a>,
    rhs: Option<Input<'a>>,
}

pub struct System<S> {
    pub matrix: HostCsr<S>,
    pub rhs: HostMatrix<S>,
}

impl<'a> Files<'a> {
    pub fn read(args: &'a args::System) -> Outcome<Self> {
        Ok(Self { matrix: Input::open(&args.a)?, rhs: args.rhs.as_deref().map(Input::open).transpose()? })
    }

    /// The type asked for, or else whichever of the two defaults suits the files.
    pub fn ty(&self, asked: Option<ElementType>, [real, complex]: [ElementType; 2]) -> Outcome<ElementType> {
        let is_complex = self.rhs.iter().chain([&self.matrix]).any(|file| file.is_complex);
        sparse_type(asked.unwrap_or(if is_complex { complex } else { real }))
    }

    pub fn parse<S: Field>(self) -> Outcome<System<S>> {
        let matrix = self.matrix.parse(HostCsr::<S>::read_mtx)?;
        let (n, ncols) = (matrix.nrows(), matrix.ncols());
        if n != ncols {
            return Err(format!("{}: the matrix is {n}x{ncols} but must be square", self.matrix.path.display()).into());
        }
        let rhs = match &self.rhs {
            Some(file) => file.parse(HostMatrix::read_mtx)?,
            None => HostMatrix::from_col_major((n, 1), vec![S::ONE; n as usize])?,
        };
        if rhs.nrows() != n {
            return Err(format!("the matrix has {n} rows but the right-hand sides have {}", rhs.nrows()).into());
        }
        Ok(System { matrix, rhs })
    }
}

impl<S: Field> System<S> {
    pub fn layout(&self) -> MatLayout {
        self.rhs.layout()
    }

    pub fn solution(&self, q: &Queue, x: &wavelin::Buffer<S>) -> Outcome<HostMatrix<S>> {
        Ok(HostMatrix::from_col_major((self.rhs.nrows(), self.rhs.ncols()), q.read(x).wait()?)?)
    }
}

pub fn sparse_type(ty: ElementType) -> Outcome<ElementType> {
    if ty == ty.compute() { Ok(ty) } else { Err(format!("a sparse solve is in f32, f64, c32 or c64, not {ty}").into()) }
}

/// Counts a pivot's row from 1, as the file does.
pub fn describe(error: &wavelin::Error) -> String {
    let what = if error.kind() == ErrorKind::Breakdown { "pivot" } else { "diagonal entry" };
    error
        .pivot()
        .map_or_else(|| error.to_string(), |pivot| format!("the {what} of row {} is {}", pivot.row + 1, pivot.fault))
}

/// Why a triangle of the file at `path` was refused.
pub fn explain(error: &wavelin::Error, path: &Path) -> String {
    let consequence = if error.pivot().is_some() { ", so the triangle is singular" } else { "" };
    format!("{}: {}{consequence}", path.display(), describe(error))
}
