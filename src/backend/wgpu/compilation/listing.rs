//! What a driver reports of a kernel that it has compiled.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub(super) enum Driver {
    /// AMD's, with the shim's name for a chip.
    Radv(&'static str),
    /// Apple's, whose shim is an M1.
    Asahi,
}

pub(super) struct Listing {
    /// Of 32 bits, for each invocation. AMD's compiler takes more than it needs where that costs no occupancy.
    registers: u64,
    /// Vector registers that AMD's compiler spills, or instructions with which Apple's does.
    spills: u64,
    /// Bytes of memory that hold spills, and arrays that could not stay in registers.
    scratch: u64,
    /// The name of each `v_wmma` in it.
    pub matrix_instructions: Vec<String>,
}

impl Listing {
    /// Absent if the report lacks a figure or AMD's code, so that a change in its form cannot pass for a kernel with no spills.
    pub fn read(driver: Driver, report: &str) -> Option<Self> {
        match driver {
            Driver::Radv(_) => {
                let figure = |name| report.lines().find_map(|line| line.strip_prefix(name))?.trim().parse().ok();
                let words = || report.lines().filter_map(|line| line.split_whitespace().next());
                words().any(|word| word == "s_endpgm").then_some(Self {
                    registers: figure("VGPRs:")?,
                    spills: figure("Spilled VGPRs:")?,
                    scratch: figure("Scratch size:")?,
                    matrix_instructions: words().filter(|word| word.starts_with("v_wmma_")).map(String::from).collect(),
                })
            }
            Driver::Asahi => {
                let (_, figures) = report.lines().find_map(|line| line.split_once("CS shader: "))?;
                let figure = |name| {
                    let value = figures.split(", ").find_map(|figure| figure.strip_suffix(name))?;
                    value.split(':').next()?.parse::<u64>().ok()
                };
                Some(Self {
                    // It counts halves.
                    registers: figure(" gprs")?.div_ceil(2),
                    spills: figure(" spills:fills")?,
                    scratch: figure(" scratch")?,
                    matrix_instructions: Vec::new(),
                })
            }
        }
    }

    pub fn spills(&self) -> bool {
        self.spills > 0 || self.scratch > 0
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { registers, spills, scratch, matrix_instructions } = self;
        let wmma = matrix_instructions.len();
        write!(f, "{registers:3} registers, {spills} spills, {scratch} bytes of scratch, {wmma} v_wmma")
    }
}
