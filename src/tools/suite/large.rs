//! Work beyond a binding, a grid or a 32-bit index.

use super::sample::{Grid, Sample, Values};
use super::{Case, Checked, Level, Trial, ensure, same};
use crate::{Buffer, Element, ErrorKind, F8E4M3, Gemm, MatLayout, VecLayout, bf16};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new(Level::Full, "large/views-wider-than-a-binding", wide_views),
        Case::new(Level::Full, "large/bf16/a-beyond-2^31-elements", tall_a::<bf16>),
        Case::new(Level::Full, "large/e4m3/a-beyond-2^31-elements", tall_a::<F8E4M3>),
        Case::new(Level::Full, "large/e4m3/d-beyond-2^31-elements", wide_d),
        Case::new(Level::Full, "large/f32/8192-cubed", cube),
    ]
}

/// A few elements spread over half as much again as a view may span, along each axis of each operand
/// in turn. A device without that limit gets what it can afford.
fn wide_views(trial: &mut Trial) -> Checked {
    let (q, info, sizes) = (trial.q, trial.device.info(), [[3, 5, 7], [3, 7, 4], [3, 5, 4]]);
    let bytes = match info.max_view_bytes < info.max_buffer_bytes {
        true => (info.max_view_bytes / 2 * 3).min(info.max_buffer_bytes),
        false => (if trial.on_hardware { 5 << 30 } else { 1 << 20 }).min(info.max_buffer_bytes / 4),
    };
    let mut big = q.zeros::<f32>(bytes / 4)?;
    let [a, b, c] = sizes.map(|[count, rows, cols]| {
        Sample::<f32>::new(Grid::packed(count, rows, cols), Values::Integers, &mut trial.rng)
    });
    let wanted = Sample::<f32>::from_fn(c.grid, |e, i, j| {
        (0..7).map(|l| a.get(e, i, l).re * b.get(e, l, j).re).sum::<f64>() + c.get(e, i, j).re
    });
    for (operand, axis) in (0..9).map(|i| (i / 3, i % 3)) {
        let mut grids = [a.grid, b.grid, c.grid];
        grids[operand].strides[axis] = ((big.len() - 256) / (sizes[operand][axis] - 1)) as i64;
        let mut small = [q.zeros::<f32>(256)?, q.zeros(256)?, q.zeros(256)?];
        let mut buffers = small.each_mut();
        buffers[operand] = &mut big;
        for ((buffer, grid), values) in buffers.iter_mut().zip(grids).zip([&a, &b, &c]) {
            q.write(buffer.view_mut(grid.matrices())?, &values.data)?;
        }
        let [a_buffer, b_buffer, d]: [&mut Buffer<f32>; 3] = buffers;
        let (a_view, b_view, layout) =
            (a_buffer.view(grids[0].matrices())?, b_buffer.view(grids[1].matrices())?, grids[2].matrices());
        let mut check = || -> Checked {
            let (entry, offsets) = grids[0].listed();
            let listed = a_buffer.batch(entry.matrices(), &offsets)?;
            for gemm in [Gemm::new(a_view, b_view), Gemm::new(&listed, b_view)] {
                q.convert(1.0, q.upload(&c.data)?.view(c.grid.matrices())?, d.view_mut(layout)?)?;
                gemm.beta(1.0).run(q, d.view_mut(layout)?)?;
                same(&q.read(d.view(layout)?).wait()?, &wanted.data)?;
            }
            let firsts: Vec<_> = (0..3).map(|e| wanted.data[e * 20] - c.data[e * 20]).collect();
            same(&q.dot_host(a_view.row(0)?, b_view.col(0)?).wait()?, &firsts)
        };
        check().map_err(|fault| fault.within(format_args!("operand {operand} spread along axis {axis}")))?;
    }
    Ok(())
}

/// A buffer of zeros, unless it is refused with the limit that it passes.
fn huge<T: Element>(trial: &Trial, len: u64) -> Checked<Option<Buffer<T>>> {
    trial.needs_hardware()?;
    let limit = trial.device.info().max_buffer_bytes;
    match trial.q.zeros(len) {
        Ok(buffer) => Ok(Some(buffer)),
        Err(error) if len * T::TYPE.size() > limit && error.to_string().contains(&limit.to_string()) => Ok(None),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(super::Fault::Unsupported(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// The rows differ, or an index that wrapped would not show.
fn tall_a<T: Element<Compute = f32>>(trial: &mut Trial) -> Checked {
    let (q, [m, k]) = (trial.q, [175_000, 12_288]);
    let Some(mut a) = huge::<T>(trial, m * k)? else { return Ok(()) };
    let column: Vec<_> = (0..m).map(|i| T::narrow((i % 251) as f64)).collect();
    q.write(a.view_mut(VecLayout::strided(m, k as i64).offset(k - 1))?, &column)?;
    let (ones, result) = (q.full(k, T::narrow(1.0))?, MatLayout::row_major(m, 1));
    let gemm = Gemm::new(a.view(MatLayout::row_major(m, k))?, ones.view(MatLayout::row_major(k, 1))?);
    for algorithm in gemm.algorithms(trial.device, q.zeros::<T>(m)?.view_mut(result)?)? {
        let mut d = q.zeros::<T>(m)?;
        gemm.clone().algorithm(&algorithm).run(q, d.view_mut(result)?)?;
        same(&q.read(&d).wait()?, &column).map_err(|fault| fault.within(algorithm))?;
    }
    Ok(())
}

/// Whether every element of a square matrix is `value`: no other has that sum and that sum of squares.
fn is_constant<T: Element<Compute = f32>>(trial: &Trial, d: &Buffer<T>, side: u64, value: f32) -> Checked {
    let (q, rows) = (trial.q, d.view(VecLayout::dense(side).packed(side))?);
    let ones = q.full(side, T::narrow(1.0))?;
    let sums = q.dot_host(rows, ones.view(VecLayout::dense(side).batched(side, 0))?).wait()?;
    let squares = q.dot_host(rows, rows).wait()?;
    let wrong = sums
        .iter()
        .zip(&squares)
        .position(|(&sum, &square)| (sum, square) != (value * side as f32, value * value * side as f32));
    ensure!(wrong.is_none(), "row {} is not all {value}", wrong.unwrap_or(0));
    Ok(())
}

fn wide_d(trial: &mut Trial) -> Checked {
    const SIDE: u64 = 46341;
    let Some(mut d) = huge::<F8E4M3>(trial, SIDE * SIDE)? else { return Ok(()) };
    let ones = trial.q.full(SIDE, 1.0f32)?;
    let column = ones.view(MatLayout::col_major(SIDE, 1))?;
    Gemm::new(column, column.t()).run(trial.q, d.view_mut(MatLayout::row_major(SIDE, SIDE))?)?;
    is_constant(trial, &d, SIDE, 1.0)
}

fn cube(trial: &mut Trial) -> Checked {
    const SIDE: u64 = 8192;
    let Some(mut d) = huge::<f32>(trial, SIDE * SIDE)? else { return Ok(()) };
    let (ones, layout) = (trial.q.full(SIDE * SIDE, 1.0f32)?, MatLayout::row_major(SIDE, SIDE));
    Gemm::new(ones.view(layout)?, ones.view(layout)?).run(trial.q, d.view_mut(layout)?)?;
    is_constant(trial, &d, SIDE, SIDE as f32)
}
