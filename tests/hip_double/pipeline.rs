//! AMD's large tiles, on products that are deep and wide enough to reach every part of their main loop.

use libtest_mimic::{Failed, Trial};
use wavelin::{Device, Element, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Fp8, Gemm, MatLayout, bf16, f16};

use super::layer::is_exhaustive;
use super::open;
use Way::{AcrossK, AlongK, Backwards, Far, Unaligned};

/// How an input lies, as the matrix of its rows of the result by k.
#[derive(Clone, Copy, Debug)]
enum Way {
    AlongK,
    AcrossK,
    /// Aligned, with its lines in reverse order, which a buffer's offsets cannot reach.
    Backwards,
    /// Aligned, with its lines too far apart for them.
    Far,
    Unaligned,
}

/// The strides between rows and between steps, the first element, and the elements up to the last. An aligned
/// input's last line ends with its last vector.
fn placed<T>(way: Way, rows: u64, k: u64) -> ([i64; 2], u64, u64) {
    let (lanes, far) = (16 / size_of::<T>() as u64, (16 << 20) / size_of::<T>() as u64);
    let [row, line] = [k, rows].map(|len| len.next_multiple_of(lanes));
    match way {
        Way::AlongK => ([row as i64, 1], 0, rows * row),
        Way::AcrossK => ([1, line as i64], 0, k * line),
        Way::Backwards => ([-(row as i64), 1], (rows - 1) * row, rows * row),
        Way::Far => ([far as i64, 1], 0, (rows - 1) * far + row),
        Way::Unaligned => ([1, rows as i64], 1, 1 + k * rows),
    }
}

/// Small integers among NaN, their layout, and the integers alone by row.
fn input<T: Element<Compute = f32>>(way: Way, rows: u64, k: u64, seed: u64) -> (Vec<T>, MatLayout, Vec<Vec<f32>>) {
    let (([row, step], first, len), mut rng) = (placed::<T>(way, rows, k), fastrand::Rng::with_seed(seed));
    let values: Vec<Vec<f32>> = (0..rows).map(|_| (0..k).map(|_| rng.i8(-3..=3).into()).collect()).collect();
    let mut stored = vec![T::from_compute(f32::NAN); len as usize];
    for (i, line) in (0..).zip(&values) {
        for (l, &value) in (0..).zip(line) {
            stored[(first as i64 + i * row + l * step) as usize] = T::from_compute(value);
        }
    }
    (stored, MatLayout::strided(rows, k, row, step).offset(first), values)
}

/// Multiplies by the largest tile, unsplit, and checks every element.
fn multiplies<A, B>(device: &Device, [m, n, k]: [u64; 3], ways: [Way; 2]) -> Result<(), Failed>
where
    A: Element<Compute = f32>,
    B: Element<Compute = f32>,
{
    let (q, layout) = (device.queue(), MatLayout::row_major(m, n));
    let ((a, a_layout, rows), (b, b_layout, cols)) = (input::<A>(ways[0], m, k, 1), input::<B>(ways[1], n, k, 2));
    let (a, b, mut d) = (q.upload(&a)?, q.upload(&b)?, q.full(m * n, f32::NAN)?);
    let gemm = Gemm::new(a.view(a_layout)?, b.view(b_layout)?.t());
    let listed = gemm.algorithms(device, d.view_mut(layout)?)?;
    let largest = listed.iter().find(|it| it.name().ends_with("x256")).ok_or("no large tile is listed")?;
    gemm.algorithm(largest).run(q, d.view_mut(layout)?)?;
    let sums = rows.iter().flat_map(|row| cols.iter().map(move |col| row.iter().zip(col).map(|(x, y)| x * y).sum()));
    // RDNA 3's sums drift a little, and a wrong term is at least 1.
    let wrong = sums.zip(q.read(&d).wait()?).position(|(sum, got): (f32, f32)| got.round() != sum);
    wrong.map_or(Ok(()), |at| Err(format!("{m}x{n}x{k}, {ways:?}: element {at} is wrong").into()))
}

/// The ways through a stretch and the order of tiles, which differ between targets only with the number of stages.
fn every_path(device: &Device) -> Result<(), Failed> {
    // One whole tile, which the pipeline leaves alone; two; and an odd number with a ragged one.
    for k in [64, 128, 203] {
        multiplies::<f16, f16>(device, [259, 20, k], [AlongK, AlongK])?;
    }
    // More tiles than there are dies, and not a multiple of them.
    multiplies::<f16, f16>(device, [9, 2300, 8], [AlongK, AlongK])?;
    multiplies::<f16, f16>(device, [20, 3, 128], [Backwards, AlongK])?;
    multiplies::<f16, f16>(device, [20, 3, 128], [AlongK, Far])
}

/// Each way for each input: 16 bits, the target's own FP8 types `N` and `M`, and one of them with a foreign `F`.
fn every_way<N: Fp8, M: Fp8, F: Fp8>(device: &Device) -> Result<(), Failed> {
    multiplies::<N, M>(device, [251, 252, 400], [AlongK, AcrossK])?;
    if !is_exhaustive() {
        return Ok(());
    }
    const WAYS: [Way; 3] = [AlongK, AcrossK, Unaligned];
    for (i, ways) in (0..).zip(WAYS.map(|a| WAYS.map(|b| [a, b])).concat()) {
        let size = [261, 263, 384 + i % 2 * 21];
        multiplies::<bf16, bf16>(device, size, ways)?;
        multiplies::<M, N>(device, size, ways)?;
        multiplies::<N, F>(device, size, ways)?;
    }
    Ok(())
}

/// A large product takes the large tile, with a ring next in line, and a small one does not.
fn is_chosen_by_size(device: &Device) -> Result<(), Failed> {
    let names = |side: u64| -> Result<Vec<String>, Failed> {
        let (q, layout) = (device.queue(), MatLayout::row_major(side, side));
        let (a, mut d) = (q.zeros::<f16>(side * side)?, q.zeros::<f16>(side * side)?);
        let listed = Gemm::new(a.view(layout)?, a.view(layout)?.t()).algorithms(device, d.view_mut(layout)?)?;
        Ok(listed.iter().map(|it| it.name()).collect())
    };
    let (large, small) = (names(2048)?, names(128)?);
    let next = large.iter().find(|name| !name.contains("x256"));
    assert!(large[0].contains("x256") && next.is_some_and(|name| name.starts_with("matrix-128x128")), "{large:?}");
    assert!(!small[0].contains("x256"), "{small:?}");
    Ok(())
}

pub fn trials(index: usize, target: &str) -> Vec<Trial> {
    let trial = |name: &str, test: fn(&Device) -> Result<(), Failed>| {
        Trial::test(format!("{target}/pipeline/{name}"), move || test(&open(index)?))
    };
    let every_way = match target {
        "gfx942" => every_way::<F8E4M3Fnuz, F8E5M2Fnuz, F8E4M3>,
        _ => every_way::<F8E4M3, F8E5M2, F8E5M2Fnuz>,
    };
    let mut trials = vec![trial("every-way", every_way), trial("is-chosen-by-size", is_chosen_by_size)];
    trials.extend((target.starts_with("gfx9") || is_exhaustive()).then(|| trial("every-path", every_path)));
    trials
}
