//! Hadoop's three ways to write the value of an extended attribute as text.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use dfs_proto::{Error, Result, bail, error, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XattrEncoding {
    /// In double quotes.
    Text,
    /// After `0x`.
    Hex,
    /// After `0s`.
    Base64,
}

impl XattrEncoding {
    pub fn encode(self, value: &[u8]) -> String {
        match self {
            Self::Text => format!("\"{}\"", String::from_utf8_lossy(value)),
            Self::Hex => format!("0x{}", hex::encode(value)),
            Self::Base64 => format!("0s{}", BASE64_STANDARD.encode(value)),
        }
    }

    /// Reads any of the three. Text need not have its quotes.
    pub fn decode(text: &str) -> Result<Bytes> {
        let bytes = match text.as_bytes() {
            [b'0', b'x' | b'X', digits @ ..] => hex::decode(digits).ok(),
            [b'0', b's' | b'S', digits @ ..] => BASE64_STANDARD.decode(digits).ok(),
            [b'"', text @ .., b'"'] | text => Some(text.to_vec()),
        };
        let wrong =
            || error!(InvalidInput, "0x needs hex and 0s base64; put text in double quotes");
        bytes.map(Bytes::from).ok_or_else(wrong)
    }
}

impl FromStr for XattrEncoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "hex" => Ok(Self::Hex),
            "base64" => Ok(Self::Base64),
            _ => bail!(InvalidInput, "'{}' is not text, hex or base64", excerpt(name)),
        }
    }
}
