// A vector that grows has another block of the heap in each round.
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

// expect proved | collect(secret k[n], public n) | with g++ -O0
// expect proved | collect(secret k[n], public n) | with g++ -O2
extern "C" unsigned collect(const uint8_t *k, size_t n) {
    std::vector<uint32_t> words;
    for (size_t i = 0; i < n; i++) words.push_back(k[i] * 3);
    unsigned sum = 0;
    for (uint32_t word : words) sum = sum * 33 + word;
    return sum;
}

// The secret is in the first element only, which each new block inherits.
// expect leak:branch/inconclusive | inherited(secret s, public n) | with g++ -O2
volatile int ticks;
extern "C" void inherited(uint32_t s, size_t n) {
    std::vector<uint32_t> words{s};
    for (size_t i = 0; i < n; i++) words.push_back(0);
    if (n > 1000 && words[0]) ticks = 1;
}

// expect proved | caught(secret k[n], public n) | with g++ -O2
// expect leak | caught_secret(secret s) | with g++ -O2
static __attribute__((noinline)) uint8_t first(const uint8_t *k, size_t n) {
    if (n < 16) throw std::length_error("short key");
    return k[0];
}
extern "C" int caught(const uint8_t *k, size_t n) {
    try { return first(k, n); } catch (const std::exception &) { return -1; }
}
extern "C" void caught_secret(int s) {
    try { throw s; } catch (int thrown) { if (thrown) ticks = 1; }
}
