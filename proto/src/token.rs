//! Block tokens: the namenode's signed word that a user may read or write one block for a while.
//!
//! A token is the signature (32 bytes), then the expiry (8), the access (1) and the user's name.

use bytes::Bytes;

use crate::{BlockId, Result, bail, error};

/// `Write` includes `Read`: a writer reads back and copies its own unfinished replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read = 1,
    Write = 2,
}

/// The key that a namenode shares with its datanodes.
#[derive(Clone)]
pub struct BlockKey([u8; blake3::KEY_LEN]);

impl BlockKey {
    pub fn new(key: [u8; blake3::KEY_LEN]) -> Self {
        Self(key)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn issue(&self, block: BlockId, user: &str, access: Access, expires_ms: u64) -> Bytes {
        let claims = [&expires_ms.to_be_bytes()[..], &[access as u8], user.as_bytes()].concat();
        [self.sign(block, &claims).as_bytes(), &claims[..]].concat().into()
    }

    pub fn check(&self, token: &[u8], block: BlockId, access: Access, now_ms: u64) -> Result<()> {
        let refused = || error!(PermissionDenied, "the token is not valid for {block}");
        let (signature, claims) = token.split_first_chunk().ok_or_else(refused)?;
        let (expires_ms, rest) = claims.split_first_chunk().ok_or_else(refused)?;
        let granted = *rest.first().ok_or_else(refused)?;
        if self.sign(block, claims) != *signature || granted < access as u8 {
            return Err(refused());
        }
        if u64::from_be_bytes(*expires_ms) < now_ms {
            bail!(PermissionDenied, "the token for {block} has expired");
        }
        Ok(())
    }

    fn sign(&self, block: BlockId, claims: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.0).update(&block.0.to_be_bytes()).update(claims).finalize()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_one_block_one_way_for_a_while() {
        let key = BlockKey::new([1; 32]);
        let token = key.issue(BlockId(7), "reader", Access::Read, 1000);
        assert!(key.check(&token, BlockId(7), Access::Read, 1000).is_ok());
        assert!(key.check(&token, BlockId(7), Access::Read, 1001).is_err());
        assert!(key.check(&token, BlockId(7), Access::Write, 0).is_err());
        assert!(key.check(&token, BlockId(8), Access::Read, 0).is_err());
        assert!(BlockKey::new([2; 32]).check(&token, BlockId(7), Access::Read, 0).is_err());
        for index in 0..token.len() {
            let mut changed = token.to_vec();
            changed[index] ^= 3;
            assert!(key.check(&changed, BlockId(7), Access::Read, 0).is_err());
            assert!(key.check(&token[..index], BlockId(7), Access::Read, 0).is_err());
        }
    }
}
