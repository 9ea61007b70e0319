//! The parts of a product's formula that its own kernels do not take. The product then leaves Z, the argument of the
//! activation, in the workspace, and later launches make the outputs from that.

use std::borrow::Cow;

use super::groups::Divided;
use super::request::{ONE, Request};
use crate::base::activation::{Activation, SwiGlu};
use crate::base::element::ElementType;
use crate::base::error::{Result, error, require};
use crate::base::shape::{Axis, Shape};
use crate::op::blocks::{block_size, blocks};
use crate::op::{Activate, Epilogue, Factor, Memory, Op, Operand, Step};
use crate::operand::argument::Argument;
use crate::operand::scalar::Term;
use crate::runtime::algorithm::Algorithm;
use crate::runtime::listing;
use crate::runtime::queue::Queue;
use crate::vector::elementwise;

#[derive(Clone, Debug, Default)]
pub(super) struct Later {
    pub swiglu: Option<SwiGlu>,
    /// The activation whose slope multiplies Z, and where it is taken.
    pub gradient: Option<(Activation, Argument)>,
    pub bounds: Option<[f64; 2]>,
    /// Where Z is saved, and its scale.
    pub saved: Option<(Argument, Term)>,
    /// Where the sums go of Y's rows, of Y's columns, of A's rows and of B's columns.
    pub sums: [Option<Argument>; 4],
}

const SUMS: [&str; 4] = ["bias_gradient_per_row", "bias_gradient_per_col", "row_sums_of_a", "col_sums_of_b"];

/// A call as products, and the ops that come between the first and the rest.
struct Stages<'a> {
    /// Each with its result. The first is the caller's, and the rest add up rows or columns.
    products: Vec<(Cow<'a, Request>, Argument)>,
    between: Vec<Op>,
    /// Bytes of Z and Y.
    workspace: u64,
}

/// Gives the memory for Z, as number 0, or for Y.
type Room<'a> = &'a dyn Fn(usize, u64) -> Result<Memory>;

impl Later {
    fn changes_z(&self, request: &Request) -> bool {
        self.swiglu.is_some() || self.gradient.is_some() || self.bounds.is_some() || request.activation.is_some()
    }

    fn sums_y(&self) -> bool {
        self.sums[..2].iter().any(Option::is_some)
    }

    fn needs_z(&self, request: &Request) -> bool {
        let is_fused = self.swiglu.is_none() && self.gradient.is_none() && self.bounds.is_none();
        !is_fused || self.saved.is_some() || self.sums_y() || request.activation == Some(Activation::GeluErf)
    }

    fn is_needed(&self, request: &Request) -> bool {
        self.needs_z(request) || self.sums.iter().any(Option::is_some)
    }

    pub fn algorithms(&self, request: &Request, queue: &Queue, d: &Argument) -> Result<Vec<Algorithm>> {
        // Nothing is launched, so any memory will do.
        let Stages { products, workspace, .. } =
            self.stages(request, queue, d, &|_, _| Ok(d.operand.memory.clone()))?;
        let mut listed = products[0].0.algorithms(queue, &products[0].1)?;
        let mut of_sums = 0;
        for (sum, into) in &products[1..] {
            of_sums = sum.choice(queue, into)?.workspace.max(of_sums);
        }
        listed.iter_mut().for_each(|it| it.workspace = workspace.saturating_add(it.workspace.max(of_sums)));
        Ok(listed)
    }

    pub fn ops(&self, request: &Request, queue: &Queue, d: &Argument) -> Result<Vec<Op>> {
        if !self.is_needed(request) {
            return request.ops(queue, d);
        }
        let Stages { products, between, .. } =
            self.stages(request, queue, d, &|which, bytes| queue.lasting_scratch(which, bytes))?;
        let mut ops = products[0].0.ops(queue, &products[0].1)?;
        ops.extend(between);
        for (sum, into) in &products[1..] {
            ops.extend(sum.ops(queue, into)?);
        }
        Ok(ops)
    }

    fn stages<'a>(&self, request: &'a Request, queue: &Queue, d: &Argument, room: Room) -> Result<Stages<'a>> {
        let mut stages =
            Stages { products: vec![(Cow::Borrowed(request), d.clone())], between: Vec::new(), workspace: 0 };
        let y = if self.needs_z(request) { Some(self.through_z(request, queue, d, room, &mut stages)?) } else { None };
        let (count, limit) = (d.operand.shape.count(), stages.products[0].0.max_workspace);
        let lines =
            [y.clone(), y.map(Argument::transposed), Some(request.a.clone()), Some(request.b.clone().transposed())];
        for ((name, into), lines) in SUMS.into_iter().zip(&self.sums).zip(lines) {
            let (Some(into), Some(lines)) = (into, lines) else { continue };
            require!(request.groups.is_none(), "a grouped product has no {name}");
            queue.check_input(name, into)?;
            let ([entries, len, _], [_, wanted, terms]) = (into.operand.shape.sizes(), lines.operand.shape.sizes());
            require!(
                (entries, len) == (count, wanted),
                "{name} is {entries} of {len}, but must be {count} of {wanted}"
            );
            let ty = into.operand.ty.compute();
            let one = queue.table(vec![if ty == ElementType::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() }])?;
            let ones = Argument::new(queue.id, Operand::new(one, ty, Shape::packed(count, terms, 1).collapsed()));
            stages
                .products
                .push((Cow::Owned(Request { max_workspace: limit, ..Request::new(lines, ones) }), into.clone()));
        }
        Ok(stages)
    }

    /// Turns the product into one that writes Z, and adds the ops that take it from there. Gives Y, if that is summed.
    fn through_z(
        &self,
        request: &Request,
        queue: &Queue,
        d: &Argument,
        room: Room,
        stages: &mut Stages,
    ) -> Result<Argument> {
        let (step, activation) = self.step(request)?;
        queue.check_batch("d", d)?;
        let ([count, rows, cols], compute) = (d.operand.shape.sizes(), d.operand.ty.compute());
        let (m, n) = (request.a.operand.shape.rows.len, request.b.operand.shape.cols.len);
        let width = if self.swiglu.is_some() { n / 2 } else { n };
        require!(self.swiglu.is_none() || n.is_multiple_of(2), "b has {n} columns, but swiglu needs an even number");
        require!((rows, cols) == (m, width), "d is {rows}x{cols} but the result is {m}x{width}");

        let keeps_y = self.sums_y() && self.changes_z(request);
        let bytes = |cols: u64| count.saturating_mul(m).saturating_mul(cols).saturating_mul(compute.size());
        stages.workspace = bytes(n).saturating_add(if keeps_y { bytes(width) } else { 0 });
        let (needed, limit) = (stages.workspace, request.max_workspace);
        let max_workspace = limit.checked_sub(needed).ok_or_else(|| {
            error!(Unsupported, "this epilogue needs {needed} bytes of workspace, but max_workspace is {limit}")
        })?;
        let is_turned = request.is_turned(&d.operand);
        let temporary = |which, cols| -> Result<_> {
            let shape =
                if is_turned { Shape::packed(count, cols, m).transposed() } else { Shape::packed(count, m, cols) };
            Ok(Argument::new(queue.id, Operand::new(room(which, bytes(cols))?, compute, shape)))
        };
        let z = temporary(0, n)?;
        let mut linear = Request { amax: None, activation: None, max_workspace, ..request.clone() };
        linear.scales[3] = ONE;
        if request.c.is_none() && request.beta.is_some() {
            require!(self.swiglu.is_none(), "d is half as wide as the product, so beta needs a separate c");
            linear.c = Some(d.clone());
        }
        stages.products[0] = (Cow::Owned(linear), z.clone());

        let pass = Pass { queue, request, is_turned };
        let whole = pass.spread("z", &z)?.operand.clone();
        let (first, other) = match (self.swiglu, &self.gradient) {
            (Some(SwiGlu::Halves), _) => (whole.columns(0..width), Some(whole.columns(width..n))),
            (Some(SwiGlu::GptOss), _) => (every_other(&whole, 0), Some(every_other(&whole, 1))),
            (None, Some((_, at))) => (whole.clone(), Some(pass.like("the pre-activation", at, &z)?.operand.clone())),
            (None, None) => (whole.clone(), None),
        };
        let ops = &mut stages.between;
        if let Some((into, scale)) = &self.saved {
            let (into, (step, activation)) = (pass.like("the saved pre-activation", into, &z)?, (Step::Forward, None));
            let epilogue = pass.epilogue(&into, "the pre-activation's scale", scale)?;
            pass.run(&Activate { z: whole, other: None, step, activation, bounds: None, epilogue }, &into, ops)?;
        }
        let d = pass.spread("d", d)?;
        let mut epilogue = pass.epilogue(&d, "scale_d", &request.scales[3])?;
        epilogue.amax =
            request.amax.as_ref().map(|amax| queue.results("amax", amax, d.operand.shape.count())).transpose()?;
        epilogue.amax.iter().for_each(|amax| elementwise(queue.backend(), None, &Epilogue::plain(amax.clone()), ops));
        let bounds = self.bounds.map(|bounds| bounds.map(|end| Factor::Host(end.into())));
        let last = Activate { z: first, other, step, activation, bounds, epilogue };
        pass.run(&last, &d, ops)?;
        if !keeps_y || request.groups.is_some() {
            return Ok(z);
        }
        let y = temporary(1, width)?;
        pass.run(&Activate { epilogue: Epilogue::plain(y.operand.clone()), ..last }, &y, ops).map(|()| y)
    }

    fn step(&self, request: &Request) -> Result<(Step, Option<Activation>)> {
        let given = [request.activation.is_some(), self.gradient.is_some(), self.swiglu.is_some()];
        require!(
            given.into_iter().filter(|&it| it).count() <= 1,
            "a product takes at most one of activation, activation_gradient and swiglu"
        );
        if let Some([low, high]) = self.bounds {
            require!(low <= high, "clamp has the bounds {low} and {high}, which are not in order");
        }
        Ok(match (self.swiglu, &self.gradient) {
            (Some(SwiGlu::Halves), _) => (Step::Gated, Some(Activation::Silu)),
            (Some(SwiGlu::GptOss), _) => (Step::GptOss, None),
            (None, Some((activation, _))) => (Step::Gradient, Some(*activation)),
            (None, None) => (Step::Forward, request.activation),
        })
    }
}

/// Every second column, from the first or the second.
fn every_other(operand: &Operand, first: u64) -> Operand {
    let (shape, len) = (operand.shape, operand.shape.cols.len / 2);
    let cols = Axis { len, stride: if len > 1 { 2 * shape.cols.stride } else { 0 } };
    operand.reshaped(Shape { start: if shape.is_empty() { 0 } else { shape.at(0, 0, first) }, cols, ..shape })
}

/// A launch that reads Z.
struct Pass<'a> {
    queue: &'a Queue,
    request: &'a Request,
    is_turned: bool,
}

impl Pass<'_> {
    /// With an entry for each group, if there are any.
    fn spread<'a>(&self, name: &str, argument: &'a Argument) -> Result<Cow<'a, Argument>> {
        self.request.groups.as_ref().map_or(Ok(Cow::Borrowed(argument)), |groups| groups.spread(name, argument))
    }

    /// As `spread`, for an argument that must have Z's sizes.
    fn like<'a>(&self, name: &str, argument: &'a Argument, z: &Argument) -> Result<Cow<'a, Argument>> {
        self.queue.check_input(name, argument)?;
        let (found, wanted) = (argument.operand.shape, z.operand.shape);
        let (entries, count) = (found.count(), wanted.count());
        require!(
            found.sizes() == wanted.sizes(),
            "{name} is {entries} of {found}, but the product is {count} of {wanted}"
        );
        self.spread(name, argument)
    }

    fn epilogue(&self, into: &Argument, name: &str, scale: &Term) -> Result<Epilogue> {
        let (sizes @ [_, m, n], mut epilogue) = (into.operand.shape.sizes(), Epilogue::plain(into.operand.clone()));
        epilogue.scales[3] = scale.check(self.queue, name, sizes)?;
        if let Some(groups) = self.request.groups.as_ref().filter(|groups| groups.shares_result()) {
            let is_halved = groups.axis == Divided::Cols && n != self.request.b.operand.shape.cols.len;
            require!(!is_halved, "swiglu pairs columns, so the groups cannot divide them");
            epilogue.groups = Some(groups.check(self.queue, [m, n, 0])?);
        }
        Ok(epilogue)
    }

    /// Cuts an op on the whole batch into launches.
    fn run(&self, whole: &Activate, into: &Argument, ops: &mut Vec<Op>) -> Result<()> {
        for group in listing::groups(self.queue, &[into; 4])? {
            let turn = |operand: Operand| if self.is_turned { operand.transposed() } else { operand };
            let own = |operand: &Operand| turn(group.share(operand));
            let epilogue = Epilogue {
                d: turn(group.operands[3].clone()),
                amax: whole.epilogue.amax.as_ref().map(|amax| group.share(amax)),
                table: group.table.clone(),
                ..whole.epilogue.map(own)
            };
            let (z, other, sizes) = (own(&whole.z), whole.other.as_ref().map(own), epilogue.sizes());
            // A table's entries already fit.
            let operands = |_| epilogue.matrices().chain([&z]).chain(&other).filter(|_| group.table.is_none());
            let block =
                block_size(sizes, self.queue.info().max_view_bytes, |it| operands(it).map(Operand::byte_strides));
            ops.extend(blocks(sizes, block).map(|part| {
                let cut =
                    |it: &Operand| it.entries_unless(&group.table, &part[0]).block(part[1].clone(), part[2].clone());
                let (z, other, epilogue) = (cut(&z), other.as_ref().map(cut), epilogue.block(&part));
                Op::Activate(Box::new(Activate { z, other, epilogue, bounds: whole.bounds.clone(), ..*whole }))
            }));
        }
        Ok(())
    }
}
