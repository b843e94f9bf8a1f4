/* Structures by value, in both directions: large ones, and small ones that find too few registers left. */
struct big { double x; int n; float f[3]; char tag; };
struct pair { long a, b; };

double from_c(int before, struct big s, double scale, struct pair p, int *after);

struct big doubled(struct big s, int step, double x, struct big t) {
    struct big sum = {s.x + t.x + x, s.n + t.n + step, {s.f[0], t.f[1], s.f[2] + t.f[2]}, s.tag};
    return sum;
}

long crowded(long a, long b, long c, long d, long e, struct pair p, long f) {
    return a + b + c + d + e + 100 * p.a + 1000 * p.b + 10000 * f;
}

float packed(long a, long b, long c, long d, long e, long f, long g, struct pair p, float _Complex z, float x,
             float _Complex h, float _Complex i, float _Complex q, long k) {
    return a + b + c + d + e + f + g + 10 * p.a + 100 * p.b + __imag__(z + h + i) + x + 1000 * __real__ q
        + 10000 * __imag__ q + 100000 * k;
}

double call_back(void) {
    struct big s = {1.5, 2, {3, 4, 5}, 'q'};
    struct pair p = {6, 7};
    int after = 8;
    return from_c(9, s, 0.5, p, &after) + after;
}
