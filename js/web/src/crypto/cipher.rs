//! AES in the modes GCM, CBC and CTR, fed piece by piece.
//!
//! GCM is put together from its counter mode and GHASH. The crates that offer it whole take the
//! message at once and a nonce of a fixed size, and Node's callers rely on neither.

use aes::{
    Aes128, Aes192, Aes256, Block,
    cipher::{
        BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit, StreamCipher,
        block_padding::{Padding, Pkcs7},
        consts::U16,
    },
};
use ghash::{GHash, universal_hash::UniversalHash};
use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Text, Thrown};
use rquickjs::{Result, convert::List};
use subtle::ConstantTimeEq;

use crate::opaque::{Fallible, Opaque, Outcome};

const BLOCK: usize = 16;

pub(super) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    type Held = Opaque<Mutex<Cipher>>;
    ops.pure("cipher", |mode: Text, encrypt, key: Bytes, iv: Bytes| {
        let mode = match key.len() {
            16 => Mode::new::<Aes128>(&mode, encrypt, &key, &iv),
            24 => Mode::new::<Aes192>(&mode, encrypt, &key, &iv),
            _ => Mode::new::<Aes256>(&mode, encrypt, &key, &iv),
        };
        let invalid = || Thrown::type_error("Invalid initialization vector").code("ERR_CRYPTO_INVALID_IV");
        Fallible(mode.map(|mode| Held::new(Mutex::new(Cipher { mode, encrypt, held: Vec::new() }))).ok_or_else(invalid))
    })?;
    ops.pure("cipherUpdate", |cipher: Held, data: Bytes| Bytes(cipher.lock().update(data.0)))?;
    ops.pure("cipherFinal", |cipher: Held, pad, associated: Bytes, tag: Option<Bytes>| {
        let ending = cipher.lock().finish(pad, &associated, &tag.unwrap_or_default());
        Fallible(ending.map(|(rest, tag)| List((Bytes(rest), Bytes(tag)))))
    })
}

struct Cipher {
    mode: Mode,
    encrypt: bool,
    /// In CBC, the input that may be the last block. In GCM, all ciphertext, for the tag.
    held: Vec<u8>,
}

/// Transforms bytes in place.
type Apply = Box<dyn FnMut(&mut [u8]) + Send>;

enum Mode {
    Ctr(Apply),
    Cbc(Apply),
    Gcm { apply: Apply, hash_key: Block, mask: Block },
}

impl Mode {
    fn new<Aes>(name: &str, encrypt: bool, key: &[u8], iv: &[u8]) -> Option<Self>
    where
        Aes: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + KeyInit + Send + 'static,
    {
        Some(match name {
            "ctr" => {
                let mut stream = ctr::Ctr128BE::<Aes>::new_from_slices(key, iv).ok()?;
                Self::Ctr(Box::new(move |data| stream.apply_keystream(data)))
            }
            "cbc" if encrypt => {
                let mut chain = cbc::Encryptor::<Aes>::new_from_slices(key, iv).ok()?;
                Self::Cbc(Box::new(move |data| chain.encrypt_blocks(Block::slice_as_chunks_mut(data).0)))
            }
            "cbc" => {
                let mut chain = cbc::Decryptor::<Aes>::new_from_slices(key, iv).ok()?;
                Self::Cbc(Box::new(move |data| chain.decrypt_blocks(Block::slice_as_chunks_mut(data).0)))
            }
            _ => {
                let (mut hash_key, mut mask) = (Block::default(), Block::default());
                Aes::new_from_slice(key).ok()?.encrypt_block(&mut hash_key);
                let counter = match iv.len() {
                    0 => return None,
                    12 => [iv, &1u32.to_be_bytes()].concat(),
                    _ => ghash(&hash_key, &[], iv).to_vec(),
                };
                let mut stream = ctr::Ctr32BE::<Aes>::new_from_slices(key, &counter).ok()?;
                stream.apply_keystream(&mut mask);
                Self::Gcm { apply: Box::new(move |data| stream.apply_keystream(data)), hash_key, mask }
            }
        })
    }
}

impl Cipher {
    fn update(&mut self, mut data: Vec<u8>) -> Vec<u8> {
        match &mut self.mode {
            Mode::Ctr(apply) => apply(&mut data),
            Mode::Gcm { apply, .. } if self.encrypt => {
                apply(&mut data);
                self.held.extend(&data);
            }
            Mode::Gcm { apply, .. } => {
                self.held.extend(&data);
                apply(&mut data);
            }
            Mode::Cbc(apply) => {
                self.held.append(&mut data);
                // Decryption keeps a whole block back, since that one may hold the padding.
                let ready = self.held.len().saturating_sub(usize::from(!self.encrypt)) / BLOCK * BLOCK;
                data.extend(self.held.drain(..ready));
                apply(&mut data);
            }
        }
        data
    }

    /// Gives the rest of the output and, in GCM, the tag.
    fn finish(&mut self, pad: bool, associated: &[u8], expected: &[u8]) -> Outcome<(Vec<u8>, Vec<u8>)> {
        let mut held = std::mem::take(&mut self.held);
        match &mut self.mode {
            Mode::Ctr(_) => Ok((held, Vec::new())),
            Mode::Gcm { hash_key, mask, .. } => {
                let tag: Vec<u8> = ghash(hash_key, associated, &held).iter().zip(*mask).map(|(a, b)| a ^ b).collect();
                let genuine =
                    matches!(expected.len(), 4 | 8 | 12..=BLOCK) && bool::from(tag[..expected.len()].ct_eq(expected));
                if !self.encrypt && !genuine {
                    return Err(Thrown::new("Unsupported state or unable to authenticate data"));
                }
                Ok((Vec::new(), tag))
            }
            Mode::Cbc(apply) => {
                if pad && self.encrypt {
                    let used = held.len();
                    held.resize(BLOCK, 0);
                    Pkcs7::raw_pad(&mut held, used);
                }
                if held.len() != BLOCK && (pad || !held.is_empty()) {
                    return Err(Thrown::new("wrong final block length").code("ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH"));
                }
                apply(&mut held);
                if pad && !self.encrypt {
                    held = Pkcs7::raw_unpad(&held)
                        .map_err(|_| Thrown::new("bad decrypt").code("ERR_OSSL_BAD_DECRYPT"))?
                        .to_vec();
                }
                Ok((held, Vec::new()))
            }
        }
    }
}

fn ghash(key: &Block, associated: &[u8], data: &[u8]) -> Block {
    let mut hash = GHash::new(key);
    let lengths = [associated, data].map(|part| (part.len() as u64 * 8).to_be_bytes());
    for part in [associated, data, lengths.as_flattened()] {
        hash.update_padded(part);
    }
    hash.finalize()
}
