// The C++ library calls the program's own handlers. After install(), k[0] decides a branch in one.
// expect inconclusive | give_up(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
// expect inconclusive | throw_out(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
// expect inconclusive | allocate(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
// expect proved | give_up(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2 -DNONE
// expect proved | allocate(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2 -DNONE
#include <exception>
#include <new>
volatile int ticks;
static volatile unsigned char saved;
#ifndef NONE
static void handler() { if (saved & 1) ticks++; }
void install() { std::set_terminate(handler); std::set_new_handler(handler); }
#endif
extern "C" void give_up(const unsigned char *k, int n) { saved = k[0]; if (n) std::terminate(); }
extern "C" void throw_out(const unsigned char *k, int n) { saved = k[0]; if (n) throw n; }
extern "C" void *allocate(const unsigned char *k, unsigned long n) { saved = k[0]; return operator new(n); }
