//! Rows of a table, chosen by ids that stay on the device.

use super::operands::{check_one_or_each, one_for_each_row, span_limit};
use crate::base::element::{Element, Real, Storable};
use crate::base::error::{Result, error, require};
use crate::base::layout::MatLayout;
use crate::op::blocks::{block_size, blocks, check_count, stretches};
use crate::op::{Gather, Op, Operand};
use crate::operand::argument::Argument;
use crate::operand::batch::Batch;
use crate::operand::view::{MatViewMut, VecView};
use crate::runtime::queue::Queue;
use crate::sparse::Index;

/// Up to here, a negative id of 32 bits is never taken for a row.
const MAX_ROWS: u64 = i32::MAX as u64;

impl Queue {
    /// `out[i][j] = table[ids[i]][j]`, rounded to out's type as [`convert`](Self::convert) rounds.
    ///
    /// An id that is negative or past the table's end gives a row of NaN, and reads nothing. The call cannot
    /// refuse it, since the ids stay on the device. An empty `out` writes nothing.
    ///
    /// For a batch, the table is one matrix or one for each entry. The ids are a vector for each entry, or one
    /// vector that has those one after another.
    ///
    /// # Errors
    /// `InvalidArgument` if the table and `out` differ in their columns or batch counts, there is not one id for
    /// each row of `out`, or an argument is on another device. `Unsupported` if the device lacks the type, the
    /// table's entries are listed and not a stride apart, or it has 2³¹ rows or more.
    ///
    /// ```
    /// use wavelin::{Device, MatLayout, bf16};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let table = q.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(bf16::from_f32))?;
    /// let (ids, mut out) = (q.upload(&[2u32, 0])?, q.zeros::<f32>(4)?);
    /// q.gather_rows(table.view(MatLayout::row_major(3, 2))?, &ids, out.view_mut(MatLayout::row_major(2, 2))?)?;
    /// assert_eq!(q.read(&out).wait()?, [5.0, 6.0, 1.0, 2.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn gather_rows<'a, S: Real, T: Element<Compute = S>, I: Storable + Index, Y: Element<Compute = S>>(
        &self,
        table: impl Into<Batch<'a, T, MatLayout>>,
        ids: impl Into<VecView<'a, I>>,
        out: impl Into<MatViewMut<'a, Y>>,
    ) -> Result<()> {
        gather(self, table.into().argument, ids.into().erase(), out.into().erase()).map_err(|e| e.within("gather_rows"))
    }
}

fn gather(queue: &Queue, table: Argument, ids: Argument, out: Argument) -> Result<()> {
    queue.check_input("table", &table)?;
    queue.check_input("out", &out)?;
    if table.places.is_some() {
        return Err(error!(
            Unsupported,
            "table is a listed batch; its entries must be a stride apart, as a view's are"
        ));
    }
    let (table, out) = (table.operand, out.operand);
    let ([_, rows, cols], [count, _, n], compute) = (table.shape.sizes(), out.shape.sizes(), out.ty.compute());
    require!(
        table.ty.compute() == compute,
        "table is {} but out is {}; both must compute in {compute}",
        table.ty,
        out.ty
    );
    require!(cols == n, "table has {cols} columns but out has {n}; they must match");
    check_one_or_each(("table", &table), ("out", &out))?;
    let ids = one_for_each_row(queue.own("ids", ids)?, ("out", &out))?;
    if rows > MAX_ROWS {
        return Err(error!(Unsupported, "table has {rows} rows, but the limit is {MAX_ROWS}"));
    }
    if out.shape.is_empty() {
        return Ok(());
    }
    let table = table.reshaped(table.shape.spread(count, table.shape.rows, table.shape.cols));
    queue.submit(&ops(&table, &ids, &out, span_limit(queue))?)
}

/// The host cannot know which rows are wanted, so each block of `out` meets every piece of a table that is cut.
fn ops(table: &Operand, ids: &Operand, out: &Operand, limit: u64) -> Result<Vec<Op>> {
    let ([count, m, n], table_rows) = (out.shape.sizes(), table.shape.rows.len);
    let [[batch, row, col], of_ids, of_out] = [table, ids, out].map(Operand::byte_strides);
    let without_table_rows = |[batch, row, col]: [u64; 3]| [batch, row, col, 0];
    let sizes = [count, m, n, table_rows.max(1)];
    let block =
        block_size(sizes, limit, |_| [[batch, 0, col, row], without_table_rows(of_ids), without_table_rows(of_out)]);
    check_count(sizes, block)?;
    let ([block @ .., piece], mut ops) = (block, Vec::new());
    for [entries, rows, cols] in blocks([count, m, n], block) {
        ops.extend(stretches(0..sizes[3], piece).map(|piece| {
            Op::Gather(Gather {
                table: table.part([entries.clone(), piece.start..piece.end.min(table_rows), cols.clone()]),
                first: piece.start,
                table_rows,
                ids: ids.part([entries.clone(), rows.clone(), 0..1]),
                out: out.part([entries.clone(), rows.clone(), cols.clone()]),
            })
        }));
    }
    Ok(ops)
}

#[test]
fn a_table_that_is_cut_gives_the_same_rows() -> Result<()> {
    let device = crate::Device::open_with(crate::Selector::Cpu).wait()?;
    let q = device.queue();
    let (table, ids) = (q.upload(&Vec::from_iter((0..700).map(|i| i as f32)))?, q.upload(&[6i32, -1, 0, 7, 3])?);
    for layout in [MatLayout::row_major(7, 100), MatLayout::col_major(7, 100)] {
        let (out, rows) = (q.zeros::<f32>(500)?, MatLayout::row_major(5, 100));
        let [from, ids, to] = [table.view(layout)?.erase(), VecView::from(&ids).erase(), out.view(rows)?.erase()];
        let results = [256, 1 << 20].map(|limit| {
            let ops = ops(&from.operand, &ids.operand, &to.operand, limit).unwrap();
            q.submit(&ops).unwrap();
            (ops.len(), Vec::from_iter(q.read(&out).wait().unwrap().into_iter().map(f32::to_bits)))
        });
        assert!(results[0].0 > 7 && results[1].0 == 1 && results[0].1 == results[1].1);
    }
    Ok(())
}
