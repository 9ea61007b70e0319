//! A model's weights on the device, in the format asked for.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use wavelin::{Batch, BlockFormat, Blocked, Buffer, DynBuffer, Element, MatLayout, Queue, Storable, bf16, f16};

use crate::checkpoint::{EMBEDDING, HEAD, NORM, in_layer};
use crate::{Checkpoint, Config};

/// How the device holds the matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// In the types that the files have.
    Stored,
    F32,
    Bf16,
    F16,
    Blocks(BlockFormat),
}

impl Format {
    const DENSE: [(&str, Self); 4] =
        [("stored", Self::Stored), ("f32", Self::F32), ("bf16", Self::Bf16), ("f16", Self::F16)];
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::DENSE.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some((_, format)) => Ok(format),
            None => text.parse().map(Self::Blocks).map_err(|e| anyhow!("it is not stored, f32, bf16 or f16, and {e}")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocks(format) => format.fmt(f),
            dense => Self::DENSE.iter().filter(|(_, it)| it == dense).try_for_each(|(name, _)| f.pad(name)),
        }
    }
}

/// A row for each output and a column for each input, so that `y = x Wᵀ`.
#[expect(clippy::large_enum_variant, reason = "a layer has only four")]
pub(crate) enum Matrix {
    Dense(DynBuffer, MatLayout),
    Blocked(Blocked),
}

impl Matrix {
    /// Its values, which a routine decodes as it reads them.
    pub fn view(&self) -> wavelin::Result<Batch<'_, f32, MatLayout>> {
        match self {
            Self::Dense(buffer, layout) => buffer.view(*layout),
            Self::Blocked(blocked) => Ok(blocked.view()),
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Dense(buffer, _) => buffer.len() * buffer.element_type().size(),
            Self::Blocked(blocked) => blocked.bytes(),
        }
    }
}

pub(crate) struct Layer {
    pub attention_norm: Buffer<f32>,
    /// The rows for the queries, then the keys, then the values.
    pub qkv: Matrix,
    pub output: Matrix,
    pub mlp_norm: Buffer<f32>,
    /// The gate's rows and then the up projection's, as `SwiGlu::Halves` takes them.
    pub gate_up: Matrix,
    pub down: Matrix,
}

/// Everything that a model reads and never writes.
pub struct Weights {
    pub(crate) config: Config,
    pub(crate) embedding: Matrix,
    pub(crate) layers: Vec<Layer>,
    pub(crate) norm: Buffer<f32>,
    /// If there is none, the embedding serves.
    pub(crate) head: Option<Matrix>,
}

impl Weights {
    /// Uploads each matrix as it is stored, and converts it on the device.
    pub fn upload(q: &Queue, checkpoint: &Checkpoint, format: Format) -> Result<Self> {
        let config = checkpoint.config.clone();
        let matrix = |names: &[String], format| {
            stack(q, checkpoint, names, format).with_context(|| format!("{} as {format}", names.join(" + ")))
        };
        let vector = |name: &str| -> Result<Buffer<f32>> {
            let tensor = &checkpoint.tensors[name];
            let stored = DynBuffer::upload(q, tensor.ty, &tensor.bytes)?;
            convert(q, &stored, MatLayout::row_major(1, stored.len()))
        };
        let layer = |index| -> Result<Layer> {
            let name = |part| in_layer(index, part);
            Ok(Layer {
                attention_norm: vector(&name("input_layernorm"))?,
                qkv: matrix(&["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"].map(name), format)?,
                output: matrix(&[name("self_attn.o_proj")], format)?,
                mlp_norm: vector(&name("post_attention_layernorm"))?,
                gate_up: matrix(&["mlp.gate_proj", "mlp.up_proj"].map(name), format)?,
                down: matrix(&[name("mlp.down_proj")], format)?,
            })
        };
        // `gather_rows` takes only a dense table.
        let table_format = if matches!(format, Format::Blocks(_)) { Format::Stored } else { format };
        Ok(Self {
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            embedding: matrix(&[EMBEDDING.to_owned()], table_format)?,
            norm: vector(NORM)?,
            head: (!config.tie_word_embeddings).then(|| matrix(&[HEAD.to_owned()], format)).transpose()?,
            config,
        })
    }

    /// The bytes that they take on the device, with their scales.
    pub fn bytes(&self) -> u64 {
        let of_layers = self.layers.iter().flat_map(|layer| [&layer.qkv, &layer.output, &layer.gate_up, &layer.down]);
        let matrices: u64 = of_layers.chain([&self.embedding]).chain(&self.head).map(Matrix::bytes).sum();
        let norms = self.layers.iter().flat_map(|layer| [&layer.attention_norm, &layer.mlp_norm]).chain([&self.norm]);
        matrices + norms.map(|norm| norm.len() * size_of::<f32>() as u64).sum::<u64>()
    }
}

/// Matrices that take the same input, one under another, so that one product serves them all.
fn stack(q: &Queue, checkpoint: &Checkpoint, names: &[String], format: Format) -> Result<Matrix> {
    let parts = Vec::from_iter(names.iter().map(|name| &checkpoint.tensors[name]));
    ensure!(parts.iter().all(|part| part.ty == parts[0].ty), "they are stored in different types");
    let layout = MatLayout::row_major(parts.iter().map(|part| part.shape[0]).sum(), parts[0].shape[1]);
    let bytes = Vec::from_iter(parts.iter().map(|part| &part.bytes[..])).concat();
    let stored = DynBuffer::upload(q, parts[0].ty, &bytes)?;
    let matrix = match format {
        Format::Stored => Matrix::Dense(stored, layout),
        Format::F32 => Matrix::Dense(convert::<f32>(q, &stored, layout)?.into(), layout),
        Format::Bf16 => Matrix::Dense(convert::<bf16>(q, &stored, layout)?.into(), layout),
        Format::F16 => Matrix::Dense(convert::<f16>(q, &stored, layout)?.into(), layout),
        Format::Blocks(format) => Matrix::Blocked(q.quantize_blocks(stored.view(layout)?, format)?),
    };
    // The stored copy lives until its conversion has run, so without a wait the device might hold all of them at once.
    q.finish().wait()?;
    Ok(matrix)
}

fn convert<T: Element<Compute = f32> + Storable>(q: &Queue, from: &DynBuffer, layout: MatLayout) -> Result<Buffer<T>> {
    let mut to = q.zeros(from.len())?;
    q.dequantize(from.view(layout)?, to.view_mut(layout)?)?;
    Ok(to)
}
