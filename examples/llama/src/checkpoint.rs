//! A model's tensors on the host, read from safetensors files or made up.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use safetensors::{Dtype, SafeTensors};
use wavelin::{ElementType, bf16};

use crate::Config;

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const NORM: &str = "model.norm.weight";
pub(crate) const HEAD: &str = "lm_head.weight";

pub(crate) fn in_layer(layer: u64, part: &str) -> String {
    format!("model.layers.{layer}.{part}.weight")
}

/// Row-major and little-endian.
#[derive(PartialEq)]
pub(crate) struct Tensor {
    pub ty: ElementType,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

/// A configuration with exactly the tensors that it calls for, each in its shape.
pub struct Checkpoint {
    pub(crate) config: Config,
    pub(crate) tensors: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    /// Reads every `.safetensors` file in `folder`.
    pub fn read(config: &Config, folder: &Path) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "safetensors") {
                read_file(&path, &mut tensors).with_context(|| path.display().to_string())?;
            }
        }
        ensure!(!tensors.is_empty(), "{} has no .safetensors file with tensors in it", folder.display());
        if config.tie_word_embeddings
            && let Some(head) = tensors.remove(HEAD)
        {
            ensure!(tensors.get(EMBEDDING) == Some(&head), "config.json ties {HEAD} to {EMBEDDING}, but they differ");
        }
        let shapes = shapes(config);
        for (name, wanted) in &shapes {
            let found =
                &tensors.get(name).with_context(|| format!("no file in {} has {name}", folder.display()))?.shape;
            ensure!(found == wanted, "{name} is {found:?}, but config.json calls for {wanted:?}");
        }
        // Older files hold the rotary frequencies, which follow from the configuration.
        if let Some(name) = tensors.keys().find(|name| !shapes.contains_key(*name) && !name.ends_with(".inv_freq")) {
            bail!("{name} is no part of the model that config.json describes");
        }
        Ok(Self { config: config.clone(), tensors })
    }

    /// Seeded weights in bf16, at a scale that keeps the activations near 1.
    pub fn random(config: &Config) -> Result<Self> {
        let (mut rng, mut tensors) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for (name, shape) in shapes(config) {
            let (mean, spread) =
                if let [_, cols] = shape[..] { (0.0, (12.0 / cols as f32).sqrt()) } else { (1.0, 0.5) };
            let (len, mut bytes) = (usize::try_from(shape.iter().product::<u64>())?, Vec::new());
            bytes.try_reserve_exact(2 * len).with_context(|| format!("{name} of {shape:?}"))?;
            bytes.extend((0..len).flat_map(|_| bf16::from_f32(mean + spread * (rng.f32() - 0.5)).to_le_bytes()));
            tensors.insert(name, Tensor { ty: ElementType::Bf16, shape, bytes });
        }
        Ok(Self { config: config.clone(), tensors })
    }
}

fn read_file(path: &Path, tensors: &mut BTreeMap<String, Tensor>) -> Result<()> {
    let file = fs::read(path)?;
    for (name, view) in SafeTensors::deserialize(&file)?.iter() {
        let ty = match view.dtype() {
            Dtype::F32 => ElementType::F32,
            Dtype::F16 => ElementType::F16,
            Dtype::BF16 => ElementType::Bf16,
            other => bail!("{name} is {other}, but must be F32, F16 or BF16"),
        };
        let shape = view.shape().iter().map(|&len| len as u64).collect();
        let earlier = tensors.insert(name.to_owned(), Tensor { ty, shape, bytes: view.data().to_vec() });
        ensure!(earlier.is_none(), "{name} is in another file too");
    }
    Ok(())
}

/// Every tensor's name and shape. A matrix has a row for each output.
fn shapes(config: &Config) -> BTreeMap<String, Vec<u64>> {
    let (hidden, inner, table) =
        (config.hidden_size, config.intermediate_size, vec![config.vocab_size, config.hidden_size]);
    let [queries, keys] = [config.num_attention_heads, config.kv_heads()].map(|heads| heads * config.head_dim());
    let mut shapes = BTreeMap::from([(EMBEDDING.to_owned(), table.clone()), (NORM.to_owned(), vec![hidden])]);
    if !config.tie_word_embeddings {
        shapes.insert(HEAD.to_owned(), table);
    }
    for layer in 0..config.num_hidden_layers {
        let parts = [
            ("input_layernorm", vec![hidden]),
            ("self_attn.q_proj", vec![queries, hidden]),
            ("self_attn.k_proj", vec![keys, hidden]),
            ("self_attn.v_proj", vec![keys, hidden]),
            ("self_attn.o_proj", vec![hidden, queries]),
            ("post_attention_layernorm", vec![hidden]),
            ("mlp.gate_proj", vec![inner, hidden]),
            ("mlp.up_proj", vec![inner, hidden]),
            ("mlp.down_proj", vec![hidden, inner]),
        ];
        shapes.extend(parts.map(|(part, shape)| (in_layer(layer, part), shape)));
    }
    shapes
}
