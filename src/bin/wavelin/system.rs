//! The files of a sparse system, as `trsm` and `solve` take them.

use std::path::Path;

use serde_json::Value;
use wavelin::__private::files::{Beside, MatrixFile};
use wavelin::__private::inspect;
use wavelin::{Device, ElementType, ErrorKind, Field, HostCsr, HostMatrix, MatLayout, PivotFault, Queue};

use crate::files::{Answer, Destination};
use crate::output::Output;
use crate::{Outcome, args, precision};

pub struct Files<'a> {
    matrix: MatrixFile<'a>,
    rhs: Option<MatrixFile<'a>>,
    destination: Destination<'a>,
}

pub struct System<'a, S> {
    pub matrix: HostCsr<S>,
    pub rhs: HostMatrix<S>,
    is_vector: bool,
    destination: Destination<'a>,
}

impl<'a> Files<'a> {
    /// Reads the headers, and checks that they make a system.
    pub fn read(args: &'a args::System) -> Outcome<Self> {
        let destination = Destination::new(&args.output, &args.inputs())?;
        let (matrix, rhs) = (MatrixFile::open(&args.a)?, args.rhs.as_deref().map(MatrixFile::open).transpose()?);
        let (n, ncols) = matrix.shape();
        if n != ncols {
            return Err(format!("{}: the matrix is {n}x{ncols} but must be square", args.a.display()).into());
        }
        if let Some((rows, _)) = rhs.as_ref().map(MatrixFile::shape).filter(|&(rows, _)| rows != n) {
            return Err(format!("the matrix has {n} rows but the right-hand sides have {rows}").into());
        }
        Ok(Self { matrix, rhs, destination })
    }

    /// The type asked for, or else one that holds the files' own types and `least`.
    pub fn ty(&self, asked: Option<ElementType>, least: ElementType) -> Outcome<ElementType> {
        let own = self.rhs.iter().chain([&self.matrix]).map(MatrixFile::ty);
        sparse_type(asked.unwrap_or_else(|| precision::common(own.chain([least]))))
    }

    pub fn parse<S: Field>(self) -> Outcome<System<'a, S>> {
        let matrix = self.matrix.sparse::<S>(Beside::Nothing)?;
        let (n, is_vector) = (matrix.nrows(), self.rhs.as_ref().is_none_or(MatrixFile::is_vector));
        let rhs = match self.rhs {
            Some(file) => file.dense(Beside::Nothing)?,
            None => HostMatrix::from_col_major((n, 1), vec![S::ONE; n as usize])?,
        };
        Ok(System { matrix, rhs, is_vector, destination: self.destination })
    }
}

impl<S: Field> System<'_, S> {
    /// Writes a solution, which came from the entries of the matrix that `is_used` picks by row and column.
    pub fn save(
        &self,
        values: HostMatrix<S>,
        is_used: impl Fn(u64, u64) -> bool,
        object: Value,
        device: &Device,
        out: &Output,
    ) -> Outcome {
        let mut used = self.matrix.triplets().filter(|&(row, col, _)| is_used(row, col));
        let from_finite = inspect::count_not_finite(self.rhs.values()) == 0
            && used.all(|(.., value)| inspect::count_not_finite(&[value]) == 0);
        self.destination.save(
            Answer { values, ty: S::TYPE, from_finite, is_vector: self.is_vector },
            object,
            device,
            out,
        )
    }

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
    let what = match (error.kind(), error.pivot().map(|pivot| pivot.fault)) {
        (_, Some(PivotFault::NotFinite)) => "pivot or another entry",
        (ErrorKind::Breakdown, _) => "pivot",
        _ => "diagonal entry",
    };
    error
        .pivot()
        .map_or_else(|| error.to_string(), |pivot| format!("the {what} of row {} is {}", pivot.row + 1, pivot.fault))
}

/// An error's own words, with its pivot's row counted from 1.
pub fn counted_from_one(error: &wavelin::Error) -> String {
    let renumbered =
        |row| error.to_string().replace(&format!("row {row} (counted from 0)"), &format!("row {}", row + 1));
    error.pivot().map_or_else(|| error.to_string(), |pivot| renumbered(pivot.row))
}

/// Why a triangle of the file at `path` was refused.
pub fn explain(error: &wavelin::Error, path: &Path) -> String {
    let consequence = if error.pivot().is_some() { ", so the triangle is singular" } else { "" };
    format!("{}: {}{consequence}", path.display(), describe(error))
}
