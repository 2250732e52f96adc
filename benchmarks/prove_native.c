// Runs a routine from a shared library on the processor, as a check on the prover that shares nothing with it.
//
//   prove_native LIBRARY COUNT SIZE...
//
// The routine is `subject`. It has an argument for each SIZE: a buffer of that many bytes, or a number for 0.
// A record is all of the arguments' words. With COUNT 0, each record on stdin is run, and written to stdout as it was
// left, with the returned word after it. Otherwise stdin has one record of masks for COUNT random records, and stdout
// gets a hash of what they became.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ARGUMENTS = 6, MAX_WORDS = 1024 };
typedef uint64_t Routine(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static uint64_t record[MAX_WORDS], masks[MAX_WORDS];
static size_t sizes[MAX_ARGUMENTS], starts[MAX_ARGUMENTS], words;

static uint64_t call(Routine *subject) {
  uint64_t a[MAX_ARGUMENTS];
  for (int i = 0; i < MAX_ARGUMENTS; i++) a[i] = sizes[i] ? (uint64_t)&record[starts[i]] : record[starts[i]];
  return subject(a[0], a[1], a[2], a[3], a[4], a[5]);
}

static uint64_t mixed(uint64_t x) {
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

int main(int argc, char **argv) {
  Routine *subject = (Routine *)dlsym(dlopen(argv[1], RTLD_NOW), "subject");
  long count = atol(argv[2]);
  for (int i = 0; i + 3 < argc; i++) {
    starts[i] = words;
    sizes[i] = atol(argv[i + 3]);
    words += sizes[i] ? sizes[i] / 8 : 1;
  }
  if (!subject || words > MAX_WORDS) return 2;
  while (!count && fread(record, 8, words, stdin) == words) {
    uint64_t result = call(subject);
    fwrite(record, 8, words, stdout);
    fwrite(&result, 8, 1, stdout);
  }
  if (count && fread(masks, 8, words, stdin) == words) {
    uint64_t counter = 0, hash = 0;
    while (count--) {
      for (size_t i = 0; i < words; i++) record[i] = masks[i] ? mixed(++counter) & masks[i] : 0;
      call(subject);
      for (size_t i = 0; i < words; i++) hash = hash * 0x9e3779b97f4a7c15 + record[i] + (hash >> 63);
    }
    fwrite(&hash, 8, 1, stdout);
  }
}
