//! X25519 and Ed25519, on machine code that ctcheck proves constant-time. It needs neither `std` nor an allocator.
//!
//! ```
//! use ct25519::{ed25519, x25519};
//!
//! // Real keys come from `generate`, with a source of random bytes such as `getrandom::fill`.
//! let (alice, bob) = (x25519::SecretKey::from_bytes(&[1; 32]), x25519::SecretKey::from_bytes(&[2; 32]));
//! let shared = alice.diffie_hellman(&bob.public_key()).unwrap();
//! assert_eq!(shared.as_bytes(), bob.diffie_hellman(&alice.public_key()).unwrap().as_bytes());
//!
//! let key = ed25519::SigningKey::from_seed(&[3; 32]);
//! let signature = key.sign(b"hello");
//! assert!(key.verifying_key().verify(b"hello", &signature).is_ok());
//! ```
//!
//! A type that holds a secret wipes it when dropped, cannot be copied, and leaves it out of its `Debug` form. A move
//! may still leave bytes behind in the old place, so pass such values by reference.

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "std")]
extern crate std;

pub mod ed25519;
mod ffi;
mod secret;
pub mod x25519;

/// A batch goes to the library in parts of this size, which fill its lanes and fit on the stack.
const BATCH: usize = 16;
