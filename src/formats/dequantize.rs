//! From any way of storing a matrix to a dense one.

use crate::base::element::Element;
use crate::base::error::{Result, require};
use crate::base::layout::MatLayout;
use crate::op::blocks::{block_size, blocks};
use crate::op::{Dequantize, Epilogue, Op};
use crate::operand::argument::Argument;
use crate::operand::batch::Batch;
use crate::operand::view::MatViewMut;
use crate::runtime::queue::Queue;
use crate::vector::{check_sizes, elementwise};

impl Queue {
    /// `y = round(x)`, where `x` is the view of a [`Blocked`](crate::Blocked) or of a [`DynBuffer`](crate::DynBuffer). Each
    /// element is decoded to `f32`, and then rounded to nearest even.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ, `x` lists its entries, or an argument is on another device.
    ///
    /// ```
    /// use wavelin::{BlockFormat, Blocked, Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let x = Blocked::from_parts(BlockFormat::INT8, &[2, 2], q.upload(&[1i8, -2, 3, 127])?, q.upload(&[0.5f32, 2.0])?)?;
    /// let mut y = q.zeros::<f32>(4)?;
    /// q.dequantize(x.view(), y.view_mut(MatLayout::row_major(2, 2))?)?;
    /// assert_eq!(q.read(&y).wait()?, [0.5, -1.0, 6.0, 254.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn dequantize<Y: Element<Compute = f32>>(&self, x: Batch<f32, MatLayout>, y: MatViewMut<Y>) -> Result<()> {
        ops(self, &x.argument, &y.erase()).and_then(|ops| self.submit(&ops)).map_err(|e| e.within("dequantize"))
    }
}

fn ops(queue: &Queue, x: &Argument, y: &Argument) -> Result<Vec<Op>> {
    queue.check_owner("x", x.device)?;
    queue.check_input("y", y)?;
    require!(x.is_strided(), "x lists its entries or has two batch axes, but must be a strided batch");
    check_sizes(x, y)?;
    let Some(coding) = &x.coding else {
        let mut ops = Vec::new();
        elementwise(queue.backend(), Some(&x.operand), &Epilogue::plain(y.operand.clone()), &mut ops);
        return Ok(ops);
    };
    let y = if coding.is_transposed { y.operand.clone().transposed() } else { y.operand.clone() };
    let (coded, sizes) = (&coding.coded, y.shape.sizes());
    let [entry, row, _] = coded.codes.byte_strides();
    let block = block_size(sizes, queue.info().max_view_bytes, |_| [y.byte_strides(), [entry, row, 0]]);
    let op = |part: [_; 3]| {
        let (epilogue, [entries, rows, cols]) = (Epilogue::plain(y.part(part.clone())), part);
        Op::Dequantize(Box::new(Dequantize {
            a: coded.map(|it| it.entries(entries.clone())).block(rows, cols),
            epilogue,
        }))
    };
    Ok(blocks(sizes, block).map(op).collect())
}
