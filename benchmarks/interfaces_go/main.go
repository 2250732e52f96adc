// Keeps Go's signing, HMAC and ML-KEM in a program, behind functions that take only bytes.
package main

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/mlkem"
	"crypto/sha256"
	"os"
)

//go:noinline
func sign(key, message []byte) []byte { return ed25519.Sign(key, message) }

//go:noinline
func authenticate(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

//go:noinline
func decapsulate(seed, ciphertext []byte) []byte {
	key, err := mlkem.NewDecapsulationKey768(seed)
	if err != nil {
		return nil
	}
	shared, _ := key.Decapsulate(ciphertext)
	return shared
}

func main() {
	input := []byte(os.Args[0])
	os.Stdout.Write(append(append(sign(input, input), authenticate(input, input)...), decapsulate(input, input)...))
}
