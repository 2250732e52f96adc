//! Signatures, as in RFC 8032.

use crate::{ffi, secret::Secret, BATCH};
use core::fmt;

/// A seed and its public key. It can be made only from the seed, since signing under any other public key reveals the
/// secret.
#[derive(Debug)]
#[repr(transparent)]
pub struct SigningKey(Secret<64>);

/// An encoded point. Bytes that encode none, or not in the canonical way, verify no signature.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct VerifyingKey(pub [u8; 32]);

/// R, and then S.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct Signature(pub [u8; 64]);

/// The signature is not one of that message under that key.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct InvalidSignature;

impl SigningKey {
    /// A new key, whose seed `fill` must take from a secure random source.
    pub fn generate<E>(fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Self, E> {
        let mut seed = Secret::zero();
        fill(&mut seed.0)?;
        Ok(Self::from_seed(&seed.0))
    }

    /// Copies the seed, which RFC 8032 calls the private key. The original is the caller's to wipe.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let mut key = Secret::zero();
        // SAFETY: the pointers come from references of the declared sizes.
        unsafe { ffi::ct25519_ed25519_keypair(&mut [0; 32], &mut key.0, seed) };
        Self(key)
    }

    /// What to store in order to make this key again.
    pub fn seed(&self) -> &[u8; 32] {
        self.0 .0[..32].try_into().unwrap()
    }

    /// The public key.
    pub fn verifying_key(&self) -> VerifyingKey {
        VerifyingKey(self.0 .0[32..].try_into().unwrap())
    }

    /// The same message always gets the same signature.
    pub fn sign(&self, message: &[u8]) -> Signature {
        let mut signature = [0; 64];
        // SAFETY: the pointers come from references of the declared sizes, and the length is the slice's.
        unsafe { ffi::ct25519_ed25519_sign(&mut signature, message.as_ptr(), message.len(), &self.0 .0) };
        Signature(signature)
    }
}

impl VerifyingKey {
    /// Checks a signature, in variable time: no cofactor, S below the group order, and canonical points.
    pub fn verify(&self, message: &[u8], signature: &Signature) -> Result<(), InvalidSignature> {
        // SAFETY: the pointers come from references of the declared sizes, and the length is the slice's.
        match unsafe { ffi::ct25519_ed25519_verify(message.as_ptr(), message.len(), &signature.0, &self.0) } {
            1 => Ok(()),
            _ => Err(InvalidSignature),
        }
    }
}

/// Sets `valid[i]` to what [`VerifyingKey::verify`] finds for signature `i`, and succeeds if all are valid. It is
/// faster than single calls.
///
/// # Panics
///
/// If the four lengths differ.
pub fn verify_batch(
    valid: &mut [bool],
    messages: &[&[u8]],
    signatures: &[Signature],
    keys: &[VerifyingKey],
) -> Result<(), InvalidSignature> {
    let lengths = [messages.len(), signatures.len(), keys.len()];
    assert!(lengths == [valid.len(); 3], "the slices of a batch differ in length");
    for (part, valid) in valid.chunks_mut(BATCH).enumerate() {
        let (start, count) = (part * BATCH, valid.len());
        let mut listed = [ffi::ct25519_message { bytes: core::ptr::null(), length: 0 }; BATCH];
        for (entry, message) in listed.iter_mut().zip(&messages[start..]) {
            *entry = ffi::ct25519_message { bytes: message.as_ptr(), length: message.len() };
        }
        // SAFETY: each slice has at least `count` elements, which are transparently their bytes. A result is 0 or 1.
        unsafe {
            let (signatures, keys) = (signatures[start..].as_ptr().cast(), keys[start..].as_ptr().cast());
            ffi::ct25519_ed25519_verify_batch(valid.as_mut_ptr().cast(), listed.as_ptr(), signatures, keys, count);
        }
    }
    valid.iter().all(|&each| each).then_some(()).ok_or(InvalidSignature)
}

impl fmt::Display for InvalidSignature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the signature is not valid")
    }
}

#[cfg(feature = "std")]
impl std::error::Error for InvalidSignature {}
