//! The secret that admits a caller to a cluster's gRPC and HTTP services.

use std::fmt;
use std::path::Path;

use crate::{BlockKey, Context, Result, durable, error};

/// Held as a BLAKE3 hash value, whose comparison takes constant time.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential(blake3::Hash);

impl Credential {
    pub fn generate() -> Self {
        let mut secret = [0; blake3::OUT_LEN];
        getrandom::fill(&mut secret).expect("Linux always supplies random bytes");
        Self(secret.into())
    }

    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).context(|| path.display())?;
        let secret = blake3::Hash::from_hex(text.trim())
            .map_err(|_| error!(Corrupt, "{} does not hold a credential", path.display()))?;
        Ok(Self(secret))
    }

    /// Writes the credential where only its owner can read it.
    pub fn save(&self, path: &Path) -> Result<()> {
        durable::replace_file(path, format!("{}\n", self.0).as_bytes())
    }

    /// The value of the `authorization` header.
    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Checks the value of a caller's `authorization` header.
    pub fn admit(&self, header: Option<&[u8]>) -> Result<()> {
        let offered = header.and_then(|header| header.strip_prefix(b"Bearer "));
        match offered.and_then(|hex| blake3::Hash::from_hex(hex).ok()) {
            Some(secret) if secret == self.0 => Ok(()),
            _ => Err(error!(
                Unauthenticated,
                "the credential is missing or is not this cluster's; check DFS_HOME"
            )),
        }
    }

    /// The key with which this cluster signs block tokens.
    pub fn block_key(&self) -> BlockKey {
        BlockKey::new(blake3::derive_key("dfs block token key 1", self.0.as_bytes()))
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_the_saved_secret_is_admitted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("credential");
        let credential = Credential::generate();
        credential.save(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);

        let loaded = Credential::load(&path).unwrap();
        assert!(credential.admit(Some(loaded.bearer().as_bytes())).is_ok());
        assert!(credential.admit(Some(Credential::generate().bearer().as_bytes())).is_err());
        assert!(credential.admit(None).is_err());
    }
}
