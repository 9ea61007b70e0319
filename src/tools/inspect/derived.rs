//! Matrices that the command line makes from the one it is given.

use crate::base::error::{Result, zeroed_vec};
use crate::{Field, HostCsr, HostMatrix, IndexBase};

fn negatives<S: Field>(len: u64, values: impl Iterator<Item = S>) -> Result<Vec<S>> {
    let mut negatives = zeroed_vec(len)?;
    negatives.iter_mut().zip(values).for_each(|(slot, value)| *slot = S::narrow(-value.widen()));
    Ok(negatives)
}

/// Makes `A X = B` into `-A X = -B`.
///
/// # Errors
/// `OutOfMemory`.
pub fn negate<S: Field>(a: &mut HostCsr<S>, b: &mut HostMatrix<S>) -> Result<()> {
    let of_a = negatives(a.nnz(), a.triplets().map(|entry| entry.2))?;
    let of_b = negatives(b.values().len() as u64, b.values().iter().copied())?;
    *b = HostMatrix::from_col_major((b.nrows(), b.ncols()), of_b)?;
    let nothing = HostCsr::from_parts::<u32, u32>((0, 0), &[0], &[], &[], IndexBase::Zero)?;
    *a = std::mem::replace(a, nothing).in_own_order(of_a);
    Ok(())
}

/// A matrix with a positive diagonal to precondition MINRES by. With the rows of positive diagonal first, the Hermitian
/// `[K Bᴴ; B -C]` gives `[K 0; 0 D]`, where D is the diagonal of `C + B diag(K)⁻¹ Bᴴ`.
///
/// # Errors
/// `OutOfMemory`.
pub fn definite_blocks<S: Field>(matrix: &HostCsr<S>) -> Result<HostCsr<S>> {
    let (n, mut given) = (matrix.nrows(), zeroed_vec::<f64>(matrix.nrows())?);
    matrix
        .triplets()
        .filter(|(row, col, _)| row == col)
        .for_each(|(row, _, value)| given[row as usize] = value.widen().re);
    // A row that K does not reach has only its own entries to go by.
    let mut sizes = zeroed_vec::<[f64; 2]>(n)?;
    for (row, col, value) in matrix.triplets().filter(|&(row, ..)| given[row as usize] <= 0.0) {
        let ([sum, largest], size, pivot) = (&mut sizes[row as usize], value.widen().norm(), given[col as usize]);
        *sum += if pivot > 0.0 { size * (size / pivot) } else { size * f64::from(row == col) };
        *largest = largest.max(size);
    }
    let (mut offsets, mut len) = (zeroed_vec::<u64>(n + 1)?, 0);
    let (mut columns, mut values) = (zeroed_vec::<u32>(matrix.nnz() + n)?, zeroed_vec::<S>(matrix.nnz() + n)?);
    let mut of_k = matrix.triplets().filter(|&(i, j, _)| given[i as usize] > 0.0 && given[j as usize] > 0.0).peekable();
    for row in 0..n {
        let size = sizes[row as usize].into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
        let of_d = (given[row as usize] <= 0.0).then(|| (row, row, S::narrow(size)));
        for (_, col, value) in std::iter::from_fn(|| of_k.next_if(|entry| entry.0 == row)).chain(of_d) {
            (columns[len], values[len], len) = (col as u32, value, len + 1);
        }
        offsets[row as usize + 1] = len as u64;
    }
    HostCsr::from_parts((n, n), &offsets, &columns[..len], &values[..len], IndexBase::Zero)
}
