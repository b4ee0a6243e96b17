//! Hashes, ciphers, signatures and random numbers.

pub(crate) mod checksum;
mod cipher;
mod hash;
pub(crate) mod keys;
mod sign;

use plugfold_sandbox::{Bytes, Ops, Thrown};
use rquickjs::Result;
use subtle::ConstantTimeEq;

use crate::opaque::{Fallible, Outcome, zeroed};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("equal", |a: Bytes, b: Bytes| bool::from(a.ct_eq(&b)))?;
    hash::ops(ops)?;
    cipher::ops(ops)
}

/// A table of its own, since libraries want random numbers far more often than the rest.
pub(crate) fn random_ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("bytes", |length| Fallible(random(length)))?;
    ops.sync("uuid", || uuid::Uuid::new_v4().to_string())
}

fn random(length: usize) -> Outcome<Bytes> {
    let mut bytes = zeroed(length)?;
    getrandom::fill(&mut bytes).map_err(Thrown::new)?;
    Ok(Bytes(bytes))
}
