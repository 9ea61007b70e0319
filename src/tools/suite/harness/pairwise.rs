//! Few combinations of options that still hold every pair.

use std::collections::BTreeSet;

use super::case::Level;

/// Rows of choices, where option `i` has `sizes[i]` values and any two values of two options meet in
/// some row. A row is quick if it is the first to use some value.
pub(crate) fn rows<const N: usize>(sizes: [usize; N]) -> Vec<(Level, [usize; N])> {
    let pairs = |row: [usize; N]| (0..N).flat_map(move |i| (0..i).map(move |j| [i, row[i], j, row[j]]));
    let mut open = BTreeSet::new();
    for i in 0..N {
        for j in 0..i {
            open.extend((0..sizes[i] * sizes[j]).map(|both| [i, both / sizes[j], j, both % sizes[j]]));
        }
    }
    // Not the run's seed: a case keeps its name from run to run.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut used = BTreeSet::new();
    let mut chosen = Vec::new();
    while let Some(&[i, x, j, y]) = open.iter().nth(rng.usize(..open.len().max(1))) {
        let candidates = (0..200).map(|_| {
            let mut row = sizes.map(|size| rng.usize(..size));
            (row[i], row[j]) = (x, y);
            row
        });
        let unused = |row: &[usize; N]| (0..N).filter(|&i| !used.contains(&(i, row[i]))).count();
        let gain = |row: &[usize; N]| (unused(row), pairs(*row).filter(|pair| open.contains(pair)).count());
        let Some(row) = candidates.max_by_key(gain) else { break };
        chosen.push((if unused(&row) > 0 { Level::Quick } else { Level::Full }, row));
        used.extend(row.into_iter().enumerate());
        pairs(row).for_each(|pair| _ = open.remove(&pair));
    }
    chosen
}

#[test]
fn every_pair_meets_in_far_fewer_rows_than_the_product() {
    let sizes = [4, 7, 3, 5];
    let rows = rows(sizes);
    for (i, j) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
        let met: BTreeSet<_> = rows.iter().map(|(_, row)| (row[i], row[j])).collect();
        assert_eq!(met.len(), sizes[i] * sizes[j]);
    }
    assert!(rows.len() < 50, "{} rows", rows.len());
}
