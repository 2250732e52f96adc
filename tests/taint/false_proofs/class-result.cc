// On Windows for Arm64, a class with a constructor is returned through the first argument, and a plain one through x8.
// So `k` is in x1 here, and k[0] = 0 or 1 take different branches.
struct Made { long a[8]; Made(long x) : a{x} {} };
struct Plain { long a[8]; };
volatile int odd;

// expect leak/inconclusive/refused | "?made@@YA?AUMade@@PEBD0@Z"(secret k[32], public other[32]) -> out r[32] | with clang --target=aarch64-pc-windows-msvc -O2
// expect leak:branch | "?made@@YA?AUMade@@PEBD0@Z"(out r[32], secret k[32], public other[32]) | with clang --target=aarch64-pc-windows-msvc -O2
Made made(const char *k, const char *other) {
    if (k[0]) odd = 1;
    return Made(1);
}

// expect proved | "?plain@@YA?AUPlain@@PEBD0@Z"(secret k[32], public other[32]) -> out r[32] | with clang --target=aarch64-pc-windows-msvc -O2
// expect proved | "?plain@@YA?AUPlain@@PEBD0@Z"(secret k[32], public other[32]) -> out r[32] | with clang --target=aarch64-pc-windows-msvc -O0
Plain plain(const char *k, const char *other) {
    if (other[0]) odd = 1;
    return Plain{{k[0]}};
}
