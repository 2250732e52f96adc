// One function for each form of argument. Each branches on one input, which a contract makes secret or public.
typedef unsigned char u8;
typedef unsigned long long u64;
volatile int ticks;
#define DECIDES(x) do { if (x) ticks++; } while (0)

struct handle { u8 key[8]; };
void open_in(struct handle **h, struct handle *room, const u8 *key) { room->key[0] = key[0]; *h = room; }
void use(const struct handle *h, u8 *copy) { DECIDES(h->key[0]); *copy = 1; }
void first_byte(const u8 *p, u8 *copy) { DECIDES(p[0]); *copy = p[1]; }
void last_byte(const u8 *end, u64 n) { if (n) DECIDES(end[-1]); }
void by_name(const char *name, const u8 *k, u8 *copy) { if (name[0] == 'v' && !name[3]) DECIDES(k[0]); *copy = k[0]; }

struct span { const u8 *p; unsigned long n; };
struct keyed { unsigned rounds; u8 key[20]; struct span aad; };
struct mixed { unsigned a; u8 b; float c; };
typedef unsigned vector __attribute__((vector_size(16)));
void span_by_value(int before, struct span s, int after) { if (s.n) DECIDES(s.p[s.n - 1]); DECIDES(after); }
void keyed_by_pointer(const struct keyed *s) { DECIDES(s->key[3]); if (s->aad.n) DECIDES(s->aad.p[0]); }
void keyed_by_value(struct keyed s, int after) { DECIDES(s.key[19]); DECIDES(after); }
void mixed_by_value(struct mixed s) { DECIDES(s.b); }
void after_float(double x, int after) { DECIDES(after); }
void clamped(const u8 *k, u8 *copy) { DECIDES(k[0] & 7); DECIDES(k[31] >> 6); *copy = k[5]; }
void odd(unsigned x, unsigned *copy) { DECIDES(x & 1); *copy = x; }
void length_in(unsigned *n) { *n = 3; }
void advance(struct span *s) { s->p++; }
void span_by_pointer(const struct span *s, u8 *copy) { DECIDES(s->p[0]); *copy = s->p[1]; }
void listed(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    DECIDES(__builtin_va_arg(list, int));
    DECIDES(__builtin_va_arg(list, u64));
}
#if defined __x86_64__ || defined __aarch64__
void compares(double x, float y) { DECIDES(y > 1); }
void lane(int before, vector v) { DECIDES(v[2]); }
#endif
#ifdef __AVX2__
typedef unsigned wide __attribute__((vector_size(32)));
void upper_lane(wide v) { DECIDES(v[6]); }
#endif
