/* One equation, by sliding windows. The base point's scalar is cut in two, so all four share about 128 doublings. */
#include RUNNING_POINT

enum { POINT_WINDOW = 4, POINT_MULTIPLES = 1 << (POINT_WINDOW - 2), DIGITS = 256 };

/* The digits of the two points' scalars, and of the halves of the base point's. */
typedef struct {
    int16_t of_point[2], of_base[2];
} digits;

/* Digits that are zero or odd and below 2^(width - 1) in size, with width - 1 zeros above each odd one. Only those that
 * are not zero are written, at `first` and at the same place in the later `digits`. Returns how many there are. */
static unsigned sliding_windows(int16_t *first, const number *scalar, unsigned width) {
    unsigned length = 0;
    uint64_t carry = 0;
    uint8_t bytes[32 + 8] = {0}; /* so that a word can be read from any byte */
    store_number(bytes, scalar);
    for (unsigned i = 0; i < DIGITS;) {
        uint64_t ahead = (load_word(bytes + i / 8) >> i % 8) + carry;
        unsigned zeros = (unsigned)__builtin_ctzll(ahead | UINT64_C(1) << 32);
        i += zeros;
        if (zeros == 32) continue;
        uint64_t window = ahead >> zeros & ((UINT64_C(1) << width) - 1);
        carry = window >> (width - 1);
        first[i * sizeof(digits) / sizeof *first] = (int16_t)(window - (carry << width));
        length = i + 1;
        i += width;
    }
    return length;
}

static unsigned recode(digits all[DIGITS], const equation *sum) {
    unsigned longest = 0;
    for (unsigned i = 0; i < DIGITS; i++) store_word((uint8_t *)&all[i], 0);
    for (int i = 0; i < 2; i++) {
        number half = {{sum->base_scalar.word[2 * i], sum->base_scalar.word[2 * i + 1]}};
        unsigned of_point = sliding_windows(&all->of_point[i], &sum->scalars[i], POINT_WINDOW);
        unsigned of_base = sliding_windows(&all->of_base[i], &half, VARTIME_WINDOW);
        if (of_point > longest) longest = of_point;
        if (of_base > longest) longest = of_base;
    }
    return longest;
}

/* Entry j is (2 j + 1) a, and then its negative. */
static void make_odd_multiples(running_addend multiples[POINT_MULTIPLES][2], const affine *a) {
    running_point p;
    running_addend twice;
    running_start(&p, &a->x, &a->y);
    running_double(&p);
    running_addend_of(&twice, &p);
    running_start(&p, &a->x, &a->y);
    for (int j = 0; j < POINT_MULTIPLES; j++) {
        if (j) running_add(&p, &twice);
        running_addend_of(&multiples[j][0], &p);
        running_negate(&multiples[j][1], &multiples[j][0]);
    }
}

static inline int table_index(int digit) { return (digit < 0 ? -digit : digit) / 2; }

int equation_holds_vartime(const equation *sum) {
    digits all[DIGITS];
    running_addend multiples[2][POINT_MULTIPLES][2];
    running_point p;
    for (int i = 0; i < 2; i++) make_odd_multiples(multiples[i], &sum->points[i]);
    running_start(&p, &ZERO, &ONE);
    for (unsigned position = recode(all, sum); position--;) {
        for (int i = 0; i < 2; i++) {
            int of_point = all[position].of_point[i], of_base = all[position].of_base[i];
            if (of_point) running_add(&p, &multiples[i][table_index(of_point)][of_point < 0]);
            if (of_base) running_add_affine(&p, &ct25519_base_odd_multiples[i][table_index(of_base)], of_base < 0);
        }
        if (position) running_double(&p);
    }
    return running_is_neutral(&p);
}
