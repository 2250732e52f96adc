/* Multiples of the base point, in constant time. Each of eight lanes sums eight odd signed digits of 4 bits. */
#include "group/edwards_lanes.h"
#include "group/edwards_spread.h"

#define lookup_in_lanes OF_LANE_VARIANT(lookup_in_lanes)
#define start_in_lanes OF_LANE_VARIANT(start_in_lanes)

enum { ROUNDS = 8 };
_Static_assert(LANES == 8, "a lane has 32 bits of the scalar");

/* In each lane, entry j of row i is (2 j + 1) 2^(32 lane + 4 i) B, as y + x, y - x and 2 d t with 2 z = 1. */
extern const uint64_t ct25519_base_lane_rows[ROUNDS][LANE_ROW_LENGTH][3][LIMBS][LANES]
    __attribute__((visibility("hidden")));

void lookup_in_lanes(addends *q, const uint64_t row[LANE_ROW_LENGTH][3][LIMBS][LANES], uint64_t windows[LANES]);
void start_in_lanes(points *p, const addends *q);

static inline void spread_lane(spread_addend *result, const addends *q, unsigned lane) {
    FOR_EACH_LIMB(i) {
        uint64_t *to = result->limb[i];
        to[Y_MINUS_X] = q->y_minus_x.limb[i][lane], to[Y_PLUS_X] = q->y_plus_x.limb[i][lane];
        to[T2D] = q->t2d.limb[i][lane], to[Z2] = q->z2.limb[i][lane];
    }
}

/* Adding the lanes one by one, each over four lanes, is quicker than three additions in which most lanes are idle.
 * A lane is copied while earlier ones are added, and so early that its narrow stores are done before the wide loads. */
NOINLINE static void join_lanes(point *result, const addends *q) {
    enum { AHEAD = 2 };
    spread_addend each[LANES];
    spread_point sum;
    spread(sum.limb, &ONE, &ZERO, &ONE, &ZERO);
    for (unsigned lane = 0; lane < AHEAD; lane++) spread_lane(&each[lane], q, lane);
    for (unsigned lane = 0; lane < LANES; lane++) {
        if (lane + AHEAD < LANES) spread_lane(&each[confined(lane + AHEAD, LANES)], q, lane + AHEAD);
        spread_add(&sum, &each[lane]);
    }
    coordinate_of(&result->x, &sum, X);
    coordinate_of(&result->y, &sum, Y);
    coordinate_of(&result->z, &sum, Z);
}

/* The windows of n add up to 2 n - (2^256 - 1), so n is half of scalar + 2^256 - 1, modulo the order of B. */
NOINLINE static void sum_in_lanes(addends *q, const number *scalar) {
    static const number half = {SCALAR_HALF}, half_of_ones = {SCALAR_HALF_OF_256_ONES};
    points p;
    lanes_scratch scratch;
    number n;
    _Alignas(64) uint64_t windows[LANES];
    ct25519_scalar_mul_add(&n, scalar, &half, &half_of_ones);
    for (unsigned lane = 0; lane < LANES; lane++) windows[lane] = bits_at(&n, 32 * lane, 32);
    lookup_in_lanes(q, ct25519_base_lane_rows[0], windows);
    start_in_lanes(&p, q);
    for (unsigned round = 1; round < ROUNDS; round++) {
        lookup_in_lanes(q, ct25519_base_lane_rows[round], windows);
        lanes_add_affine(&p, q, &scratch);
    }
    lanes_addend(q, &p, &scratch);
}

/* The two halves are functions of their own, so that their frames share the stack and there is less to wipe. */
void base_mul(point *result, const number *scalar) {
    addends q;
    sum_in_lanes(&q, scalar);
    join_lanes(result, &q);
}
