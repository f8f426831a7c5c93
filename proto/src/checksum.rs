//! CRC32C over 512-byte chunks, stored and sent as big-endian words.

pub const CHUNK_BYTES: usize = 512;
pub const CRC_BYTES: usize = 4;

pub fn crc32c(data: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(data)
}

/// The checksum of some bytes and then `data`, given the checksum of those bytes (0 for none).
pub fn extend_crc32c(crc: u32, data: &[u8]) -> u32 {
    let algorithm = crc_fast::CrcAlgorithm::Crc32Iscsi;
    let mut digest = crc_fast::Digest::new_with_init_state(algorithm, u64::from(!crc));
    digest.update(data);
    digest.finalize() as u32
}

/// The size of the checksums that cover so much data.
pub const fn checksums_len(data_bytes: usize) -> usize {
    data_bytes.div_ceil(CHUNK_BYTES) * CRC_BYTES
}

/// Appends the checksum of each chunk of `data`; the last chunk may be short.
pub fn append_checksums(data: &[u8], checksums: &mut impl bytes::BufMut) {
    for chunk in data.chunks(CHUNK_BYTES) {
        checksums.put_u32(crc32c(chunk));
    }
}

/// The offset of the first chunk whose checksum is wrong or missing.
pub fn first_bad_chunk(data: &[u8], checksums: &[u8]) -> Option<usize> {
    let mut expected = checksums.chunks_exact(CRC_BYTES);
    data.chunks(CHUNK_BYTES)
        .position(|chunk| expected.next() != Some(&crc32c(chunk).to_be_bytes()))
        .map(|index| index * CHUNK_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_castagnoli_polynomial() {
        assert_eq!(crc32c(b"123456789"), 0xE306_9283);
        assert_eq!(extend_crc32c(extend_crc32c(0, b"1234"), b"56789"), 0xE306_9283);
    }

    #[test]
    fn a_flipped_bit_or_a_missing_checksum_is_found() {
        let mut data = vec![7; 1300];
        let mut checksums = Vec::new();
        append_checksums(&data, &mut checksums);
        assert_eq!(first_bad_chunk(&data, &checksums), None);
        assert_eq!(first_bad_chunk(&data, &checksums[..8]), Some(1024));
        data[600] ^= 1;
        assert_eq!(first_bad_chunk(&data, &checksums), Some(512));
    }
}
