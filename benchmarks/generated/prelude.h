#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#else /* for a target whose C library is not installed */
#ifdef __cplusplus
extern "C" {
#endif
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *), abort(void);
int *__errno_location(void);
unsigned long getauxval(unsigned long);
typedef int pthread_once_t;
int pthread_once(pthread_once_t *, void (*)(void));
#ifdef __cplusplus
}
#endif
#define alloca __builtin_alloca
#define memcpy __builtin_memcpy
#define memmove __builtin_memmove
#define memset __builtin_memset
#define memcmp __builtin_memcmp
#define strlen __builtin_strlen
#define errno (*__errno_location())
#define ENOENT 2
#define ENOMEM 12
#define AT_HWCAP 16
#define AT_PAGESZ 6
#endif

#ifdef __SIZEOF_INT128__
#define MULTIPLY_HIGH(x, y) (u64)((unsigned __int128)(x) * (y) >> 64)
#else
#define MULTIPLY_HIGH(x, y) ((u64)(u32)(x) * (u32)(y) >> 32)
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

#define INLINE static inline __attribute__((always_inline, unused))
#define CALLED __attribute__((noinline))
#define ESCAPE(p) __asm__ volatile("" : : "r"(p) : "memory")

/* This returns x, and the compiler cannot tell. */
INLINE u64 hide(u64 x) { __asm__("" : "+r"(x)); return x; }

/* These return x too, by identities that neither the compiler nor an analysis of ranges sees through. */
INLINE u64 blur_xor(u64 x, u64 y) { return hide(x ^ y) ^ y; }
INLINE u64 blur_sum(u64 x, u64 y) { return hide(x | y) + (x & y) - y; }

INLINE u64 rotate(u64 x, int by) { return x << by | x >> (64 - by); }
INLINE u64 pick(u64 bit, u64 x, u64 y) { return y ^ ((x ^ y) & hide(-(bit & 1))); }
static CALLED __attribute__((unused)) void use(const volatile void *p) { ESCAPE(p); }

struct triple { u64 first, second, third; };
INLINE struct triple spread(u64 x) { struct triple t = {x, 7, ~x}; return t; }

#ifdef __cplusplus
#define EXPORTED extern "C" CALLED

template <typename T> struct StoreOnExit {
    T *place, value;
    ~StoreOnExit() { *place = value; }
};

struct Adder {
    u64 state;
    CALLED virtual u64 mix(u64 x) { return state += x; }
};

struct Eraser : Adder {
    CALLED u64 mix(u64 x) override { state = 0; return ~x; }
};
#else
#define EXPORTED CALLED
#endif

int main(void) { return 0; }
