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
