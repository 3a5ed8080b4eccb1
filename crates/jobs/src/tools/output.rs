use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// What a tool answered.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolOutput {
    /// For a model. [`Tools::call`](super::Tools::call) cuts it to the policy's limit.
    pub text: String,
    /// For a program, and not cut with the text.
    pub structured: Value,
    /// For a model that can see.
    pub images: Vec<Image>,
    /// Whether the tool ran but reports a failure. A command that exits with 1 is not one.
    pub is_error: bool,
}

/// A picture in a [`ToolOutput`].
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in base64.
    pub base64: String,
}

impl ToolOutput {
    /// Text for a model and a value for a program.
    pub fn new(text: impl Into<String>, structured: Value) -> Self {
        Self { text: text.into(), structured, images: Vec::new(), is_error: false }
    }

    /// Adds a picture.
    pub fn with_image(mut self, media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        self.images.push(Image { media_type: media_type.into(), base64: base64.into() });
        self
    }

    /// Sets [`is_error`](Self::is_error).
    pub fn failed(self, is_error: bool) -> Self {
        Self { is_error, ..self }
    }
}
