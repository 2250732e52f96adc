//! RustCrypto's curves behind a C interface.
#![allow(improper_ctypes_definitions)]

use p256::elliptic_curve::point::AffineCoordinates;

macro_rules! curve {
    ($curve:ident, $scalar_mul:ident, $invert:ident, $point_mul:ident, $public_key:ident) => {
        #[no_mangle]
        pub extern "C" fn $scalar_mul(out: &mut $curve::Scalar, a: &$curve::Scalar, b: &$curve::Scalar) {
            *out = *a * *b;
        }

        #[no_mangle]
        pub extern "C" fn $invert(out: &mut $curve::Scalar, a: &$curve::Scalar) {
            *out = a.invert().unwrap_or($curve::Scalar::ZERO);
        }

        #[no_mangle]
        pub extern "C" fn $point_mul(out: &mut $curve::ProjectivePoint, p: &$curve::ProjectivePoint, k: &$curve::Scalar) {
            *out = *p * *k;
        }

        #[no_mangle]
        pub extern "C" fn $public_key(out: &mut [u8; 32], k: &$curve::Scalar) {
            *out = ($curve::ProjectivePoint::GENERATOR * *k).to_affine().x().into();
        }
    };
}

curve!(p256, p256_scalar_mul, p256_scalar_invert, p256_point_mul, p256_public_key);
curve!(k256, k256_scalar_mul, k256_scalar_invert, k256_point_mul, k256_public_key);

#[no_mangle]
pub extern "C" fn p256_parse(out: &mut [u8; 32], bytes: &[u8; 32]) {
    if let Ok(key) = p256::SecretKey::from_slice(bytes) {
        *out = key.to_bytes().into();
    }
}
