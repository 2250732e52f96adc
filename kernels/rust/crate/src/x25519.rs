//! Key agreement, as in RFC 7748.

use crate::{ffi, secret::Secret, BATCH};
use core::fmt;

/// A secret scalar. Any 32 bytes are one, since they are clamped where they are used.
#[derive(Debug)]
#[repr(transparent)]
pub struct SecretKey(Secret<32>);

/// The u-coordinate of a point.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct PublicKey(pub [u8; 32]);

/// What both sides arrive at. It is never all zero. Put it through a key derivation function before use.
#[derive(Debug)]
#[repr(transparent)]
pub struct SharedSecret(Secret<32>);

/// The peer's point has low order, so the shared secret would be all zero.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct LowOrderPoint;

impl SecretKey {
    /// A new key, whose bytes `fill` must take from a secure random source.
    pub fn generate<E>(fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Self, E> {
        let mut key = Secret::zero();
        fill(&mut key.0)?;
        Ok(Self(key))
    }

    /// Copies the bytes. The original is the caller's to wipe.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(Secret(*bytes))
    }

    /// The bytes, as they were given.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0 .0
    }

    /// What to send to the peer.
    pub fn public_key(&self) -> PublicKey {
        let mut public_key = [0; 32];
        // SAFETY: the pointers come from references of the declared sizes.
        unsafe { ffi::ct25519_x25519_base(&mut public_key, self.as_bytes()) };
        PublicKey(public_key)
    }

    /// The secret that this key shares with `peer`.
    pub fn diffie_hellman(&self, peer: &PublicKey) -> Result<SharedSecret, LowOrderPoint> {
        let mut shared = Secret::zero();
        // SAFETY: the pointers come from references of the declared sizes.
        match unsafe { ffi::ct25519_x25519(&mut shared.0, self.as_bytes(), &peer.0) } {
            0 => Err(LowOrderPoint),
            _ => Ok(SharedSecret(shared)),
        }
    }
}

impl SharedSecret {
    /// The bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0 .0
    }
}

/// Sets `shared[i]` to the secret of `keys[i]` and `peers[i]`, or to `None` if that peer has low order. It is faster
/// than single calls.
///
/// # Panics
///
/// If the three lengths differ.
pub fn diffie_hellman_batch(shared: &mut [Option<SharedSecret>], keys: &[SecretKey], peers: &[PublicKey]) {
    assert!(shared.len() == keys.len() && keys.len() == peers.len(), "the slices of a batch differ in length");
    let mut results = [(); BATCH].map(|()| Secret::<32>::zero());
    for ((shared, keys), peers) in shared.chunks_mut(BATCH).zip(keys.chunks(BATCH)).zip(peers.chunks(BATCH)) {
        // SAFETY: each element is transparently 32 bytes, and all three slices have at least `keys.len()` of them.
        let all_nonzero = unsafe {
            ffi::ct25519_x25519_batch(
                results.as_mut_ptr().cast(),
                keys.as_ptr().cast(),
                peers.as_ptr().cast(),
                keys.len(),
            )
        } != 0;
        for (place, result) in shared.iter_mut().zip(&results) {
            *place = (all_nonzero || !result.is_zero()).then(|| SharedSecret(Secret(result.0)));
        }
    }
}

impl fmt::Display for LowOrderPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the point has low order, so the shared secret is all zero")
    }
}

#[cfg(feature = "std")]
impl std::error::Error for LowOrderPoint {}
