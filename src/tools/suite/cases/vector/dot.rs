//! Dot products on both sides of every choice that the routine makes.

use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, identical, same};
use crate::tools::suite::harness::{Case, Level, Trial, pairwise};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values};
use crate::tools::suite::oracle::{Sums, judge_dots};
use crate::{Batch, Buffer, Element, ElementType, Result, VecLayout};

/// An increment, and how far past an aligned position the vectors start.
type Spacing = (i64, u64);

#[derive(Clone, Copy, Debug)]
struct DotCase {
    n: u64,
    count: u64,
    x: Spacing,
    /// Absent for x with itself.
    y: Option<Spacing>,
    values: Values,
    conj: bool,
    /// Given as a list of offsets.
    listed: bool,
}

impl DotCase {
    fn case(self, level: Level, ty: ElementType) -> Case {
        let spacing = |(increment, skew): Spacing| format!("{increment}+{skew}");
        let (x, y) = (spacing(self.x), self.y.map_or("itself".into(), spacing));
        let id = format!(
            "dot/{ty}/{}x{}/{x},{y}/{:?}{}{}",
            self.count,
            self.n,
            self.values,
            if self.conj { "/conj" } else { "" },
            if self.listed { "/listed" } else { "" }
        )
        .to_lowercase();
        Case::new(level, id, async move |trial| with_element!(ty, T => self.run::<T>(trial).await))
    }

    async fn run<T: Element>(self, trial: &mut Trial<'_>) -> Checked {
        trial.needs(T::TYPE)?;
        let (q, Self { n, count, values, .. }) = (trial.q, self);
        let mut sample = |(increment, skew): Spacing| {
            let pitch = (n * increment.unsigned_abs() + 1).next_multiple_of(16) as i64;
            Sample::<T>::new(
                Grid { shuffled: self.listed, ..Grid::guarded([count, n, 1], [pitch, increment, 1], skew) },
                values,
                &mut trial.rng,
            )
        };
        let (x, y) = (sample(self.x), self.y.map(sample));
        let (x_buffer, y_buffer) = (q.upload(&x.data)?, y.as_ref().map(|y| q.upload(&y.data)).transpose()?);
        let y = y.as_ref().unwrap_or(&x);
        let (x_view, y_view) = (&batch(&x_buffer, &x.grid)?, &batch(y_buffer.as_ref().unwrap_or(&x_buffer), &y.grid)?);

        trial.poison_scratch(1 << 16)?;
        let on_host = if self.conj { q.dotc_host(x_view, y_view) } else { q.dot_host(x_view, y_view) }.await?;
        judge_dots(&x, self.conj, y, &on_host, if values == Values::Integers { Sums::Exact } else { Sums::Rounded })?;

        let out = Sample::<T::Compute>::new(Grid::guarded([1, count, 1], [0, 2, 1], 1), Values::Poison, &mut trial.rng)
            .guarded();
        let mut out_buffer = q.upload(&out.data)?;
        let out_view = out_buffer.view_mut(out.grid.vectors())?;
        if self.conj { q.dotc(x_view, y_view, out_view) } else { q.dot(x_view, y_view, out_view) }?;
        let out = out.updated(q.read(&out_buffer).await?)?;
        identical(&on_host, &(0..count).map(|i| out.data[out.grid.at(0, i, 0)]).collect::<Vec<_>>(), "a second run")
    }
}

fn batch<'a, T: Element>(buffer: &'a Buffer<T>, grid: &Grid) -> Result<Batch<'a, T, VecLayout>> {
    let (entry, offsets) = grid.listed();
    if grid.shuffled { buffer.batch(entry.vectors(), &offsets) } else { buffer.view(grid.vectors()).map(Batch::from) }
}

pub(super) fn cases() -> Vec<Case> {
    // Empty; shorter than a vector; a small team; a ragged last vector; a whole workgroup; two passes.
    const LENGTHS: [u64; 6] = [0, 3, 40, 1027, 8192, 150_001];
    const COUNTS: [u64; 3] = [1, 3, 37];
    const SPACINGS: [Spacing; 5] = [(1, 0), (1, 1), (-1, 0), (3, 0), (-2, 1)];
    const VALUES: [Values; 2] = [Values::Integers, Values::Random];
    let types = ElementType::ALL;

    let pairs = pairwise::rows([
        types.len(),
        LENGTHS.len(),
        COUNTS.len(),
        SPACINGS.len(),
        SPACINGS.len() + 1,
        VALUES.len(),
        2,
        2,
    ]);
    let mut cases: Vec<_> = pairs
        .into_iter()
        .map(|(level, [ty, n, count, x, y, values, conj, listed])| {
            let spec = DotCase {
                n: LENGTHS[n],
                count: COUNTS[count],
                x: SPACINGS[x],
                y: SPACINGS.get(y).copied(),
                values: VALUES[values],
                conj: conj == 1,
                listed: listed == 1,
            };
            let DotCase { n, count, x, y, values, conj, listed } = &spec;
            spec.case(level, types[ty]).covering(
                types[ty],
                &[
                    ("length", n),
                    ("count", count),
                    ("x", x),
                    ("y", y),
                    ("values", values),
                    ("conj", conj),
                    ("listed", listed),
                ],
            )
        })
        .collect();
    let aligned =
        DotCase { n: 1, count: 2, x: (1, 0), y: Some((1, 0)), values: Values::Random, conj: false, listed: false };
    for &ty in types {
        let level = if ty == ElementType::F32 { Level::Quick } else { Level::Full };
        // Pairs seldom align both vectors at once, which the wide kernel needs.
        for n in [9, 1029, 150_003] {
            cases.push(DotCase { n, ..aligned }.case(level, ty));
            cases.push(DotCase { n, y: None, values: Values::Integers, conj: true, ..aligned }.case(level, ty));
        }
        cases.push(DotCase { n: 1024, x: (-1, 0), y: Some((-1, 0)), ..aligned }.case(level, ty));
        cases.push(DotCase { n: 100, x: (0, 0), ..aligned }.case(level, ty));
        cases.push(DotCase { n: 5, count: 0, ..aligned }.case(level, ty));
        cases.push(DotCase { n: 1029, count: 5, listed: true, ..aligned }.case(level, ty));
    }
    cases.extend(
        [ElementType::F32, ElementType::F16]
            .map(|ty| DotCase { n: 20_000_003, count: 1, values: Values::Integers, ..aligned }.case(Level::Full, ty)),
    );
    cases.push(Case::quick("dot/negative-increment", async |trial| {
        let (x, y) = (trial.q.upload(&[1.0f32, 2.0, 3.0])?, trial.q.upload(&[4.0, 5.0, 6.0])?);
        same(&trial.q.dot_host(x.view(VecLayout::blas(3, -1))?, &y).await?, &[28.0])
    }));
    cases.push(Case::new(Level::Full, "dot/more-entries-than-a-grid-axis", async |trial| {
        let (x, y) = (trial.q.full(1026, 1.0f32)?, trial.q.full(1026, 1.0)?);
        let layout = VecLayout::dense(1025).batched(65537, 0);
        same(&trial.q.dot_host(x.view(layout)?, y.view(layout.offset(1))?).await?, &[1025.0; 65537])
    }));
    cases
}
