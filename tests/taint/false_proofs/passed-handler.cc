// Clang's landing pad for one type does not test the type, since the unwinder takes any other past it.
// With n = 1, calls of past_other_type with k[0] = 0 or 1 take different branches.
// expect leak:branch | past_other_type(secret k[16], public n) | with clang++ -O2
// expect leak:branch | past_other_type(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
// expect proved | stopped_by_all(secret k[16], public n) | with clang++ -O2
// expect proved | stopped_by_all(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
#include <stdint.h>
#define APART __attribute__((noinline))
volatile int ticks;
struct Busy {};
struct Broken {};
static APART void attempt(int n) { if (n) throw Broken(); }
static APART void unless_busy(int n) { try { attempt(n); } catch (Busy &) { ticks = 1; } }
static APART void in_any_case(int n) { try { attempt(n); } catch (Busy &) { ticks = 1; } catch (...) { ticks = 2; } }
extern "C" void past_other_type(const uint8_t *k, int n) {
    try { unless_busy(n); } catch (Broken &) { if (k[0] & 1) ticks++; }
}
extern "C" void stopped_by_all(const uint8_t *k, int n) {
    try { in_any_case(n); } catch (Broken &) { if (k[0] & 1) ticks++; }
}
