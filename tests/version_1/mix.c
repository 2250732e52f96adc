unsigned char key[4];
void draw(unsigned char *, unsigned long), draw_with(int, unsigned char *, unsigned long);

__attribute__((noinline)) void reveal(unsigned char *bytes) { __asm__ volatile("" : : "r"(bytes) : "memory"); }

void mix(volatile unsigned char *r, unsigned long n) {
    unsigned char first[4], second[4];
    draw(first, 4);
    draw_with(0, second, 4);
    reveal(first);
    if (first[0]) r[0] = key[0] ^ second[0];
}

unsigned twice(unsigned x) { return 2 * x; }
