// What Go's packages set up as a program starts. The answers are model-labelled.
package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"os"
)

type mixer interface{ mix([]byte) byte }
type table struct{ box *[256]byte }
type plain struct{}

//go:noinline
func (t table) mix(key []byte) byte { return t.box[key[0]] }

//go:noinline
func (plain) mix(key []byte) byte { return key[0] ^ key[1] }

var names = map[string]int{"table": 0}
var mixers []any

func init() { mixers = append(mixers, table{new([256]byte)}, plain{}) }

// expect leak | main.byIndex(0, slice(secret k[32]))
// expect proved | main.byIndex(1, slice(secret k[32]))
//
//go:noinline
func byIndex(index int, key []byte) byte { return mixers[index].(mixer).mix(key) }

// expect leak/inconclusive | main.byName(slice(secret k[32]))
//
//go:noinline
func byName(key []byte) byte { return byIndex(1-len(names)+names["table"], key) }

// The runtime has set this, and is not followed.
// expect leak | main.byArguments(slice(secret k[32]))
//
//go:noinline
func byArguments(key []byte) byte {
	if len(os.Args) == 3 {
		return byIndex(0, key)
	}
	return byIndex(1, key)
}

// expect proved | main.authenticate(slice(secret k[32]), slice(secret m[20]))
//
//go:noinline
func authenticate(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

func main() {
	key := []byte(os.Args[0])
	os.Exit(int(byName(key) + byArguments(key) + authenticate(key, key)[0]))
}
