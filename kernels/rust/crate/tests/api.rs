use ct25519::ed25519::{verify_batch, InvalidSignature, Signature, SigningKey, VerifyingKey};
use ct25519::x25519::{diffie_hellman_batch, LowOrderPoint, PublicKey, SecretKey};
use std::mem::{size_of, MaybeUninit};

fn hex<const N: usize>(text: &str) -> [u8; N] {
    assert_eq!(text.len(), 2 * N);
    std::array::from_fn(|i| u8::from_str_radix(&text[2 * i..2 * i + 2], 16).unwrap())
}

#[test]
fn rfc_7748_section_6_1() {
    let alice = SecretKey::from_bytes(&hex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"));
    let bob = PublicKey(hex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"));
    assert_eq!(alice.public_key().0, hex("8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"));
    let shared = hex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742");
    assert_eq!(alice.diffie_hellman(&bob).unwrap().as_bytes(), &shared);
}

#[test]
fn rfc_8032_test_2() {
    let seed = hex("4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb");
    let public_key = VerifyingKey(hex("3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c"));
    let signature = Signature(hex(concat!(
        "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da",
        "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00"
    )));
    let key = SigningKey::from_seed(&seed);
    assert_eq!((key.seed(), key.verifying_key(), key.sign(&[0x72])), (&seed, public_key, signature));
    assert_eq!(public_key.verify(&[0x72], &signature), Ok(()));
    assert_eq!(public_key.verify(&[], &signature), Err(InvalidSignature));
}

#[test]
fn a_point_of_low_order_is_refused() {
    let key = SecretKey::from_bytes(&[7; 32]);
    assert_eq!(key.diffie_hellman(&PublicKey([0; 32])).unwrap_err(), LowOrderPoint);
}

#[test]
fn generation_takes_the_random_bytes_or_the_error() {
    let nines = |bytes: &mut [u8]| -> Result<(), ()> {
        bytes.fill(9);
        Ok(())
    };
    assert_eq!(SecretKey::generate(nines).unwrap().as_bytes(), &[9; 32]);
    assert_eq!(SigningKey::generate(nines).unwrap().seed(), &[9; 32]);
    assert_eq!(SecretKey::generate(|_| Err(5)).unwrap_err(), 5);
    assert_eq!(SigningKey::generate(|_| Err(5)).unwrap_err(), 5);
}

#[test]
fn batches_of_secrets_agree_with_single_calls() {
    for count in [0, 1, 16, 17, 37] {
        let keys: Vec<_> = (0..count).map(|i| SecretKey::from_bytes(&[i; 32])).collect();
        let peers: Vec<_> = (0..count).map(|i| PublicKey([i % 20; 32])).collect();
        let mut shared: Vec<_> = keys.iter().map(|_| None).collect();
        diffie_hellman_batch(&mut shared, &keys, &peers);
        for ((shared, key), peer) in shared.iter().zip(&keys).zip(&peers) {
            let single = key.diffie_hellman(peer).ok();
            assert_eq!(shared.as_ref().map(|each| each.as_bytes()), single.as_ref().map(|each| each.as_bytes()));
        }
    }
}

#[test]
fn a_batch_of_signatures_finds_the_bad_one() {
    let texts: Vec<_> = (0..37).map(|i| vec![i; i.into()]).collect();
    let messages: Vec<_> = texts.iter().map(Vec::as_slice).collect();
    let signers: Vec<_> = (0..37).map(|i| SigningKey::from_seed(&[i; 32])).collect();
    let keys: Vec<_> = signers.iter().map(SigningKey::verifying_key).collect();
    let signatures: Vec<_> = signers.iter().zip(&messages).map(|(key, message)| key.sign(message)).collect();
    let mut valid = [false; 37];
    assert_eq!((verify_batch(&mut valid, &messages, &signatures, &keys), valid), (Ok(()), [true; 37]));
    for bad in [0, 15, 16, 36] {
        let mut changed = signatures.clone();
        changed[bad].0[40] ^= 1;
        assert_eq!(verify_batch(&mut valid, &messages, &changed, &keys), Err(InvalidSignature));
        assert_eq!(valid, std::array::from_fn(|i| i != bad));
    }
    assert_eq!(verify_batch(&mut [], &[], &[], &[]), Ok(()));
}

#[test]
#[should_panic(expected = "differ in length")]
fn a_batch_of_secrets_needs_equal_lengths() {
    diffie_hellman_batch(&mut [None], &[SecretKey::from_bytes(&[1; 32])], &[]);
}

#[test]
#[should_panic(expected = "differ in length")]
fn a_batch_of_signatures_needs_equal_lengths() {
    let _ = verify_batch(&mut [false], &[b""], &[], &[VerifyingKey([0; 32])]);
}

/// `T` must consist of bytes only.
fn assert_hidden_and_wiped<T: std::fmt::Debug>(secret: T, shown: &str) {
    assert_eq!(format!("{secret:?}"), shown);
    let mut place = MaybeUninit::new(secret);
    let is_zero = |place: &MaybeUninit<T>| unsafe {
        std::slice::from_raw_parts(place.as_ptr().cast::<u8>(), size_of::<T>()).iter().all(|&byte| byte == 0)
    };
    assert!(!is_zero(&place));
    unsafe { place.assume_init_drop() };
    assert!(is_zero(&place));
}

#[test]
fn secrets_are_hidden_and_wiped() {
    let key = SecretKey::from_bytes(&[7; 32]);
    assert_hidden_and_wiped(key.diffie_hellman(&PublicKey([9; 32])).unwrap(), "SharedSecret(..)");
    assert_hidden_and_wiped(key, "SecretKey(..)");
    assert_hidden_and_wiped(SigningKey::from_seed(&[7; 32]), "SigningKey(..)");
}
