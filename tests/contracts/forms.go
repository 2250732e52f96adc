// Each function returns a number whose digits show what it was given.
package main

type Keyed struct {
	key    [3]byte
	rounds uint32
}

type Mixed struct {
	a uint8
	b float32
}

var table [256]byte

//go:noinline
func Slices(a []byte, b string, c, d []byte, e uint8, f uint16) int {
	return int(a[2])*1e8 + int(b[len(b)-1])*1e6 + int(c[1])*1e4 + len(d)*1000 + cap(d)*100 + int(e)*10 + int(f)
}

//go:noinline
func Arrays(a int, b Keyed, c float64, d Mixed, e int) int {
	return a*1e6 + int(b.key[2])*1e5 + int(b.rounds)*1e4 + int(2*c)*1000 + int(d.a)*100 + int(d.b)*10 + e
}

//go:noinline
func Twice(x int) int { return 2 * x }

//go:noinline
func Applies(f func(int) int, x int) int { return f(x) }

//go:noinline
func Several(x int) (int, int, int) { return x, x + 1, x + 2 }

//go:noinline
func Minus(a, b int) int { return a - b }

//go:noinline
func Last(m, k []byte) byte {
	if len(m) == 0 {
		return 0
	}
	return table[m[len(m)-1]] ^ k[31]
}

func main() {
	a, _, c := Several(Applies(Twice, 1))
	table[a] = Last(nil, nil)
	println(Slices(nil, "", nil, nil, 0, 0), Arrays(0, Keyed{}, 0, Mixed{}, 0), Minus(a, c))
}
