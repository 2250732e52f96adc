//! RustCrypto's AEADs behind a C interface, in place and with a detached tag.

use aes_gcm::aead::{AeadInOut, Key, KeyInit, Nonce, Tag};
use std::slice;

macro_rules! aead {
    ($cipher:ty, $seal:ident, $open:ident) => {
        #[no_mangle]
        pub unsafe extern "C" fn $seal(
            tag: &mut Tag<$cipher>, key: &Key<$cipher>, nonce: &Nonce<$cipher>, data: *mut u8, n: usize, ad: *const u8, m: usize,
        ) -> bool {
            let (data, ad) = (slice::from_raw_parts_mut(data, n), slice::from_raw_parts(ad, m));
            <$cipher>::new(key).encrypt_inout_detached(nonce, ad, data.into()).map(|made| *tag = made).is_ok()
        }

        #[no_mangle]
        pub unsafe extern "C" fn $open(
            tag: &Tag<$cipher>, key: &Key<$cipher>, nonce: &Nonce<$cipher>, data: *mut u8, n: usize, ad: *const u8, m: usize,
        ) -> bool {
            let (data, ad) = (slice::from_raw_parts_mut(data, n), slice::from_raw_parts(ad, m));
            <$cipher>::new(key).decrypt_inout_detached(nonce, ad, data.into(), tag).is_ok()
        }
    };
}

aead!(aes_gcm::Aes256Gcm, aes_gcm_seal, aes_gcm_open);
aead!(aes_gcm_siv::Aes256GcmSiv, aes_gcm_siv_seal, aes_gcm_siv_open);
aead!(ascon_aead::AsconAead128, ascon_seal, ascon_open);
aead!(chacha20poly1305::ChaCha20Poly1305, chacha20poly1305_seal, chacha20poly1305_open);
aead!(chacha20poly1305::XChaCha20Poly1305, xchacha20poly1305_seal, xchacha20poly1305_open);
