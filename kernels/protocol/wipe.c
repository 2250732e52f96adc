#include "protocol/wipe.h"

typedef uint64_t vector __attribute__((vector_size(16)));

static inline void clear_vector_registers(void) {
#if VECTOR_BITS > 128 /* this also ends the use of the upper halves, which would slow SSE code */
    __asm__ volatile("vzeroall" ::: "memory");
#if VECTOR_BITS > 256 /* which leaves the other sixteen vectors, and the masks */
    __asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "vpxorq %%xmm\\n, %%xmm\\n, %%xmm\\n\n .endr\n"
                     ".irp n,0,1,2,3,4,5,6,7\n kxorw %%k\\n, %%k\\n, %%k\\n\n .endr" ::: "memory");
#endif
#elif defined(__x86_64__)
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %%xmm\\n, %%xmm\\n\n .endr" ::: "memory");
#else
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "movi v\\n\\().16b, 0\n .endr" ::: "memory");
#endif
}

#define WIPE(name, kilobytes)                                                                 \
    __attribute__((zero_call_used_regs("all-gpr"))) void name(void) {                         \
        volatile vector area[kilobytes * 8][8];                                               \
        clear_vector_registers();                                                             \
        _Pragma("clang loop unroll(disable)") for (int row = 0; row < kilobytes * 8; row++) { \
            for (int i = 0; i < 8; i++) area[row][i] = (vector){0, 0};                        \
        }                                                                                     \
        speculation_barrier();                                                                \
        (void)area;                                                                           \
    }

WIPE(wipe_after_ladder, LADDER_KILOBYTES)
WIPE(wipe_after_base, BASE_KILOBYTES)
WIPE(wipe_after_batch, BATCH_KILOBYTES)
