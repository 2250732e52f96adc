//! Bytes that are wiped when dropped.

use core::fmt;

#[repr(transparent)]
pub struct Secret<const N: usize>(pub [u8; N]);

impl<const N: usize> Secret<N> {
    pub fn zero() -> Self {
        Self([0; N])
    }

    /// Reads every byte, whatever the earlier ones were.
    pub fn is_zero(&self) -> bool {
        // SAFETY: each pointer comes from a reference.
        let bytes = self.0.iter().map(|byte| unsafe { core::ptr::read_volatile(byte) });
        bytes.fold(0, |any, byte| any | byte) == 0
    }
}

impl<const N: usize> Drop for Secret<N> {
    fn drop(&mut self) {
        for byte in &mut self.0 {
            // SAFETY: the pointer comes from a reference. The compiler may not remove a volatile store.
            unsafe { core::ptr::write_volatile(byte, 0) };
        }
    }
}

impl<const N: usize> fmt::Debug for Secret<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}
