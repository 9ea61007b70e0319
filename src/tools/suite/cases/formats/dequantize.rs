//! Every code and every kind of scale, decoded on the device.

use crate::ElementType::{self, *};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::held::Held;
use crate::tools::suite::inputs::quantized::{Blocks, Quantized};
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::{BlockFormat, Complex64};

/// Each element must be the decoded one, rounded to f32 and then to `output`. Only a tensor scale adds a rounding.
async fn check(trial: &Trial<'_>, x: &Quantized, output: ElementType, storage: Storage, transposed: bool) -> Checked {
    let (q, [count, rows, cols], wanted) = (trial.q, x.sizes, x.decoded::<Complex64>());
    let before = Wide::from_fn(Grid::stored(storage, count, rows, cols), |_, _, _| 3.0).guarded();
    let (blocked, mut held) = (x.upload(q)?, Held::new(q, output, &before, false)?);
    with_element!(output, Y in f32 => {
        let y = held.buffer_mut::<Y>().view_mut(before.grid.matrices())?;
        if transposed { q.dequantize(blocked.view().t(), y.t()) } else { q.dequantize(blocked.view(), y) }
    })?;
    let after = before.updated(held.read(q).await?)?;
    let slack = if x.tensor_scales.is_some() { f64::from(f32::EPSILON) } else { 0.0 };
    for at in 0..count * rows * cols {
        let (entry, row, col) = (at / (rows * cols), at / cols % rows, at % cols);
        let (got, exact) = (after.get(entry, row, col).re, wanted.get(entry, row, col).re);
        let ends = [1.0 - slack, 1.0 + slack].map(|off| output.round(F32.round(Complex64::from(exact * off))).re);
        let is_right = (ends[0].min(ends[1])..=ends[0].max(ends[1])).contains(&got) || (exact.is_nan() && got.is_nan());
        ensure!(is_right, "entry {entry}, element ({row}, {col}) is {got:e}, expected {exact:e} as {output}");
    }
    Ok(())
}

pub(super) fn cases() -> Vec<Case> {
    let of_format = |(i, (name, format)): (usize, (&str, BlockFormat))| {
        let case = Case::new(Level::Full, format!("formats/dequantize/{name}"), async move |trial| {
            let ragged = if format.scale_shape(1, 291).is_ok() { 291 } else { 288 };
            let mut every = Quantized::new(format, [2, 130, ragged], F32, true, Values::Random, &mut trial.rng);
            every.codes =
                (0..=u8::MAX >> (8 - Blocks::of(format).codes.bits())).cycle().take(every.codes.len()).collect();
            check(trial, &every, F32, Storage::RowOdd, false).await?;
            let plain = Quantized::new(format, [3, 5, 160], [F16, Bf16][i % 2], false, Values::Random, &mut trial.rng);
            check(trial, &plain, Bf16, Storage::ALL[i % Storage::ALL.len()], i % 2 == 0).await?;
            for sizes in [[0, 2, 32], [2, 0, 32], [2, 2, 0]] {
                let empty = Quantized::new(format, sizes, F32, true, Values::Random, &mut trial.rng);
                check(trial, &empty, F32, Storage::RowOdd, false).await?;
            }
            Ok(())
        });
        case.standing_for(format!("dequantize: {:?}", Blocks::of(format).codes))
    };
    let exponents = Case::quick("formats/dequantize/every-exponent", async |trial| {
        let x = Quantized {
            scales: (-127..=127).map(|exponent| 2f64.powi(exponent)).chain([f64::NAN]).collect(),
            codes: (0..=15).cycle().take(256 * 32).collect(),
            ..Quantized::new(BlockFormat::MXFP4, [1, 256, 32], F32, true, Values::Random, &mut trial.rng)
        };
        check(trial, &x, F32, Storage::RowOdd, false).await
    });
    BlockFormat::NAMED.into_iter().enumerate().map(of_format).chain([exponents]).collect()
}
