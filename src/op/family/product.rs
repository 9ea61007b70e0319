//! The matrix product.

use super::Family;
use crate::base::element::ElementType;
use crate::base::shape::Axis;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::coded::{A_PARTS, B_PARTS, Coded, input_settings};
use crate::op::cost::{Cost, Grid};
use crate::op::description::{Description, Setting};
use crate::op::epilogue::Epilogue;
use crate::op::fetch::Fetch;
use crate::op::form::GemmKernel;
use crate::op::groups::Grouping;
use crate::op::memory::{Operand, WORD};
use crate::op::parameters::Access::Read;
use crate::op::parameters::{Item, Parameters};
use crate::op::tiling::Engine;
use crate::op::tiling::Extent;

/// The sums of `A B` for `count` entries, through an epilogue. No size is zero, except k for a baseline with groups of rows.
///
/// k is cut into stretches of `depth`, none empty. Stretch `p` of entry `e` goes to the
/// epilogue's entry `p * count + e`.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub kernel: GemmKernel,
    pub a: Operand,
    pub b: Operand,
    /// For an A or a transposed B in a block format. The operand above then gives only its sizes.
    pub coded: [Option<Coded>; 2],
    pub table: Option<Operand>,
    pub count: u64,
    /// A multiple of the tile's depth.
    pub depth: u64,
    pub epilogue: Epilogue,
}

impl Product {
    pub fn stored_inputs(&self) -> [Stored<'_>; 2] {
        stored_inputs([&self.a, &self.b], &self.coded)
    }

    /// Whether it has no table, no groups and no split, and 31 bits can number its elements and reach its inputs.
    fn is_compact(&self) -> bool {
        const REACH: u64 = 1 << 31;
        let is_near = |input: &Operand| input.byte_span().end - input.byte_span().start < REACH;
        let [results, m, n] = self.epilogue.sizes();
        self.table.is_none()
            && self.epilogue.groups.is_none()
            && results == self.count
            && results * m * n < REACH
            && is_near(&self.a)
            && is_near(&self.b)
    }
}

/// A or B as it lies in memory, which for a block format is its codes.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub operand: &'a Operand,
    /// Along m or n.
    pub outer: Axis,
    pub k: Axis,
}

pub(crate) fn stored_inputs<'a>([a, b]: [&'a Operand; 2], coded: &'a [Option<Coded>; 2]) -> [Stored<'a>; 2] {
    let by_rows = |operand: &'a Operand| Stored { operand, outer: operand.shape.rows, k: operand.shape.cols };
    let [of_a, of_b] = coded.each_ref().map(|coded| coded.as_ref().map(|it| by_rows(&it.codes)));
    [of_a.unwrap_or(by_rows(a)), of_b.unwrap_or(Stored { operand: b, outer: b.shape.cols, k: b.shape.rows })]
}

impl Family for Product {
    type Form = GemmKernel;

    fn forms(input: ElementType, device: &Capabilities) -> Vec<Self::Form> {
        let ours = device.gemm.iter().filter(|variant| variant.input == input && variant.program.is_some());
        ours.flat_map(GemmKernel::samples).collect()
    }

    fn describe(form: &GemmKernel) -> Description {
        let program = form.variant.program.as_ref().expect("only our own kernels are compiled");
        let (tiling, staged) = (&program.tiling, program.staged([form.a.ty, form.b.ty]));
        let decodes = tiling.pairs.is_some();
        let file = match tiling.engine {
            Engine::MatrixCores if program.is_bulk => "hopper/run",
            Engine::MatrixCores if decodes => "gemm_coded_matrix",
            Engine::Baseline if decodes => "gemm_coded_direct",
            _ if decodes => "gemm_coded",
            Engine::Baseline => "gemm_direct",
            Engine::Stream => "gemm_stream",
            Engine::Registers => "gemm_registers",
            Engine::MatrixCores => "gemm_matrix",
        };
        let input = |fetch: Fetch, side, staged: ElementType| {
            let [lines, pitch] = tiling.staging(side, fetch.along_k, staged.size());
            let mut settings = input_settings(fetch);
            settings.extend([
                ("along_k", Setting::Flag(fetch.along_k)),
                ("wide", Setting::Flag(fetch.wide)),
                ("staged", Setting::Type(Some(staged))),
                ("lines", Setting::Count(lines)),
                ("pitch", Setting::Count(pitch)),
            ]);
            Setting::Group(settings)
        };
        let sides = |Extent { m, n, k }| {
            Setting::Group([("m", m), ("n", n), ("k", k)].map(|(name, len)| (name, Setting::Count(len))).into())
        };
        let mut description = form
            .store
            .describe(file, program.tabulates)
            .after(if decodes { &["lib/product", "lib/coded"] } else { &["lib/product"] })
            .after(program.parts)
            .with("a", input(form.a, tiling.tile.m, staged[0]))
            .with("b", input(form.b, tiling.tile.n, staged[1]))
            // For the preprocessor, which cannot compare types.
            .with("staged_is", Setting::Group(vec![(staged[0].name(), Setting::Flag(true))]))
            .with("tile", sides(tiling.tile))
            .with("share", sides(tiling.share))
            .with("slices", Setting::Count(tiling.slices))
            .with("stages", Setting::Count(tiling.stages))
            .sharing(program.shared_for.map_or(program.shared_bytes, |bytes| bytes(tiling, [form.a, form.b])));
        if decodes {
            description =
                description.with("decodes", Setting::Flag(true)).with("is_exact", Setting::Flag(form.is_exact));
        }
        description.settings.extend_from_slice(&program.settings);
        // Wider sums need all the registers that a thread can have.
        let most = match tiling.engine {
            _ if form.store.compute != ElementType::F32 => 256,
            Engine::Baseline => 2048,
            _ => 1024,
        };
        let (threads, resident) = (program.threads, tiling.resident.min(most / program.threads));
        Description { variant: Some(form.variant.name), threads, resident, ..description }
    }

    fn parameters(form: &GemmKernel, p: &mut Parameters<Self>) {
        p.of(|op| &op.epilogue).operands(form.store);
        for (i, (name, fetch, parts)) in [("a", form.a, A_PARTS), ("b", form.b, B_PARTS)].into_iter().enumerate() {
            if fetch.code.is_some() {
                let mut p = p.of(|op| op.coded[i].as_ref().expect("its form has codes"));
                p.matrix(name, Read, Item::Own, |it| &it.codes);
                p.parts(parts);
            } else if i == 0 {
                p.matrix(name, Read, Item::Own, |op| &op.a);
            } else {
                p.matrix(name, Read, Item::Own, |op| &op.b).transposed();
            }
        }
        p.side("input_table", |op| &op.table);
        p.of(|op| &op.epilogue).sizes();
        p.size("k", |op| op.a.shape.cols.len);
        p.size("count", |op| op.count).called("the batch count");
        p.size("depth", |op| op.depth).called("the depth");
        if form.variant.engine == Engine::Baseline && form.variant.pairs().is_none() {
            p.flag("is_compact", Self::is_compact);
        }
    }

    fn form(&self) -> GemmKernel {
        self.kernel.clone()
    }

    fn grid(&self) -> Grid {
        let ([results, m, n], variant) = (self.epilogue.sizes(), &self.kernel.variant);
        let cost = variant.step_cost() * self.depth.min(self.a.shape.cols.len) + variant.elements() * WORD;
        let groups = match self.epilogue.grouping() {
            Some(Grouping::Rows) if variant.engine == Engine::Baseline => variant.groups(1, m, n),
            // Each group may end in a short tile.
            Some(Grouping::Rows) => variant.groups(m / variant.tile[0] + results, 1, n),
            _ => variant.groups(results, m, n),
        };
        Grid { groups, cost: Cost::of(cost) }
    }
}

#[cfg(test)]
impl Audit for Product {
    const LOOPS: &[(&str, usize)] = &[
        ("gemm_coded", 2),
        ("gemm_coded_direct", 1),
        ("gemm_coded_matrix", 4),
        ("gemm_direct", 2),
        ("gemm_matrix", 4),
        ("gemm_registers", 3),
        ("gemm_stream", 2),
        ("groups", 1),
        ("nibbles", 1),
    ];

    fn trips(&self, _: ReadWords) -> u64 {
        let variant = &self.kernel.variant;
        let trips =
            self.depth.min(self.a.shape.cols.len) / if variant.name == "coded-direct" { 1 } else { variant.tile[2] };
        match variant.pairs() {
            // Unusual scales take a trip for each of the 16 sums of a share, in each of a chunk's two blocks.
            Some(_) if variant.engine == Engine::Stream => 33 * trips,
            // Each of eight fragments takes a trip for each pair of an invocation's elements.
            Some(crate::op::Pairs::Nibbles) => 65 * trips,
            _ => trips,
        }
    }

    fn work(&self) -> Work {
        let is_slow = self.a.ty == ElementType::F64 || self.kernel.variant.name.ends_with("direct");
        Work::Products(
            all([self.epilogue.elements()])
                * all([self.depth.min(self.a.shape.cols.len), if is_slow { 16 } else { 1 }]),
        )
    }
}
