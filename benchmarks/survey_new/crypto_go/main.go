// Go's x/crypto, as an application would call it.
package main

import (
	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/blowfish"
	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/crypto/nacl/secretbox"
	"golang.org/x/crypto/poly1305"
	"golang.org/x/crypto/salsa20"
	"golang.org/x/crypto/xtea"
)

func blake2bSum(out *[64]byte, m []byte) { *out = blake2b.Sum512(m) }

func blake2sMAC(out, key *[32]byte, m []byte) {
	hash, _ := blake2s.New256(key[:])
	hash.Write(m)
	hash.Sum(out[:0])
}

func chacha(key *[32]byte, nonce *[12]byte, m []byte) {
	cipher, _ := chacha20.NewUnauthenticatedCipher(key[:], nonce[:])
	cipher.XORKeyStream(m, m)
}

func hchacha(out, key *[32]byte, nonce *[16]byte) {
	derived, _ := chacha20.HChaCha20(key[:], nonce[:])
	copy(out[:], derived)
}

func salsa(key *[32]byte, nonce *[24]byte, m []byte) { salsa20.XORKeyStream(m, m, nonce[:], key) }

func poly(tag *[16]byte, key *[32]byte, m []byte) { poly1305.Sum(tag, m, key) }

func polyVerify(tag *[16]byte, key *[32]byte, m []byte) bool { return poly1305.Verify(tag, m, key) }

func seal(out *[80]byte, key *[32]byte, nonce *[12]byte, m *[64]byte) {
	aead, _ := chacha20poly1305.New(key[:])
	aead.Seal(out[:0], nonce[:], m[:], nil)
}

func box(out *[80]byte, key *[32]byte, nonce *[24]byte, m *[64]byte) {
	secretbox.Seal(out[:0], m[:], nonce, key)
}

func xteaBlock(out *[8]byte, key *[16]byte, m *[8]byte) {
	cipher, _ := xtea.NewCipher(key[:])
	cipher.Encrypt(out[:], m[:])
}

func blowfishBlock(out *[8]byte, key *[16]byte, m *[8]byte) {
	cipher, _ := blowfish.NewCipher(key[:])
	cipher.Encrypt(out[:], m[:])
}

// Kept keeps the linker from dropping them.
var Kept []any

func main() {
	Kept = []any{blake2bSum, blake2sMAC, chacha, hchacha, salsa, poly, polyVerify, seal, box, xteaBlock, blowfishBlock}
}
