//! The non-cryptographic hashes of `Bun.hash`.

use plugfold_sandbox::{Bytes, Ops, Text};
use rquickjs::Result;
use xxhash_rust::{xxh3, xxh32, xxh64};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    // Seeds and results travel as decimal text, which holds all 64 bits.
    ops.pure("checksum", |algorithm: Text, data: Bytes, seed: Text| {
        let seed: u64 = seed.parse().ok()?;
        let hash = match &*algorithm {
            "wyhash" => wyhash(&data, seed),
            "adler32" => adler2::adler32_slice(&data).into(),
            "crc32" => crc32(&data, seed as u32).into(),
            "xxHash32" => xxh32::xxh32(&data, seed as u32).into(),
            "xxHash64" => xxh64::xxh64(&data, seed),
            "xxHash3" => xxh3::xxh3_64_with_seed(&data, seed),
            _ => return None,
        };
        Some(hash.to_string())
    })
}

pub(crate) fn crc32(data: &[u8], start: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(start);
    hasher.update(data);
    hasher.finalize()
}

/// wyhash in its fourth final version. Plugins store these values, and the `wyhash` crate stops at
/// the third, which gives others.
fn wyhash(data: &[u8], seed: u64) -> u64 {
    const SECRET: [u64; 4] =
        [0xa076_1d64_78bd_642f, 0xe703_7ed1_a0b4_28db, 0x8ebc_6af0_9c88_c6e3, 0x5899_65cc_7537_4cc3];
    let multiply = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        (product as u64, (product >> 64) as u64)
    };
    let mix = |a, b| {
        let (low, high) = multiply(a, b);
        low ^ high
    };
    let read = |at: usize, size: usize| data[at..at + size].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let round = |at: usize, secret: u64, state: u64| mix(read(at, 8) ^ secret, read(at + 8, 8) ^ state);

    let length = data.len();
    let mut state = seed ^ mix(seed ^ SECRET[0], SECRET[1]);
    let (a, b) = match length {
        0 => (0, 0),
        1..4 => (read(0, 1) << 16 | read(length / 2, 1) << 8 | read(length - 1, 1), 0),
        4..=16 => {
            let step = length / 8 * 4;
            (read(0, 4) << 32 | read(step, 4), read(length - 4, 4) << 32 | read(length - 4 - step, 4))
        }
        _ => {
            let (mut lanes, wide) = ([state; 3], (length - 1) / 48 * 48);
            for at in (0..wide).step_by(16) {
                let lane = at / 16 % 3;
                lanes[lane] = round(at, SECRET[lane + 1], lanes[lane]);
            }
            state = lanes[0] ^ lanes[1] ^ lanes[2];
            state = (wide..length - 16).step_by(16).fold(state, |state, at| round(at, SECRET[1], state));
            (read(length - 16, 8), read(length - 8, 8))
        }
    };
    let (low, high) = multiply(a ^ SECRET[1], b ^ state);
    mix(low ^ SECRET[0] ^ length as u64, high ^ SECRET[1])
}
