//! Work beyond a binding, a grid or a 32-bit index.

use crate::tools::suite::checked::{Checked, Fault, ensure, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values};
use crate::{Buffer, Element, ErrorKind, F8E4M3, Gemm, MatLayout, VecLayout, bf16};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new(Level::Full, "large/views-wider-than-a-binding", wide_views)
            .standing_for("views wider than a binding"),
        Case::new(Level::Full, "large/bf16/a-beyond-2^31-elements", tall_a::<bf16>),
        Case::new(Level::Full, "large/e4m3/a-beyond-2^31-elements", tall_a::<F8E4M3>),
        Case::new(Level::Full, "large/e4m3/d-beyond-2^31-elements", async |trial| {
            trial.needs_hardware()?;
            outer_product(trial, 46341).await
        }),
        Case::new(Level::Full, "large/f32/8192-cubed", async |trial| {
            trial.needs_hardware()?;
            cube(trial, 8192).await
        }),
        // The last two again at a size that any device runs, so that a fault in their own checks shows everywhere.
        Case::new(Level::Full, "large/e4m3/outer-product-of-261", async |trial| outer_product(trial, 261).await)
            .standing_for("the check of a large outer product"),
        Case::new(Level::Full, "large/f32/136-cubed", async |trial| cube(trial, 136).await)
            .standing_for("the check of a large cube"),
    ]
}

/// A few elements spread over half as much again as a view may span, along each axis of each operand
/// in turn. A device without that limit gets what it can afford.
async fn wide_views(trial: &mut Trial<'_>) -> Checked {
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
        let mut check = async || -> Checked {
            let (entry, offsets) = grids[0].listed();
            let listed = a_buffer.batch(entry.matrices(), &offsets)?;
            for gemm in [Gemm::new(a_view, b_view), Gemm::new(&listed, b_view)] {
                q.convert(1.0, q.upload(&c.data)?.view(c.grid.matrices())?, d.view_mut(layout)?)?;
                gemm.beta(1.0).run(q, d.view_mut(layout)?)?;
                same(&q.read(d.view(layout)?).await?, &wanted.data)?;
            }
            let firsts: Vec<_> = (0..3).map(|e| wanted.data[e * 20] - c.data[e * 20]).collect();
            same(&q.dot_host(a_view.row(0)?, b_view.col(0)?).await?, &firsts)
        };
        check().await.map_err(|fault| fault.within(format_args!("operand {operand} spread along axis {axis}")))?;
    }
    Ok(())
}

/// A buffer of zeros. A device that has no room for it, and says so, skips the case.
fn huge<T: Element>(trial: &Trial, len: u64) -> Checked<Buffer<T>> {
    let limit = trial.device.info().max_buffer_bytes;
    trial.q.zeros(len).map_err(|error| {
        let is_beyond_limit = len * T::TYPE.size() > limit && error.to_string().contains(&limit.to_string());
        if is_beyond_limit || error.kind() == ErrorKind::OutOfMemory {
            Fault::Unsupported(format!("this device has no room for this size: {error}"))
        } else {
            error.into()
        }
    })
}

/// The rows differ, or an index that wrapped would not show.
async fn tall_a<T: Element<Compute = f32>>(trial: &mut Trial<'_>) -> Checked {
    let (q, [m, k]) = (trial.q, [175_000, 12_288]);
    trial.needs_hardware()?;
    let mut a = huge::<T>(trial, m * k)?;
    let column: Vec<_> = (0..m).map(|i| T::narrow((i % 251) as f64)).collect();
    q.write(a.view_mut(VecLayout::strided(m, k as i64).offset(k - 1))?, &column)?;
    let (ones, result) = (q.full(k, T::narrow(1.0))?, MatLayout::row_major(m, 1));
    let gemm = Gemm::new(a.view(MatLayout::row_major(m, k))?, ones.view(MatLayout::row_major(k, 1))?);
    for algorithm in gemm.algorithms(trial.device, q.zeros::<T>(m)?.view_mut(result)?)? {
        let mut d = q.zeros::<T>(m)?;
        gemm.clone().algorithm(&algorithm).run(q, d.view_mut(result)?)?;
        same(&q.read(&d).await?, &column).map_err(|fault| fault.within(algorithm))?;
    }
    Ok(())
}

/// Draws from `values`, so that no tile of a matrix made from these is like another.
fn drawn(trial: &mut Trial, len: u64, values: &[f32]) -> Vec<f32> {
    (0..len).map(|_| values[trial.rng.usize(..values.len())]).collect()
}

/// The product of one of each is exact in E4M3, and so in f32 is the sum of the squares of 46341 such products.
const OF_ROWS: [f32; 4] = [-2.0, -1.0, 1.0, 2.0];
const OF_COLUMNS: [f32; 7] = [1.0, -2.0, 3.0, -4.0, 5.0, -6.0, 7.0];

/// `D = u vᵀ`, judged on the device. A row whose dots with `v` and with itself are those of `uᵢ v` is `uᵢ v`.
async fn outer_product(trial: &mut Trial<'_>, side: u64) -> Checked {
    let (q, mut d) = (trial.q, huge::<F8E4M3>(trial, side * side)?);
    let (u, v, column) = (drawn(trial, side, &OF_ROWS), drawn(trial, side, &OF_COLUMNS), MatLayout::col_major(side, 1));
    Gemm::new(q.upload(&u)?.view(column)?, q.upload(&v)?.view(column)?.t())
        .run(q, d.view_mut(MatLayout::row_major(side, side))?)?;

    let narrow = q.upload(&v.iter().map(|&v| F8E4M3::from_f32(v)).collect::<Vec<_>>())?;
    let (rows, square) = (d.view(VecLayout::dense(side).packed(side))?, v.iter().map(|v| v * v).sum::<f32>());
    let with_v = q.dot_host(rows, narrow.view(VecLayout::dense(side).batched(side, 0))?).await?;
    let with_itself = q.dot_host(rows, rows).await?;
    let wrong = (0..u.len()).find(|&i| (with_v[i], with_itself[i]) != (u[i] * square, u[i] * u[i] * square));
    ensure!(wrong.is_none(), "row {} is wrong", wrong.unwrap_or(0));
    Ok(())
}

/// `(u pᵀ) (r vᵀ) = (p · r) u vᵀ`. Every term of `p · r` is positive, so that one left out shows.
async fn cube(trial: &mut Trial<'_>, side: u64) -> Checked {
    let (q, mut d, layout) = (trial.q, huge::<f32>(trial, side * side)?, MatLayout::row_major(side, side));
    let [u, p, r, v] =
        [&OF_ROWS[..], &[1.0, 2.0, 3.0], &[1.0, 2.0, 3.0], &OF_COLUMNS].map(|values| drawn(trial, side, values));
    let outer = |factor: f32, x: &[f32], y: &[f32]| -> Vec<f32> {
        x.iter().flat_map(|x| y.iter().map(move |y| factor * x * y)).collect()
    };
    let (a, b) = (q.upload(&outer(1.0, &u, &p))?, q.upload(&outer(1.0, &r, &v))?);
    Gemm::new(a.view(layout)?, b.view(layout)?).run(q, d.view_mut(layout)?)?;
    same(&q.read(&d).await?, &outer(p.iter().zip(&r).map(|(p, r)| p * r).sum(), &u, &v))
}
