//! A SPIR-V module as a list of instructions.

use spirv::{Capability, Op};

use super::Refusal;

/// Which word of the header exceeds every id in the module.
const BOUND: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) struct Instruction {
    pub op: Op,
    pub operands: Vec<u32>,
}

impl Instruction {
    pub fn new(op: Op, operands: impl Into<Vec<u32>>) -> Self {
        Self { op, operands: operands.into() }
    }
}

pub(super) struct Module {
    header: [u32; 5],
    pub instructions: Vec<Instruction>,
}

impl Module {
    /// The first word of an instruction holds its length above its opcode.
    pub fn decode(words: &[u32]) -> Option<Self> {
        let (&header, mut rest) = words.split_first_chunk()?;
        let mut instructions = Vec::new();
        while let Some(first) = rest.first() {
            let operands = rest.split_off(..(first >> 16) as usize)?.get(1..)?;
            instructions.push(Instruction::new(Op::from_u32(first & 0xffff)?, operands));
        }
        Some(Self { header, instructions })
    }

    pub fn encode(&self) -> Vec<u32> {
        let mut words = self.header.to_vec();
        for Instruction { op, operands } in &self.instructions {
            words.push((operands.len() as u32 + 1) << 16 | *op as u32);
            words.extend(operands);
        }
        words
    }

    /// Where the first instruction of this kind is.
    pub fn position(&self, op: Op) -> Result<usize, Refusal> {
        Ok(self.instructions.iter().position(|it| it.op == op).ok_or_else(|| format!("it has no Op{op:?}"))?)
    }

    /// The type and the value of a constant of one word.
    pub fn constant(&self, id: u32) -> Option<(u32, u32)> {
        self.instructions.iter().find_map(|it| match (it.op, &it.operands[..]) {
            (Op::Constant, &[ty, own, value]) if own == id => Some((ty, value)),
            _ => None,
        })
    }

    pub fn new_id(&mut self) -> u32 {
        self.header[BOUND] += 1;
        self.header[BOUND] - 1
    }

    /// Capabilities open a module.
    pub fn require(&mut self, capability: Capability) {
        self.instructions.insert(0, Instruction::new(Op::Capability, [capability as u32]));
    }

    /// Extensions follow the capabilities. A string ends with a zero, and fills each word from its low byte.
    pub fn extend(&mut self, name: &str) {
        let mut bytes = name.as_bytes().to_vec();
        bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let at = self.instructions.iter().take_while(|it| it.op == Op::Capability).count();
        self.instructions.insert(at, Instruction::new(Op::Extension, words));
    }
}
