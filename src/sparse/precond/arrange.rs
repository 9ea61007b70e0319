//! The pattern that an incomplete factorisation works on, where that is not the matrix's own.

use std::sync::Arc;

use crate::base::element::Field;
use crate::base::error::{Result, error};
use crate::op::{NONE, Op, Rows, Rule, Splice};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::pattern::{Pattern, Triangle, check_size};
use crate::sparse::matrix::rearrange::Rearranged;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::triangle::{Segments, Table};
use crate::sparse::words::{Words, bits_below};

/// The order in which an incomplete factorisation takes the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowOrder {
    /// The matrix's own.
    #[default]
    Given,
    /// By colours, where rows that share an entry have different ones. All the rows of a colour are solved side by
    /// side, so the factors have few levels, but a solver usually needs more steps.
    Multicolour,
}

/// The factors' pattern.
pub(super) struct Arranged {
    pub structure: Arc<Structure>,
    /// The matrix's entry that each of its own comes from, unless those are the same.
    pub sources: Option<Words>,
    /// The matrix's row that each of its own is, unless those are the same.
    pub order: Option<Words>,
}

/// Each row's entries left of the diagonal, followed by those in one triangle of the transpose. With the upper one
/// and the diagonal, that is the Hermitian matrix which the lower triangle stands for. With the lower one, it is every
/// earlier row that shares an entry with this one.
async fn spliced(queue: &Queue, rows: &Rows, triangle: Triangle) -> Result<Rearranged> {
    let (n, turned) = (rows.count, rows.transposed(queue, rows.count)?);
    let lengths = Rows::blank_offsets(queue, n, 2 * rows.entries)?;
    let splice = Splice {
        own: Table::new(queue, rows, Triangle::Lower)?.words.memory,
        own_columns: rows.columns.clone(),
        turned: Table::new(queue, &turned.rows, triangle)?.words.memory,
        turned_columns: turned.rows.columns,
        turned_sources: turned.sources.memory,
        offsets: lengths.memory.clone(),
        columns: Words::zeros(queue, 0)?.memory,
        sources: Words::zeros(queue, 0)?.memory,
        n,
        count: n,
        fills: false,
        with_diagonal: triangle == Triangle::Upper,
    };
    queue.submit(&[Op::Splice(splice.clone())])?;
    lengths.scan(queue)?;
    let entries = lengths.read_one(queue, n).await?.into();
    check_size((n, n), entries)?;
    let (columns, sources) = (Words::zeros(queue, entries)?.memory, Words::zeros(queue, entries)?);
    let splice =
        Splice { columns: columns.clone(), sources: sources.memory.clone(), count: entries, fills: true, ..splice };
    queue.submit(&[Op::Splice(splice)])?;
    Ok(Rearranged { rows: Rows { count: n, entries, offsets: lengths.memory, columns }, sources })
}

/// The rows by colour. Each takes the first colour that no earlier neighbour has, which gives a five-point grid two.
async fn by_colour(queue: &Queue, rows: &Rows) -> Result<Words> {
    let neighbours = spliced(queue, rows, Triangle::Lower).await?.rows;
    let colours = Segments::new(queue, &neighbours, Triangle::Lower).await?.sweep(queue, Rule::Colours).await?;
    colours.by_row.sorted(queue, None, bits_below(colours.bound)).map(|[_, order]| order)
}

impl Arranged {
    pub async fn new<S: Field>(queue: &Queue, matrix: &Csr<S>, is_hermitian: bool, order: RowOrder) -> Result<Self> {
        let given = &matrix.structure;
        let mut arranged = Self { structure: Arc::clone(given), sources: None, order: None };
        if is_hermitian {
            arranged.change(queue, spliced(queue, &given.rows, Triangle::Upper).await?).await?;
            // Neither a pattern that is its own mirror image nor a lower triangle has an entry above the diagonal alone.
            let is_lower = arranged.structure.rows.entries + given.rows.count == 2 * given.rows.entries;
            if !is_lower && !Arc::ptr_eq(&arranged.structure, given) {
                check_lower_holds_all(queue, matrix, given.fetch(queue).await?).await?;
            }
        }
        if order == RowOrder::Multicolour {
            let order = by_colour(queue, &arranged.structure.rows).await?;
            arranged.change(queue, arranged.structure.rows.reordered(queue, &order)?).await?;
            arranged.order = Some(order);
        }
        Ok(arranged)
    }

    async fn change(&mut self, queue: &Queue, Rearranged { rows, sources }: Rearranged) -> Result<()> {
        self.sources.iter().try_for_each(|earlier| sources.look_up(queue, earlier))?;
        let (n, findings) = (rows.count, Words::nones(queue, 2)?);
        let structure = Structure::checked(queue, rows, n, findings).await?;
        self.structure = structure.ok_or_else(|| error!(DeviceLost, "the device sorted a pattern wrongly"))?;
        self.sources = Some(sources);
        Ok(())
    }
}

/// Refuses a matrix with an entry that stands only above the diagonal, where IC(0) would pass it over.
fn check_lower_holds_all<S: Field>(queue: &Queue, matrix: &Csr<S>, pattern: Arc<Pattern>) -> Pending<'static, ()> {
    let is_alone =
        |pattern: &Pattern, (row, col): (u32, u32)| col > row && pattern.find(col as usize, row as usize) == NONE;
    if !pattern.entries().any(|place| is_alone(&pattern, place)) {
        return Pending::ready(Ok(()));
    }
    queue.read(&matrix.values).and_then(move |values| {
        let size = |entry: usize| values.get(entry).map_or(0.0, |value| value.widen().norm());
        // Assembly may leave a stored zero, or rounding noise, on one side only.
        let matters = |entry, row: u32| size(entry) > S::TYPE.epsilon() * size(pattern.find(row as usize, row as usize) as usize);
        let first = pattern.entries().enumerate().find(|&(entry, place)| is_alone(&pattern, place) && matters(entry, place.0));
        first.map_or(Ok(()), |(_, (row, col))| {
            Err(error!(
                InvalidArgument,
                "row {row} has an entry in column {col} (counted from 0), but row {col} has none in column {row}; only the \
                 lower triangle is read, so store that or both, not the upper one alone"
            ))
        })
    })
}
