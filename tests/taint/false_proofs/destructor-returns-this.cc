// On this platform a destructor returns its object, and Clang goes on from that result.
// expect leak/inconclusive | f(secret k[1], public e[64]) | with clang --target=arm64-apple-macos11 -O2 -fno-exceptions
namespace std { struct runtime_error { virtual ~runtime_error(); void *message; }; }
struct holder { std::runtime_error error; volatile int odd; };
__attribute__((noinline)) static void count(holder *h, const unsigned char *k) { if (h->odd && (k[0] & 1)) h->odd = 1; }
extern "C" void f(const unsigned char *k, holder *h) {
    if (!h->odd) return;
    h->error.std::runtime_error::~runtime_error();
    count(h, k);
}
