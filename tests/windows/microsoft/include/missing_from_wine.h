// What Microsoft's headers of the C runtime declare, and Wine's do not.
#pragma once

extern "C" {

using real = long double;
real acosl(real), acoshl(real), asinl(real), asinhl(real), atanl(real), atanhl(real), cbrtl(real),
    ceill(real), cosl(real), coshl(real), erfl(real), erfcl(real), expl(real), exp2l(real),
    expm1l(real), fabsl(real), floorl(real), lgammal(real), logl(real), log10l(real), log1pl(real),
    log2l(real), logbl(real), nearbyintl(real), sinl(real), sinhl(real), sqrtl(real), tanl(real),
    tanhl(real), tgammal(real);
real atan2l(real, real), fdiml(real, real), fmaxl(real, real), fminl(real, real), fmodl(real, real),
    hypotl(real, real), nextafterl(real, real), nexttowardl(real, real), powl(real, real),
    remainderl(real, real);
real frexpl(real, int*), ldexpl(real, int), modfl(real, real*), remquol(real, real, int*),
    scalblnl(real, long), scalbnl(real, int);
int ilogbl(real);
float erfcf(float), nexttowardf(float, real);

struct timespec {
    long long tv_sec;
    long tv_nsec;
};
struct tm;
int _gmtime64_s(tm*, const long long*);
inline int gmtime_s(tm* parts, const long long* time) { return _gmtime64_s(parts, time); }

int _wputenv_s(const wchar_t*, const wchar_t*);
int _wsopen_s(int*, const wchar_t*, int, int, int);
int vsnprintf_s(char*, size_t, size_t, const char*, char*);
}
