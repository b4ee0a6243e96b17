//! Making and checking signatures.

use plugfold_sandbox::{Bytes, Ops, Serde, Thrown};
use ring::{
    rand::SystemRandom,
    signature::{self as scheme, EcdsaKeyPair, Ed25519KeyPair, RsaKeyPair, UnparsedPublicKey, VerificationAlgorithm},
};
use rquickjs::Result;
use serde::Deserialize;

use super::keys::{Kind, Public};
use crate::opaque::{Fallible, Outcome};

pub(super) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("sign", |choice: Serde<Choice>, pkcs8: Bytes, data: Bytes| {
        let signed = choice.0.scheme().map(|(signer, _)| signer.sign(&pkcs8, &data));
        Fallible(signed.and_then(|signature| signature.map(Bytes).ok_or_else(|| Thrown::new("The key cannot sign"))))
    })?;
    ops.pure("verify", |choice: Serde<Choice>, spki: Bytes, data: Bytes, signature: Bytes| {
        Fallible(choice.0.scheme().map(|(_, verifier)| {
            Public::parse(&spki)
                .is_some_and(|public| UnparsedPublicKey::new(verifier, public.key).verify(&data, &signature).is_ok())
        }))
    })
}

#[derive(Deserialize)]
struct Choice {
    kind: Kind,
    hash: String,
    pss: bool,
    /// Whether an ECDSA signature is its two numbers side by side, not DER.
    fixed: bool,
}

enum Signer {
    Rsa(&'static dyn scheme::RsaEncoding),
    Ecdsa(&'static scheme::EcdsaSigningAlgorithm),
    Ed25519,
}

impl Choice {
    fn scheme(&self) -> Outcome<(Signer, &'static dyn VerificationAlgorithm)> {
        use Signer::{Ecdsa, Rsa};
        Ok(match (self.kind, self.hash.as_str(), if self.kind == Kind::Rsa { self.pss } else { self.fixed }) {
            (Kind::Rsa, "sha256", false) => (Rsa(&scheme::RSA_PKCS1_SHA256), &scheme::RSA_PKCS1_2048_8192_SHA256),
            (Kind::Rsa, "sha384", false) => (Rsa(&scheme::RSA_PKCS1_SHA384), &scheme::RSA_PKCS1_2048_8192_SHA384),
            (Kind::Rsa, "sha512", false) => (Rsa(&scheme::RSA_PKCS1_SHA512), &scheme::RSA_PKCS1_2048_8192_SHA512),
            (Kind::Rsa, "sha256", true) => (Rsa(&scheme::RSA_PSS_SHA256), &scheme::RSA_PSS_2048_8192_SHA256),
            (Kind::Rsa, "sha384", true) => (Rsa(&scheme::RSA_PSS_SHA384), &scheme::RSA_PSS_2048_8192_SHA384),
            (Kind::Rsa, "sha512", true) => (Rsa(&scheme::RSA_PSS_SHA512), &scheme::RSA_PSS_2048_8192_SHA512),
            (Kind::P256, "sha256", false) => {
                (Ecdsa(&scheme::ECDSA_P256_SHA256_ASN1_SIGNING), &scheme::ECDSA_P256_SHA256_ASN1)
            }
            (Kind::P256, "sha256", true) => {
                (Ecdsa(&scheme::ECDSA_P256_SHA256_FIXED_SIGNING), &scheme::ECDSA_P256_SHA256_FIXED)
            }
            (Kind::P384, "sha384", false) => {
                (Ecdsa(&scheme::ECDSA_P384_SHA384_ASN1_SIGNING), &scheme::ECDSA_P384_SHA384_ASN1)
            }
            (Kind::P384, "sha384", true) => {
                (Ecdsa(&scheme::ECDSA_P384_SHA384_FIXED_SIGNING), &scheme::ECDSA_P384_SHA384_FIXED)
            }
            (Kind::Ed25519, ..) => (Signer::Ed25519, &scheme::ED25519),
            (_, hash, _) => {
                let message = format!("Signatures with {hash} are not supported for this kind of key");
                return Err(Thrown::new(message).code("ERR_CRYPTO_INVALID_DIGEST"));
            }
        })
    }
}

impl Signer {
    fn sign(&self, pkcs8: &[u8], data: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        Some(match *self {
            Self::Rsa(padding) => {
                let key = RsaKeyPair::from_pkcs8(pkcs8).ok()?;
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(padding, &random, data, &mut signature).ok()?;
                signature
            }
            Self::Ecdsa(curve) => {
                EcdsaKeyPair::from_pkcs8(curve, pkcs8, &random).ok()?.sign(&random, data).ok()?.as_ref().to_vec()
            }
            Self::Ed25519 => Ed25519KeyPair::from_pkcs8_maybe_unchecked(pkcs8).ok()?.sign(data).as_ref().to_vec(),
        })
    }
}
