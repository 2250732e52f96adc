//! Orion, RustCrypto's hashes and Fiat Cryptography behind a C interface.
#![allow(improper_ctypes_definitions)]

use std::slice::{from_raw_parts as bytes, from_raw_parts_mut as bytes_mut};

macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        $(#[no_mangle] pub unsafe extern "C" fn $name($($argument: $type),*) -> bool $body)*
    };
}

mod of_orion {
    use super::*;
    use orion::hazardous::{aead::chacha20poly1305 as aead, ecc::x25519, hash, kdf::hkdf, mac};

    export! {
        fn orion_compare(a: *const u8, b: *const u8, n: usize) { orion::util::secure_cmp(bytes(a, n), bytes(b, n)).is_ok() }
        fn orion_sha256(h: &mut [u8; 32], m: *const u8, n: usize) {
            hash::sha2::sha256::Sha256::digest(bytes(m, n)).map(|d| h.copy_from_slice(d.as_ref())).is_ok()
        }
        fn orion_sha3(h: &mut [u8; 32], m: *const u8, n: usize) {
            hash::sha3::sha3_256::Sha3_256::digest(bytes(m, n)).map(|d| h.copy_from_slice(d.as_ref())).is_ok()
        }
        fn orion_blake2b(h: &mut [u8; 64], m: *const u8, n: usize) {
            hash::blake2::blake2b::Hasher::Blake2b512.digest(bytes(m, n)).map(|d| h.copy_from_slice(d.as_ref())).is_ok()
        }
        fn orion_hmac(tag: &mut [u8; 64], key: &[u8; 32], m: *const u8, n: usize) {
            mac::hmac::sha512::SecretKey::from_slice(key)
                .and_then(|key| mac::hmac::sha512::HmacSha512::hmac(&key, bytes(m, n)))
                .map(|made| tag.copy_from_slice(made.unprotected_as_bytes()))
                .is_ok()
        }
        fn orion_poly1305(tag: &mut [u8; 16], key: &[u8; 32], m: *const u8, n: usize) {
            mac::poly1305::Poly1305::poly1305(&(*key).into(), bytes(m, n))
                .map(|made| tag.copy_from_slice(made.unprotected_as_bytes()))
                .is_ok()
        }
        fn orion_hkdf(out: &mut [u8; 64], key: &[u8; 32], salt: &[u8; 32]) { hkdf::sha256::derive_key(salt, key, None, out).is_ok() }
        fn orion_seal(c: *mut u8, key: &[u8; 32], nonce: &[u8; 12], m: *const u8, n: usize) {
            aead::seal(&(*key).into(), &(*nonce).into(), bytes(m, n), None, bytes_mut(c, n + 16)).is_ok()
        }
        fn orion_open(m: *mut u8, key: &[u8; 32], nonce: &[u8; 12], c: *const u8, n: usize) {
            aead::open(&(*key).into(), &(*nonce).into(), bytes(c, n + 16), None, bytes_mut(m, n)).is_ok()
        }
        fn orion_x25519(out: &mut [u8; 32], k: &[u8; 32], u: &[u8; 32]) {
            x25519::key_agreement(&(*k).into(), &(*u).into()).map(|made| out.copy_from_slice(made.unprotected_as_bytes())).is_ok()
        }
    }
}

mod hashes {
    use super::*;
    use hmac::{Hmac, KeyInit, Mac};
    use sha2::{Digest, Sha256, Sha512};

    fn keyed(key: &[u8; 32], m: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(m)
    }

    export! {
        fn sha256(h: &mut [u8; 32], m: *const u8, n: usize) { *h = Sha256::digest(bytes(m, n)).into(); true }
        fn sha512(h: &mut [u8; 64], m: *const u8, n: usize) { *h = Sha512::digest(bytes(m, n)).into(); true }
        fn sha256_of_two(h: &mut [u8; 32], a: *const u8, m: usize, b: *const u8, n: usize) {
            *h = Sha256::new().chain_update(bytes(a, m)).chain_update(bytes(b, n)).finalize().into();
            true
        }
        fn sha3_256(h: &mut [u8; 32], m: *const u8, n: usize) { *h = sha3::Sha3_256::digest(bytes(m, n)).into(); true }
        fn blake2b(h: &mut [u8; 64], m: *const u8, n: usize) { *h = blake2::Blake2b512::digest(bytes(m, n)).into(); true }
        fn blake2s(h: &mut [u8; 32], m: *const u8, n: usize) { *h = blake2::Blake2s256::digest(bytes(m, n)).into(); true }
        fn hmac_sha256(tag: &mut [u8; 32], key: &[u8; 32], m: *const u8, n: usize) {
            *tag = keyed(key, bytes(m, n)).finalize().into_bytes().into();
            true
        }
        fn hmac_sha256_verify(tag: &[u8; 32], key: &[u8; 32], m: *const u8, n: usize) { keyed(key, bytes(m, n)).verify_slice(tag).is_ok() }
        fn hkdf_sha256(out: &mut [u8; 64], key: &[u8; 32], salt: &[u8; 32]) { hkdf::Hkdf::<Sha256>::new(Some(salt), key).expand(b"", out).is_ok() }
        fn hmac_sha512_any_key(tag: &mut [u8; 64], key: *const u8, m: usize, text: &[u8; 32]) {
            *tag = Hmac::<Sha512>::new_from_slice(bytes(key, m)).unwrap().chain_update(text).finalize().into_bytes().into();
            true
        }
    }
}

/// Each field element is a structure around an array of limbs, which the contracts give by its size.
macro_rules! fiat {
    ($($name:ident = $module:ident::$function:ident($($argument:ident),*);)*) => {
        $(#[export_name = stringify!($name)]
        pub unsafe extern "C" fn $name(out: *mut u8, $($argument: *const u8),*) {
            fiat_crypto::$module::$function(&mut *out.cast(), $(&*$argument.cast()),*)
        })*
    };
}

fiat! {
    fiat_25519_mul = curve25519_64::fiat_25519_carry_mul(a, b);
    fiat_25519_bytes = curve25519_64::fiat_25519_to_bytes(a);
    fiat_p256_mul = p256_64::fiat_p256_mul(a, b);
    fiat_p256_sub = p256_64::fiat_p256_sub(a, b);
    fiat_p384_mul = p384_64::fiat_p384_mul(a, b);
    fiat_p384_add = p384_64::fiat_p384_add(a, b);
    fiat_p521_mul = p521_64::fiat_p521_carry_mul(a, b);
    fiat_p448_mul = p448_solinas_64::fiat_p448_carry_mul(a, b);
    fiat_secp256k1_opp = secp256k1_montgomery_64::fiat_secp256k1_montgomery_opp(a);
    fiat_p256_32_mul = p256_32::fiat_p256_mul(a, b);
    fiat_poly1305_mul = poly1305_64::fiat_poly1305_carry_mul(a, b);
}

#[no_mangle]
pub extern "C" fn fiat_25519_select(out: &mut [u64; 5], bit: u8, a: &[u64; 5], b: &[u64; 5]) {
    fiat_crypto::curve25519_64::fiat_25519_selectznz(out, bit, a, b)
}
