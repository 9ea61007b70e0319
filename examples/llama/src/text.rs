//! From a prompt to tokens, and from tokens to text.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use tokenizers::{DecodeOptions, EncodeOptions, Override, Tokenizer};

/// What SmolLM2's chat template says when the caller gives no system message.
const SYSTEM: &str = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

pub struct Text {
    tokenizer: Tokenizer,
    /// The token that ends a turn, if the tokenizer has ChatML's markers.
    pub end_of_turn: Option<u32>,
}

impl Text {
    /// Reads `tokenizer.json` in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("tokenizer.json");
        let read = || tokenizers::from_bytes(std::fs::read(&path)?);
        let tokenizer = read().map_err(|e| anyhow!(e)).with_context(|| path.display().to_string())?;
        let end_of_turn = tokenizer.token_to_id("<|im_start|>").and(tokenizer.token_to_id("<|im_end|>"));
        Ok(Self { tokenizer, end_of_turn })
    }

    /// The prompt as a user's turn in a chat, or as it is if the tokenizer has no markers for that.
    pub fn encode(&self, prompt: &str) -> Result<Vec<u32>> {
        let (text, mut options) = if self.end_of_turn.is_some() {
            let turn = |role, words| format!("<|im_start|>{role}\n{words}<|im_end|>\n");
            (turn("system", SYSTEM) + &turn("user", prompt) + "<|im_start|>assistant\n", EncodeOptions::no_specials())
        } else {
            (prompt.to_owned(), EncodeOptions::default())
        };
        // The file may ask for either, which would change the prompt in silence.
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encodings = self.tokenizer.encode(text.as_str(), &options).wait().map_err(|e| anyhow!(e))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }

    /// Turns each token after `prompt` into text, which is empty while a character is incomplete.
    pub fn decoder(&self, prompt: &[u32]) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.tokenizer.decode_stream(prompt.to_vec(), DecodeOptions::default());
        move |token| Ok(stream.step(&[token]).map_err(|e| anyhow!(e))?.unwrap_or_default())
    }
}
