/* A batch of ladders, with one in each lane. */
#include "field/lanes.h"
#include "group/ladder.h"

#define lanes_ladder_step OF_VARIANT(lanes_ladder_step)

typedef struct {
    lanes_element x2, z2, x3, z3, x1;
} batch_state;

/* Bit i of `swaps` is for lane i. */
void lanes_ladder_step(batch_state *state, uint64_t swaps, lanes_scratch *scratch);

/* Spare lanes repeat the first. */
NOINLINE static void ladders_in_lanes(fraction results[LANES], const uint8_t *scalars, const uint8_t *points,
                                      size_t count) {
    batch_state state;
    lanes_scratch scratch;
    number swaps[LANES], u;
    for (unsigned lane = 0; lane < LANES; lane++) {
        speculation_barrier();
        size_t offset = lane < count ? 32 * lane : 0;
        load_swaps(&swaps[lane], scalars + offset);
        load_u_coordinate(&u, points + offset);
        set_lane(&state.x1, lane, &u);
        set_lane(&state.x2, lane, &ONE);
        set_lane(&state.z2, lane, &ZERO);
        set_lane(&state.x3, lane, &u);
        set_lane(&state.z3, lane, &ONE);
    }
    for (unsigned bit = 255; bit--;) {
        uint64_t bits = 0;
        for (unsigned lane = 0; lane < LANES; lane++) bits |= bits_at(&swaps[lane], bit, 1) << lane;
        lanes_ladder_step(&state, bits, &scratch);
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
        speculation_barrier();
        get_lane(&results[lane].x, &state.x2, lane);
        get_lane(&results[lane].z, &state.z2, lane);
    }
}

/* All the lanes cost more than two single ladders, and about as much as three. */
void ladders(fraction results[LANES], const uint8_t *scalars, const uint8_t *points, size_t count) {
    if (count > 2) {
        ladders_in_lanes(results, scalars, points, count);
        return;
    }
    ladder(&results[0], scalars, points);
    if (count == 2) ladder(&results[1], scalars + 32, points + 32);
}
