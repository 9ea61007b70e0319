//! The forward pass. Tokens go to the device, and nothing comes back but logits or the next token.

use anyhow::{Result, bail, ensure};
use wavelin::{Buffer, Gemm, MatLayout, Queue, SwiGlu};

use crate::weights::{Layer, Weights};

/// The most tokens in one pass. A longer prompt takes several, which bounds the scores' memory.
pub const CHUNK: u64 = 128;

const NOT_FINITE: &str = "the logits are not finite: a weight is infinite or NaN, or too large for its format";

/// One text in progress. Every activation is `f32`, with a row for each token.
pub struct Model<'a> {
    q: &'a Queue,
    weights: &'a Weights,
    /// The most tokens that the caches hold, and how many they hold now.
    context: u64,
    past: u64,
    /// For each layer, a row of keys and a row of values for each position.
    caches: Vec<[Buffer<f32>; 2]>,
    /// A row of a head's width for each position: `[cos, cos]` and `[sin, -sin]`.
    cos: Buffer<f32>,
    sin: Buffer<f32>,
    /// `context` zeros, then as many of `-inf`. Each row of the causal mask is a window on it.
    mask: Buffer<f32>,
    ids: Buffer<u32>,
    /// The residual stream, to which each layer adds.
    x: Buffer<f32>,
    normed: Buffer<f32>,
    qkv: Buffer<f32>,
    /// The queries and keys with their positions applied, and the sine's term of that.
    rotated: Buffer<f32>,
    sine_term: Buffer<f32>,
    scores: Buffer<f32>,
    shares: Buffer<f32>,
    attended: Buffer<f32>,
    gated: Buffer<f32>,
    logits: Buffer<f32>,
    next: Buffer<u32>,
    next_logit: Buffer<f32>,
}

impl<'a> Model<'a> {
    /// Allocates all that a text of up to `context` tokens needs.
    pub fn new(q: &'a Queue, weights: &'a Weights, context: u64) -> Result<Self> {
        let config = &weights.config;
        config.check_context(context)?;
        let (heads, kv_heads, width) = (config.num_attention_heads, config.kv_heads(), config.head_dim());
        let chunk = CHUNK.min(context);
        let rows = |cols: u64| q.zeros::<f32>(chunk * cols);
        let cache = || q.zeros::<f32>(context * kv_heads * width);
        let caches = weights.layers.iter().map(|_| Ok([cache()?, cache()?])).collect::<Result<_>>()?;

        let half = width / 2;
        let angle = |at: u64| (at / width) as f64 * config.rope_theta().powf(-((at % half) as f64) / half as f64);
        let sign = |at: u64| if at % width < half { 1.0 } else { -1.0 };
        let table =
            |len: u64, value: &dyn Fn(u64) -> f64| q.upload(&Vec::from_iter((0..len).map(|at| value(at) as f32)));
        Ok(Self {
            q,
            weights,
            context,
            past: 0,
            caches,
            cos: table(context * width, &|at| angle(at).cos())?,
            sin: table(context * width, &|at| sign(at) * angle(at).sin())?,
            mask: table(2 * context, &|at| if at < context { 0.0 } else { f64::NEG_INFINITY })?,
            ids: q.zeros(chunk)?,
            x: rows(config.hidden_size)?,
            normed: rows(config.hidden_size)?,
            qkv: rows((heads + 2 * kv_heads) * width)?,
            rotated: rows((heads + kv_heads) * width)?,
            sine_term: rows((heads + kv_heads) * width)?,
            scores: rows(heads * padded(context))?,
            shares: rows(heads * padded(context))?,
            attended: rows(heads * width)?,
            gated: rows(config.intermediate_size)?,
            logits: rows(config.vocab_size)?,
            next: q.zeros(1)?,
            next_logit: q.zeros(1)?,
        })
    }

    /// Appends `tokens` to the text, and gives a row of logits for each.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        self.check(tokens)?;
        let mut all = Vec::new();
        for chunk in tokens.chunks(CHUNK as usize) {
            self.run_layers(chunk)?;
            let layout = self.run_head(0, chunk.len() as u64)?;
            all.extend(self.q.read(self.logits.view(layout)?).wait()?);
        }
        ensure!(all.iter().all(|logit| logit.is_finite()), NOT_FINITE);
        Ok(all)
    }

    /// Appends `tokens` to the text, and gives the likeliest token to follow. This is one wait for the device.
    pub fn next_token(&mut self, tokens: &[u32]) -> Result<u32> {
        self.check(tokens)?;
        tokens.chunks(CHUNK as usize).try_for_each(|chunk| self.run_layers(chunk))?;
        let (q, row) = (self.q, self.run_head((tokens.len() as u64 - 1) % CHUNK, 1)?);
        let logits = self.logits.view(row)?;
        q.argmax_rows(logits, &mut self.next)?;
        // NaN counts as the largest, so the winner's logit shows whether the pass went wrong.
        q.gather_rows(logits.t(), &self.next, self.next_logit.view_mut(MatLayout::row_major(1, 1))?)?;
        let (next, logit) = (q.read(&self.next), q.read(&self.next_logit));
        ensure!(logit.wait()?[0].is_finite(), NOT_FINITE);
        Ok(next.wait()?[0])
    }

    fn check(&self, tokens: &[u32]) -> Result<()> {
        let (len, context, vocabulary) =
            (self.past + tokens.len() as u64, self.context, self.weights.config.vocab_size);
        ensure!(!tokens.is_empty(), "the prompt has no tokens");
        ensure!(len <= context, "the text would have {len} tokens, but there is room for {context}");
        if let Some(id) = tokens.iter().find(|&&id| u64::from(id) >= vocabulary) {
            bail!("there is a token {id}, but vocab_size is {vocabulary}");
        }
        Ok(())
    }

    fn run_layers(&mut self, tokens: &[u32]) -> Result<()> {
        let (q, weights, count) = (self.q, self.weights, tokens.len() as u64);
        let hidden = MatLayout::row_major(count, weights.config.hidden_size);
        q.write(self.ids.slice_mut(..count)?, tokens)?;
        q.gather_rows(weights.embedding.view()?, self.ids.slice(..count)?, self.x.view_mut(hidden)?)?;
        for (index, layer) in weights.layers.iter().enumerate() {
            self.run_layer(index, layer, count)?;
        }
        self.past += count;
        Ok(())
    }

    /// `x += attention(norm(x)) Woᵀ`, and then `x += swiglu(norm(x) Wguᵀ) Wdᵀ`.
    fn run_layer(&mut self, index: usize, layer: &Layer, count: u64) -> Result<()> {
        let (q, config) = (self.q, &self.weights.config);
        let (heads, width, eps) = (config.num_attention_heads, config.head_dim(), config.rms_norm_eps);
        let [hidden, qkv, attended, gated] =
            [config.hidden_size, (heads + 2 * config.kv_heads()) * width, heads * width, config.intermediate_size]
                .map(|cols| MatLayout::row_major(count, cols));

        q.rms_norm_rows(self.x.view(hidden)?, eps, &layer.attention_norm, self.normed.view_mut(hidden)?)?;
        Gemm::new(self.normed.view(hidden)?, layer.qkv.view()?.t()).run(q, self.qkv.view_mut(qkv)?)?;
        self.rotate(count)?;
        self.attend(index, count)?;
        Gemm::new(self.attended.view(attended)?, layer.output.view()?.t())
            .beta(1.0)
            .run(q, self.x.view_mut(hidden)?)?;

        q.rms_norm_rows(self.x.view(hidden)?, eps, &layer.mlp_norm, self.normed.view_mut(hidden)?)?;
        Gemm::new(self.normed.view(hidden)?, layer.gate_up.view()?.t())
            .swiglu(SwiGlu::Halves)
            .run(q, self.gated.view_mut(gated)?)?;
        Gemm::new(self.gated.view(gated)?, layer.down.view()?.t()).beta(1.0).run(q, self.x.view_mut(hidden)?)?;
        Ok(())
    }

    /// The halves `[a, b]` of each query and key head become `[a cos - b sin, b cos + a sin]`.
    fn rotate(&mut self, count: u64) -> Result<()> {
        let (q, config) = (self.q, &self.weights.config);
        let (heads, width) = (config.num_attention_heads + config.kv_heads(), config.head_dim());
        // An entry for each token and a row for each head. The stride steps over the value heads.
        let token = MatLayout::row_major(heads, width);
        let from = self.qkv.view(token.batched(count, ((heads + config.kv_heads()) * width) as i64))?;
        let angles = MatLayout::strided(heads, width, 0, 1).offset(self.past * width).batched(count, width as i64);
        q.multiply(from, self.cos.view(angles)?, self.rotated.view_mut(token.packed(count))?)?;
        q.multiply(from, self.sin.view(angles)?, self.sine_term.view_mut(token.packed(count))?)?;

        // An entry for each head and a row for each half. A negative stride swaps them.
        let half = width / 2;
        let [halves, swapped] =
            [MatLayout::row_major(2, half), MatLayout::strided(2, half, -(half as i64), 1).offset(half)]
                .map(|head| head.batched(count * heads, width as i64));
        Ok(q.axpby(1.0, self.sine_term.view(swapped)?, 1.0, self.rotated.view_mut(halves)?)?)
    }

    /// Caches the new keys and values. Then each head computes `softmax(Q Kᵀ / sqrt(width) + mask) V`.
    fn attend(&mut self, index: usize, count: u64) -> Result<()> {
        let (q, config, [keys, values]) = (self.q, &self.weights.config, &mut self.caches[index]);
        let (heads, kv_heads, width) = (config.num_attention_heads, config.kv_heads(), config.head_dim());
        let (q_cols, kv_cols, seen) = (heads * width, kv_heads * width, self.past + count);

        let last_cols = |before: u64| MatLayout::strided(count, kv_cols, (before + kv_cols) as i64, 1).offset(before);
        let new_rows = MatLayout::row_major(count, kv_cols).offset(self.past * kv_cols);
        q.copy(self.rotated.view(last_cols(q_cols))?, keys.view_mut(new_rows)?)?;
        q.copy(self.qkv.view(last_cols(q_cols + kv_cols))?, values.view_mut(new_rows)?)?;

        // An entry for each query head. A first batch axis of stride 0 repeats a cached head for those that share it.
        let head = |rows: u64, stride: u64| MatLayout::strided(rows, width, stride as i64, 1);
        let by_head = |stride: u64| head(count, stride).batched(heads, width as i64);
        let cached = head(seen, kv_cols).batched(heads / kv_heads, 0).batched(kv_heads, width as i64);
        let scores = MatLayout::strided(count, seen, padded(seen) as i64, 1).packed(heads);
        // Each row starts one element earlier than the last, and so has one more zero.
        let mask = MatLayout::strided(count, seen, -1, 1).offset(self.context - 1 - self.past).batched(heads, 0);

        Gemm::new(self.rotated.view(by_head(q_cols + kv_cols))?, keys.view(cached)?.t())
            .alpha((width as f32).sqrt().recip())
            .c(self.mask.view(mask)?)
            .run(q, self.scores.view_mut(scores)?)?;
        q.softmax_rows(self.scores.view(scores)?, self.shares.view_mut(scores)?)?;
        Gemm::new(self.shares.view(scores)?, values.view(cached)?).run(q, self.attended.view_mut(by_head(q_cols))?)?;
        Ok(())
    }

    /// `logits = norm(x) Wᵀ`, for `count` rows of the last pass from `first` on. Gives the logits' layout.
    fn run_head(&mut self, first: u64, count: u64) -> Result<MatLayout> {
        let (q, Weights { config, embedding, norm, head, .. }) = (self.q, self.weights);
        let [hidden, logits] = [config.hidden_size, config.vocab_size].map(|cols| MatLayout::row_major(count, cols));
        let x = self.x.view(hidden.offset(first * config.hidden_size))?;
        q.rms_norm_rows(x, config.rms_norm_eps, norm, self.normed.view_mut(hidden)?)?;
        let head = head.as_ref().unwrap_or(embedding);
        Gemm::new(self.normed.view(hidden)?, head.view()?.t()).run(q, self.logits.view_mut(logits)?)?;
        Ok(logits)
    }
}

/// Kernels move four elements at a time if each row starts at a multiple of four.
fn padded(len: u64) -> u64 {
    len.next_multiple_of(4)
}
