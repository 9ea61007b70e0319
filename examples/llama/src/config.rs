//! A model's sizes, from its `config.json`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

/// No product of three sizes overflows.
const MAX_SIZE: u64 = 1 << 20;

/// The sizes and constants of a model, under the names that `config.json` has for them.
#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    pub vocab_size: u64,
    pub hidden_size: u64,
    pub intermediate_size: u64,
    pub num_hidden_layers: u64,
    pub num_attention_heads: u64,
    pub max_position_embeddings: u64,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<u64>,
    head_dim: Option<u64>,
    rope_theta: Option<f64>,
    /// Where newer files keep `rope_theta`.
    rope_parameters: Option<Rope>,
    eos_token_id: Option<Ids>,
}

#[derive(Clone, Debug, Deserialize)]
struct Rope {
    rope_theta: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "eos_token_id must be a token's id or a list of them")]
enum Ids {
    One(u32),
    Many(Vec<u32>),
}

impl Config {
    /// Reads `config.json` in `folder`, and refuses a model that this crate would compute wrongly.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let read = || Self::parse(&fs::read_to_string(&path)?);
        read().with_context(|| path.display().to_string())
    }

    /// The sizes of SmolLM2-135M.
    pub fn smollm2_135m() -> Self {
        Self {
            vocab_size: 49152,
            hidden_size: 576,
            intermediate_size: 1536,
            num_hidden_layers: 30,
            num_attention_heads: 9,
            max_position_embeddings: 8192,
            rms_norm_eps: 1e-5,
            tie_word_embeddings: true,
            num_key_value_heads: Some(3),
            head_dim: None,
            rope_theta: Some(1e5),
            rope_parameters: None,
            eos_token_id: None,
        }
    }

    fn parse(text: &str) -> Result<Self> {
        refuse_variants(&serde_json::from_str(text)?)?;
        let config: Self = serde_json::from_str(text)?;
        let (heads, kv_heads) = (config.num_attention_heads, config.kv_heads());
        for (name, size) in [
            ("vocab_size", config.vocab_size),
            ("hidden_size", config.hidden_size),
            ("intermediate_size", config.intermediate_size),
            ("num_hidden_layers", config.num_hidden_layers),
            ("num_attention_heads", heads),
            ("num_key_value_heads", kv_heads),
            ("head_dim", config.head_dim()),
        ] {
            ensure!((1..=MAX_SIZE).contains(&size), "{name} is {size}, but must be from 1 to {MAX_SIZE}");
        }
        ensure!(heads.is_multiple_of(kv_heads), "{heads} attention heads cannot share {kv_heads} key heads evenly");
        ensure!(config.head_dim().is_multiple_of(2), "head_dim is {}, but must be even", config.head_dim());
        ensure!(config.rope_theta() > 0.0, "rope_theta is {}, but must be positive", config.rope_theta());
        Ok(config)
    }

    /// The number of key heads, and of value heads. Each serves an equal run of the query heads.
    pub fn kv_heads(&self) -> u64 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// The width of one head.
    pub fn head_dim(&self) -> u64 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }

    /// The base of the rotary frequencies.
    pub fn rope_theta(&self) -> f64 {
        self.rope_parameters.as_ref().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(1e4)
    }

    /// Refuses a text that is longer than the model was made for.
    pub fn check_context(&self, tokens: u64) -> Result<()> {
        let limit = self.max_position_embeddings.min(MAX_SIZE);
        ensure!(tokens <= limit, "the text may reach {tokens} tokens, but the model's context is {limit}");
        Ok(())
    }

    /// The tokens that end a text.
    pub fn end_tokens(&self) -> Vec<u32> {
        match &self.eos_token_id {
            None => Vec::new(),
            Some(Ids::One(id)) => vec![*id],
            Some(Ids::Many(ids)) => ids.clone(),
        }
    }
}

/// Each of these settings changes the arithmetic, so passing over one would give wrong logits and no error.
fn refuse_variants(file: &Value) -> Result<()> {
    let kind = file.get("model_type").unwrap_or(&Value::Null);
    ensure!(kind == "llama", "model_type is {kind}, but only \"llama\" is supported");
    for (name, supported) in [
        ("architectures", json!(["LlamaForCausalLM"])),
        ("hidden_act", json!("silu")),
        ("attention_bias", json!(false)),
        ("mlp_bias", json!(false)),
        ("sliding_window", Value::Null),
        ("quantization_config", Value::Null),
        ("rope_scaling", Value::Null),
        ("rope_interleaved", json!(false)),
        ("partial_rotary_factor", json!(1.0)),
        ("rope_parameters/rope_type", json!("default")),
        ("rope_parameters/type", json!("default")),
        ("rope_parameters/partial_rotary_factor", json!(1.0)),
    ] {
        if let Some(found) = file.pointer(&format!("/{name}")).filter(|found| !found.is_null() && **found != supported)
        {
            bail!("{name} is {found}, but only {supported} is supported");
        }
    }
    Ok(())
}
