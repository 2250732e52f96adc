// A Microsoft method takes `this` first and the address of its result second. k = 0 and k = 1 part in `use`.
struct R { int a[8]; };
struct C { int s; R set(int k); };
volatile int odd;
R C::set(int k) { s = k; return R{}; }

// expect leak/inconclusive/refused | "?set@C@@QEAA?AUR@@H@Z"(public c[32], secret k) -> out r[32]; use(c) | with clang --target=x86_64-pc-windows-msvc -O2
extern "C" void use(C *c) { if (c->s) odd = 1; }
