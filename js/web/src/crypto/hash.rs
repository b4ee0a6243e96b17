//! Digests, HMACs and key derivation.

use hmac::{
    EagerHash, Hmac, KeyInit,
    digest::{FixedOutput, Update},
};
use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Text, Thrown, blocking};
use rquickjs::Result;

use crate::opaque::{Fallible, LARGEST, Opaque, Outcome, zeroed};

type Held = Opaque<Mutex<Box<dyn Hasher>>>;

static ALGORITHMS: [Algorithm; 8] = [
    Algorithm::of::<md5::Md5>("md5"),
    Algorithm::of::<sha1::Sha1>("sha1"),
    Algorithm::of::<sha2::Sha224>("sha224"),
    Algorithm::of::<sha2::Sha256>("sha256"),
    Algorithm::of::<sha2::Sha384>("sha384"),
    Algorithm::of::<sha2::Sha512>("sha512"),
    Algorithm::of::<sha2::Sha512_224>("sha512-224"),
    Algorithm::of::<sha2::Sha512_256>("sha512-256"),
];

pub(super) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("hashes", || Vec::from_iter(ALGORITHMS.iter().map(|algorithm| algorithm.name)))?;
    ops.pure("hasher", |name: Text, key: Option<Bytes>| {
        Fallible(named(&name).map(|algorithm| Held::new(Mutex::new((algorithm.hasher)(key.as_deref())))))
    })?;
    ops.pure("update", |hasher: Held, data: Bytes| hasher.lock().absorb(&data))?;
    ops.pure("copy", |hasher: Held| Held::new(Mutex::new(hasher.lock().copy())))?;
    ops.pure("digest", |hasher: Held| Bytes(hasher.lock().digest()))?;
    ops.pure("pbkdf2", |name: Text, password: Bytes, salt: Bytes, rounds, length| {
        derive(length, |key| named(&name).map(|algorithm| (algorithm.pbkdf2)(&password, &salt, rounds, key)))
    })?;
    ops.pure("hkdf", |name: Text, secret: Bytes, salt: Bytes, info: Bytes, length| {
        derive(length, |key| (named(&name)?.hkdf)(&secret, &salt, &info, key))
    })?;
    ops.pure("scrypt", |password: Bytes, salt: Bytes, cost: u32, block: u32, parallel: u32, length| {
        let invalid = || Thrown::range_error("Invalid scrypt params").code("ERR_CRYPTO_INVALID_SCRYPT_PARAMS");
        let fits = 128 * u128::from(block) * (u128::from(cost) + u128::from(parallel)) <= LARGEST as u128;
        let params = scrypt::Params::new(cost.trailing_zeros() as u8, block, parallel).ok();
        let params = params.filter(|_| fits && cost > 1 && cost.is_power_of_two()).ok_or_else(invalid);
        derive(length, |key| scrypt::scrypt(&password, &salt, &params?, key).map_err(|_| invalid()))
    })
}

/// Derivation is slow by design, so other plugins go on meanwhile.
fn derive(length: usize, fill: impl FnOnce(&mut [u8]) -> Outcome<()>) -> Fallible<Bytes> {
    Fallible(zeroed(length).and_then(|mut key| blocking(|| fill(&mut key)).map(|()| Bytes(key))))
}

fn named(name: &str) -> Outcome<&'static Algorithm> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '/'], "");
    let wanted = plain(name);
    let found = ALGORITHMS.iter().find(|algorithm| plain(algorithm.name) == wanted.trim_start_matches("rsa"));
    found.ok_or_else(|| Thrown::new(format!("Digest method not supported: {name}")).code("ERR_CRYPTO_INVALID_DIGEST"))
}

type Expand = fn(&[u8], &[u8], &[u8], &mut [u8]) -> Outcome<()>;

struct Algorithm {
    name: &'static str,
    /// With a key, an HMAC.
    hasher: fn(Option<&[u8]>) -> Box<dyn Hasher>,
    pbkdf2: fn(&[u8], &[u8], u32, &mut [u8]),
    hkdf: Expand,
}

impl Algorithm {
    const fn of<D: EagerHash<Core: Send> + Hasher + Default>(name: &'static str) -> Self {
        Self {
            name,
            hasher: |key| match key {
                Some(key) => Box::new(Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length")),
                None => Box::new(D::default()),
            },
            pbkdf2: pbkdf2::pbkdf2_hmac::<D>,
            hkdf: |secret, salt, info, key| {
                let expanded = hkdf::Hkdf::<D>::new(Some(salt), secret).expand(info, key);
                expanded.map_err(|_| Thrown::range_error("Invalid key length").code("ERR_CRYPTO_INVALID_KEYLEN"))
            },
        }
    }
}

trait Hasher: Send + 'static {
    fn absorb(&mut self, data: &[u8]);
    fn digest(&self) -> Vec<u8>;
    fn copy(&self) -> Box<dyn Hasher>;
}

impl<T: Update + FixedOutput + Clone + Send + 'static> Hasher for T {
    fn absorb(&mut self, data: &[u8]) {
        self.update(data);
    }

    fn digest(&self) -> Vec<u8> {
        self.clone().finalize_fixed().to_vec()
    }

    fn copy(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }
}
