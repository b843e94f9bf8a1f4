// The C half of linking.rs. Prints each check that fails.
#include <complex.h>
#include <stdio.h>
#include <unwind.h>

#define CHECK(condition) ((condition) || puts(#condition))

typedef struct { int a, b; } IntPair;
typedef struct { long a; double b; } MixedPair;
typedef struct { _Float128 a, b; } QuadPair;
typedef double Many(long, long, long, long, long, long, long, int, signed char, double, double, double, double, double,
                    double, double, double, float, double);

Many many;
float complex float_pair(float);
double complex double_pair(double);
IntPair int_pair(int);
MixedPair mixed_pair(long);
QuadPair quad_pair(_Float128);
long pick(int), gcd(long, long), with_frame(long (*)(char *, char *)), touch_statics(long), twice(long);
extern struct { long first; char *address; long rest; } table;
extern char small[64];

double c_many(long a, long b, long c, long d, long e, long f, long g, int h, signed char i, double p, double q, double r,
              double s, double t, double u, double v, double w, float x, double y) {
    CHECK(a == 7 && b == 1 && c == 2 && d == 3 && e == 4 && f == 5 && g == 6 && h == -8 && i == -9);
    CHECK(p == 19 && q == 10 && r == 11 && s == 12 && t == 13 && u == 14 && v == 15 && w == 16 && x == 18 && y == 17);
    return 0.5;
}

float complex c_float_pair(float x) { return x + 2 * I; }
double complex c_double_pair(double x) { return x + 2 * I; }
IntPair c_int_pair(int x) { return (IntPair){x, 2}; }
MixedPair c_mixed_pair(long x) { return (MixedPair){x, 2}; }
QuadPair c_quad_pair(_Float128 x) { return (QuadPair){x, 2}; }

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
    ++*(long *)count;
    return _URC_NO_REASON;
}

static long depth(void) {
    long count = 0;
    _Unwind_Backtrace(count_frame, &count);
    return count;
}

static long inspect(char *big, char *little) {
    CHECK((long)big % 64 == 0 && (long)little % 16 == 0 && (little + 8 <= big || big + 100000 <= little));
    CHECK(big[99999] == 5);
    return depth();
}

int main(void) {
    CHECK(many(1, 2, 3, 4, 5, 6, 7, -8, -9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19) == 10.5);
    CHECK(float_pair(-1) == 2 - I && double_pair(-1) == 2 - I);
    CHECK(int_pair(-1).a == 2 && int_pair(-1).b == -1 && mixed_pair(-1).a == -1 && mixed_pair(-1).b == 2);
    CHECK(quad_pair(-1).a == 2 && quad_pair(-1).b == -1);
    CHECK(pick(0) == 10 && pick(1) == 20 && pick(2) == 10 && pick(3) == 30 && pick(4) == -1 && pick(-1) == -1);
    CHECK(gcd(1071, 462) == 21 && twice(-4) == 8);
    CHECK(with_frame(inspect) == depth() + 2);
    CHECK(table.first == 42 && table.address == small + 16 && table.rest == 0 && (long)small % 64 == 0);
    CHECK(touch_statics(LARGE - 8) == 42 && touch_statics(LARGE - 8) == 42 + 2 * (LARGE - 8) && small[8] == 42);
    puts("done");
}
