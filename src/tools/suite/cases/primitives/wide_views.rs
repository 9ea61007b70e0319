//! Operands that span more than one launch can reach.

use super::support::{judge_each_row, ordinary, row_of};
use crate::tools::suite::checked::Checked;
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample};
use crate::tools::suite::oracle::primitives::*;
use crate::{ElementType::F32, MatView};

const SIZES: [u64; 3] = [3, 4, 7];

pub(super) fn cases() -> Vec<Case> {
    vec![Case::new(Level::Full, "primitives/wide-views", wide_views).standing_for("primitives: work that is split")]
}

/// A few elements spread over half as much again as a view may span, along each axis of the input and of the output
/// in turn. A device without that limit gets what it can afford.
async fn wide_views(trial: &mut Trial<'_>) -> Checked {
    let (q, info, [count, m, n]) = (trial.q, trial.device.info(), SIZES);
    let bytes = match info.max_view_bytes < info.max_buffer_bytes {
        true => (info.max_view_bytes / 2 * 3).min(info.max_buffer_bytes),
        false => (if trial.on_hardware { 3 << 30 } else { 1 << 20 }).min(info.max_buffer_bytes / 4),
    };
    let (packed, mut big, mut small) = (Grid::packed(count, m, n), q.zeros::<f32>(bytes / 4)?, q.zeros::<f32>(256)?);
    let (x, chosen) = (Sample::<f32>::from_fn(packed, |_, _, _| ordinary(&mut trial.rng)), [3, 0, 4, 2]);
    let (weight, ids) = (q.upload(&x.data[..n as usize])?, q.upload(&chosen.repeat(count as usize))?);
    for (operand, axis) in (0..6).map(|i| (i / 3, i % 3)) {
        let mut grids = [packed; 2];
        grids[operand].strides[axis] = ((big.len() - 256) / (SIZES[axis] - 1)) as i64;
        let (input, output) = if operand == 0 { (&mut big, &mut small) } else { (&mut small, &mut big) };
        q.write(input.view_mut(grids[0].matrices())?, &x.data)?;
        let (input, mut output): (MatView<_>, _) =
            (input.view(grids[0].matrices())?, output.view_mut(grids[1].matrices())?);
        for routine in 0..4 {
            q.write(&mut output, &vec![-96.0; x.data.len()])?;
            match routine {
                0 => q.multiply(input, input, &mut output),
                1 => q.gather_rows(input, &ids, &mut output),
                2 => q.softmax_rows(input, &mut output),
                _ => q.rms_norm_rows(input, 0.5, &weight, &mut output),
            }?;
            let y = Sample { grid: packed, data: q.read(&output).await? };
            judge_each_row(grids[operand], &|at| {
                let (row, got, id) = (row_of(&x, at), row_of(&y, at), chosen[at.1 as usize]);
                match routine {
                    0 => judge_multiply(&row, &row, &got, F32),
                    1 => judge_gathered((id < m).then(|| row_of(&x, (at.0, id))).as_deref(), &got, F32),
                    2 => judge_softmax(&row, &got, F32),
                    _ => judge_rms_norm(&row, 0.5, &row_of(&x, (0, 0)), &got, F32),
                }
            })?;
        }
        let mut found = q.full(count * m, -1i32)?;
        q.argmax_rows(input, &mut found)?;
        let found = q.read(&found).await?;
        let judge = |at: (u64, u64)| judge_argmax(&row_of(&x, at), found[(at.0 * m + at.1) as usize].into());
        judge_each_row(grids[operand], &|at| judge(at).map(|()| 0.0))?;
    }
    Ok(())
}
