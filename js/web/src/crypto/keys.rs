//! Asymmetric keys, between PEM, DER and JWK. A private key is kept as PKCS #8, a public one as SPKI.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown};
use ring::{rand::SystemRandom, signature};
use rquickjs::{Ctx, IntoJs, Result, Value};
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Deserialize;
use serde_json::json;
use yasna::{DERWriter, Tag, models::ObjectIdentifier};

use crate::opaque::{Fallible, Outcome, record};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    let unreadable = || {
        let message = "The key is not an unencrypted RSA (2048 bits or more), P-256, P-384 or Ed25519 key";
        Thrown::new(message).code("ERR_OSSL_UNSUPPORTED")
    };
    ops.pure("read", move |key: Bytes| Fallible(read(&key).ok_or_else(unreadable)))?;
    ops.pure("fromJwk", move |jwk: Serde<serde_json::Value>| Fallible(from_jwk(&jwk.0).ok_or_else(unreadable)))?;
    ops.pure("publicJwk", |spki: Bytes| Public::parse(&spki).and_then(|public| public.jwk()).map(Serde))?;
    ops.sync("generate", |kind: Text| Fallible(generate(&kind)))?;
    super::sign::ops(ops)
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub(super) enum Kind {
    #[serde(rename = "rsa")]
    Rsa,
    #[serde(rename = "P-256")]
    P256,
    #[serde(rename = "P-384")]
    P384,
    #[serde(rename = "ed25519")]
    Ed25519,
}

pub(super) struct Public {
    kind: Kind,
    /// As ring takes it: PKCS #1 for RSA, otherwise the point.
    pub(super) key: Vec<u8>,
}

struct Pair {
    private: Option<Vec<u8>>,
    public: Public,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Rsa, Self::P256, Self::P384, Self::Ed25519];

    fn name(self) -> &'static str {
        ["rsa", "P-256", "P-384", "ed25519"][self as usize]
    }

    /// The DER of its AlgorithmIdentifier.
    fn identifier(self) -> Vec<u8> {
        const EC: &[u64] = &[1, 2, 840, 10045, 2, 1];
        let oids: &[&[u64]] = match self {
            Self::Rsa => &[&[1, 2, 840, 113_549, 1, 1, 1]],
            Self::P256 => &[EC, &[1, 2, 840, 10045, 3, 1, 7]],
            Self::P384 => &[EC, &[1, 3, 132, 0, 34]],
            Self::Ed25519 => &[&[1, 3, 101, 112]],
        };
        sequence(|fields| {
            oids.iter().for_each(|oid| fields.next().write_oid(&ObjectIdentifier::from_slice(oid)));
            if self == Self::Rsa {
                fields.next().write_null();
            }
        })
    }

    fn pkcs8(self, key: &[u8]) -> Vec<u8> {
        sequence(|fields| {
            fields.next().write_u8(0);
            fields.next().write_der(&self.identifier());
            fields.next().write_bytes(key);
        })
    }
}

impl Public {
    pub(super) fn parse(spki: &[u8]) -> Option<Self> {
        let fields = yasna::parse_der(spki, |der| {
            der.read_sequence(|fields| Ok((fields.next().read_der()?, fields.next().read_bitvec_bytes()?.0)))
        });
        let (identifier, key) = fields.ok()?;
        Some(Self { kind: Kind::ALL.into_iter().find(|kind| kind.identifier() == identifier)?, key })
    }

    fn spki(&self) -> Vec<u8> {
        sequence(|fields| {
            fields.next().write_der(&self.kind.identifier());
            bits(fields.next(), &self.key);
        })
    }

    /// An RSA key's modulus and exponent, without leading zeros.
    fn numbers(&self) -> Option<Vec<Vec<u8>>> {
        let numbers = yasna::parse_der(&self.key, |der| der.collect_sequence_of(|number| number.read_bigint_bytes()));
        Some(
            numbers
                .ok()?
                .into_iter()
                .map(|(bytes, _)| bytes.into_iter().skip_while(|&byte| byte == 0).collect())
                .collect(),
        )
    }

    fn jwk(&self) -> Option<serde_json::Value> {
        let text = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        Some(match self.kind {
            Kind::Rsa => {
                let [n, e] = self.numbers()?.try_into().ok()?;
                json!({"kty": "RSA", "n": text(&n), "e": text(&e)})
            }
            Kind::Ed25519 => json!({"kty": "OKP", "crv": "Ed25519", "x": text(&self.key)}),
            curve => {
                let (x, y) = self.key.get(1..)?.split_at(self.key.len() / 2);
                json!({"kty": "EC", "crv": curve.name(), "x": text(x), "y": text(y)})
            }
        })
    }
}

fn read(input: &[u8]) -> Option<Pair> {
    let spki = SubjectPublicKeyInfoDer::from_pem_slice(input).unwrap_or_else(|_| input.into());
    if let Some(public) = Public::parse(&spki) {
        return Some(Pair { private: None, public });
    }
    let private = PrivateKeyDer::from_pem_slice(input).ok().or_else(|| input.try_into().ok())?;
    let public = Public::parse(&rustls::crypto::ring::sign::any_supported_type(&private).ok()?.public_key()?)?;
    let pkcs8 = match &private {
        PrivateKeyDer::Pkcs8(key) => key.secret_pkcs8_der().to_vec(),
        bare => public.kind.pkcs8(bare.secret_der()),
    };
    Some(Pair { private: Some(pkcs8), public })
}

fn from_jwk(jwk: &serde_json::Value) -> Option<Pair> {
    let field = |name: &str| BASE64_URL_SAFE_NO_PAD.decode(jwk[name].as_str()?.trim_end_matches('=')).ok();
    let numbers = |version: Option<u8>, names: &[&str]| {
        let numbers: Vec<_> = names.iter().map(|name| field(name)).collect::<Option<_>>()?;
        Some(sequence(|fields| {
            version.into_iter().for_each(|version| fields.next().write_u8(version));
            numbers.iter().for_each(|number| fields.next().write_bigint_bytes(number, true));
        }))
    };
    let name = jwk.get("crv").unwrap_or(&jwk["kty"]).as_str()?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))?;
    let key = match kind {
        Kind::Rsa => numbers(None, &["n", "e"])?,
        Kind::Ed25519 => field("x")?,
        _ => [vec![4], field("x")?, field("y")?].concat(),
    };
    let Some(secret) = field("d") else { return Some(Pair { private: None, public: Public { kind, key } }) };
    read(&kind.pkcs8(&match kind {
        Kind::Rsa => numbers(Some(0), &["n", "e", "d", "p", "q", "dp", "dq", "qi"])?,
        Kind::Ed25519 => yasna::construct_der(|der| der.write_bytes(&secret)),
        _ => sequence(|fields| {
            fields.next().write_u8(1);
            fields.next().write_bytes(&secret);
            fields.next().write_tagged(Tag::context(1), |der| bits(der, &key));
        }),
    }))
}

fn generate(kind: &str) -> Outcome<Pair> {
    let on_curve =
        |curve| Some(signature::EcdsaKeyPair::generate_pkcs8(curve, &SystemRandom::new()).ok()?.as_ref().to_vec());
    let pkcs8 = match kind {
        "P-256" => on_curve(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
        "P-384" => on_curve(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
        // ring would write PKCS #8 version 2, which other programs do not read.
        "ed25519" => {
            let seed = super::random(32)?;
            Some(Kind::Ed25519.pkcs8(&yasna::construct_der(|der| der.write_bytes(&seed))))
        }
        _ => None,
    };
    let unsupported =
        || Thrown::new(format!("Generating a key of type {kind} is not supported")).code("ERR_NOT_SUPPORTED");
    pkcs8.and_then(|pkcs8| read(&pkcs8)).ok_or_else(unsupported)
}

fn sequence(write: impl FnOnce(&mut yasna::DERWriterSeq<'_>)) -> Vec<u8> {
    yasna::construct_der(|der| der.write_sequence(write))
}

fn bits(der: DERWriter<'_>, bytes: &[u8]) {
    der.write_bitvec_bytes(bytes, bytes.len() * 8);
}

impl<'js> IntoJs<'js> for Pair {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        record!(ctx,
            "kind" => self.public.kind.name(),
            "private" => self.private.map(Bytes),
            "public" => Bytes(self.public.spki()),
            "bits" => self.public.numbers().and_then(|numbers| Some(numbers.first()?.len() * 8)),
        )
    }
}
