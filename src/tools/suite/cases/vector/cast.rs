//! Conversion between single and double precision, which every device can do.

use crate::ErrorKind::InvalidArgument;
use crate::op::Power;
use crate::tools::suite::checked::{Checked, ensure, identical, refused};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values};
use crate::{Complex32, Complex64, Field};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("cast/bits", bits),
        Case::quick("cast/layouts/f64", layouts::<f64, f32>),
        Case::quick("cast/layouts/f32", layouts::<f32, f64>),
        Case::quick("cast/layouts/c64", layouts::<Complex64, Complex32>),
        Case::quick("cast/layouts/c32", layouts::<Complex32, Complex64>),
    ]
}

fn agree(got: impl IntoIterator<Item = f64>, wanted: impl IntoIterator<Item = (f64, f64)>, exponent: i32) -> Checked {
    for (got, (given, wanted)) in got.into_iter().zip(wanted) {
        let is_same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
        ensure!(is_same, "{given:e} times 2^{exponent} gave {got:e}, not {wanted:e}");
    }
    Ok(())
}

/// Ties and their neighbours at each end of both ranges, with the powers of two that mixed precision takes out.
async fn bits(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let edges = [
        0,
        1,
        2,
        3,
        0x7f_ffff,
        0x80_0000,
        0x3f80_0000,
        0x3f80_0001,
        0x7f7f_fffe,
        0x7f7f_ffff,
        0x7f80_0000,
        0x7f80_0001,
    ];
    let drawn = Vec::from_iter((0..24).map(|i| rng.u32(..) >> i));
    let singles = Vec::from_iter(edges.into_iter().chain(drawn).map(f32::from_bits).flat_map(|x| [x, -x]));
    let tie = |x: f32| f64::from(x) + (f64::from(x) - f64::from(x.next_down())) / 2.0;
    let near = singles.iter().flat_map(|&x| [x.into(), tie(x), tie(x).next_up(), tie(x).next_down()]);
    let doubles = Vec::from_iter(near.chain((0..64).map(|i| f64::from_bits(rng.u64(..) >> i))));
    let (from_singles, from_doubles) = (q.upload(&singles)?, q.upload(&doubles)?);
    let (mut narrow, mut wide) = (q.zeros::<f32>(doubles.len() as u64)?, q.zeros::<f64>(singles.len() as u64)?);
    for (exponent, unit) in [(0, None), (1000, None), (1030, None), (24, Some(-1022)), (-9, Some(1000))] {
        let units = q.upload(&[f64::NAN, libm::ldexp(1.5, unit.unwrap_or(0))])?;
        let power = |exponent| Power { exponent, unit: unit.map(|_| units.whole().rows(1..2)) };
        if exponent == 0 {
            q.cast(&from_doubles, &mut narrow)?;
            q.cast(&from_singles, &mut wide)?;
        } else {
            q.submit(&q.move_ops(&from_doubles.whole(), &narrow.whole(), &power(exponent)))?;
            q.submit(&q.move_ops(&from_singles.whole(), &wide.whole(), &power(-exponent)))?;
        }
        let shift = exponent - unit.unwrap_or(0);
        let wanted = doubles.iter().map(|&x| (x, f64::from(libm::ldexp(x, shift) as f32)));
        agree(q.read(&narrow).await?.into_iter().map(f64::from), wanted, shift)?;
        agree(q.read(&wide).await?, singles.iter().map(|&x| (x.into(), libm::ldexp(x.into(), -shift))), -shift)?;
    }
    refused(q.cast(&from_singles, &mut narrow), InvalidArgument, "they must match").map(drop)
}

async fn layouts<X: Field, Y: Field<Double = X::Double>>(trial: &mut Trial<'_>) -> Checked {
    let (q, packed) = (trial.q, Grid::packed(2, 3, 5));
    for (i, storage) in Storage::ALL.into_iter().enumerate() {
        let x = Sample::<X>::new(Grid::stored(Storage::ALL[(i + 1) % 5], 2, 3, 5), Values::Random, &mut trial.rng);
        let y = Sample::<Y>::new(Grid::stored(storage, 2, 3, 5), Values::Poison, &mut trial.rng).guarded();
        let mut to = q.upload(&y.data)?;
        q.cast(q.upload(&x.data)?.view(x.grid.matrices())?.conj(), to.view_mut(y.grid.matrices())?)?;
        let got = y.updated(q.read(&to).await?)?;
        let wanted = Sample::<Y>::from_fn(packed, |e, i, j| x.get(e, i, j).conj());
        identical(&Sample::from_fn(packed, |e, i, j| got.get(e, i, j)).data, &wanted.data, "the cast")?;
    }
    Ok(())
}
