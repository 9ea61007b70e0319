//! The small dense problems: each aggregate's vectors, and the coarsest matrix.

use num_complex::Complex64;

use super::rows::{entries, numbers};
use crate::backend::cpu::typed::product;
use crate::backend::cpu::words::words;
use crate::backend::cpu::{Reference, over, value};
use crate::base::element::{Field, with_element};
use crate::op::{Invert, Orthogonalise};

impl Reference for Orthogonalise {
    fn run(&self) {
        with_element!(self.ty, S in Field => if self.settles { settle::<S>(self) } else { project::<S>(self) });
    }
}

fn settle<S: Field>(op: &Orthogonalise) {
    numbers!(op => ; factors);
    let (width, column, negligible) = (op.width as usize, op.column as usize, value(&op.negligible).re);
    for factor in factors.chunks_exact_mut(width * width).take(op.count as usize) {
        let square = factor[column * width + column].widen().re;
        let taken: f64 = (0..column).map(|row| factor[row * width + column].widen().norm_sqr()).sum();
        let scale = if square > negligible * taken { square.sqrt().recip() } else { 0.0 };
        factor[column * width..][column..width].iter_mut().for_each(|part| *part = S::narrow(part.widen() * scale));
    }
}

fn project<S: Field>(op: &Orthogonalise) {
    words!(op => owners);
    numbers!(op => factors; vectors, products);
    let (width, column) = (op.width as usize, op.column as usize);
    let rows = vectors.chunks_exact_mut(width).zip(products.chunks_exact_mut(width));
    for ((vector, products), &owner) in rows.zip(&owners[..op.count as usize]) {
        if let Some(done) = column.checked_sub(1) {
            let parts = &factors[(owner as usize * width + done) * width..][..width];
            let norm = parts[done].widen().re;
            vector[done] = if norm == 0.0 { S::ZERO } else { S::narrow(vector[done].widen() / norm) };
            for later in column..width {
                let along = product::<S>(vector[done].widen(), parts[later].widen());
                vector[later] = S::narrow(vector[later].widen() - along);
            }
        }
        products.fill(S::ZERO);
        for later in column..width {
            products[later] = S::narrow(product::<S>(vector[column].widen().conj(), vector[later].widen()));
        }
    }
}

impl Reference for Invert {
    fn run(&self) {
        with_element!(self.ty, S in Field => invert::<S>(self));
    }
}

fn invert<S: Field>(op: &Invert) {
    words!(op => offsets, columns);
    numbers!(op => values; inverse);
    let n = op.n as usize;
    let mut rows = vec![vec![Complex64::ZERO; 2 * n]; n];
    for (i, row) in rows.iter_mut().enumerate() {
        (row[i], row[n + i]) = (value(&op.shift), Complex64::ONE);
        entries(offsets, i).for_each(|entry| row[columns[entry] as usize] += values[entry].widen());
    }
    for k in 0..n {
        let best = (k..n).rev().max_by(|&i, &j| rows[i][k].l1_norm().total_cmp(&rows[j][k].l1_norm()));
        rows.swap(k, best.expect("the range holds k"));
        let ratios = Vec::from_iter(rows[k].iter().map(|&top| over(top, rows[k][k], S::TYPE.is_complex())));
        for row in &mut rows {
            let multiplier = row[k];
            row.iter_mut().zip(&ratios).skip(k).for_each(|(own, &ratio)| *own -= product::<S>(multiplier, ratio));
        }
        rows[k] = ratios;
    }
    inverse.iter_mut().zip(rows.iter().flat_map(|row| &row[n..])).for_each(|(out, &value)| *out = S::narrow(value));
}
