// A table of virtual functions holds the distance to set(), which is also called directly.
// After choose(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -fno-rtti -fexperimental-relative-c++-abi-vtables
// expect leak/inconclusive | f(secret k[16]) | with clang --target=aarch64-linux-gnu -O2 -fPIC -fno-rtti -fexperimental-relative-c++-abi-vtables
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -fno-rtti -fexperimental-relative-c++-abi-vtables -shared -nostdlib
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -fno-rtti -fexperimental-relative-c++-abi-vtables -shared -nostdlib -s
// expect proved | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -fno-rtti -fexperimental-relative-c++-abi-vtables -DDIRECT
typedef void (*fn)(const unsigned char *);
static volatile int odd;
static void safe(const unsigned char *k) { odd = k[0]; }
static void leaky(const unsigned char *k) { if (k[0] & 1) odd++; }
alignas(64) static fn hook = safe;
namespace {
struct chooser {
    virtual void count(fn) { odd++; }
#ifndef DIRECT
    virtual
#endif
    __attribute__((noinline, used)) void set(fn chosen) { if (odd) hook = chosen; }
};
struct other : chooser {
    void count(fn) { odd--; }
    void set(fn) { odd--; }
};
}
extern "C" void reset() { chooser().chooser::set(safe); }
static chooser one;
static other two;
static chooser *volatile any = &one;
extern "C" void change() { any = &two; }
#ifdef DIRECT
extern "C" void choose() { any->count(leaky); }
#else
extern "C" void choose() { any->set(leaky); }
#endif
extern "C" void f(const unsigned char *k) { hook(k); }
