// Cloudflare's CIRCL, as an application would call it.
package main

import (
	"github.com/cloudflare/circl/cipher/ascon"
	"github.com/cloudflare/circl/dh/curve4q"
	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/math/fp25519"
	"github.com/cloudflare/circl/math/fp448"
	"github.com/cloudflare/circl/sign/ed25519"
	"github.com/cloudflare/circl/sign/ed448"
	"github.com/cloudflare/circl/xof"
	"github.com/cloudflare/circl/xof/k12"
)

func x25519Public(out, k *x25519.Key)         { x25519.KeyGen(out, k) }
func x25519Shared(out, k, u *x25519.Key) bool { return x25519.Shared(out, k, u) }
func x448Public(out, k *x448.Key)             { x448.KeyGen(out, k) }
func x448Shared(out, k, u *x448.Key) bool     { return x448.Shared(out, k, u) }
func fp25519Mul(out, a, b *fp25519.Elt)       { fp25519.Mul(out, a, b) }
func fp25519Inv(out, a *fp25519.Elt)          { fp25519.Inv(out, a) }
func fp25519Swap(a, b *fp25519.Elt, bit uint) { fp25519.Cswap(a, b, bit) }
func fp448Mul(out, a, b *fp448.Elt)           { fp448.Mul(out, a, b) }
func fp448Inv(out, a *fp448.Elt)              { fp448.Inv(out, a) }
func fp448Reduce(a *fp448.Elt)                { fp448.Modp(a) }
func ed25519Key(out *[64]byte, s *[32]byte)   { copy(out[:], ed25519.NewKeyFromSeed(s[:])) }
func ed448Key(out *[114]byte, s *[57]byte)    { copy(out[:], ed448.NewKeyFromSeed(s[:])) }
func fourqPublic(out, k *curve4q.Key)         { curve4q.KeyGen(out, k) }

func asconSeal(out *[80]byte, key, nonce *[16]byte, m *[64]byte) {
	cipher, _ := ascon.New(key[:], ascon.Ascon128)
	cipher.Seal(out[:0], nonce[:], m[:], nil)
}

func shake(out *[64]byte, m []byte) {
	state := xof.SHAKE256.New()
	state.Write(m)
	state.Read(out[:])
}

func kangaroo(out *[32]byte, m *[64]byte) { k12.Draft10Sum(out[:], m[:], nil) }

// Kept keeps the linker from dropping them.
var Kept []any

func main() {
	Kept = []any{x25519Public, x25519Shared, x448Public, x448Shared, fp25519Mul, fp25519Inv, fp25519Swap, fp448Mul}
	Kept = append(Kept, fp448Inv, fp448Reduce, ed25519Key, ed448Key, fourqPublic, asconSeal, shake, kangaroo)
}
