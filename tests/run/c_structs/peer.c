// The C side: each function changes a value by way of its Fortran twin.
#include <complex.h>

typedef struct { float x, y, z; } floats;
typedef struct { double v[4]; } doubles;
typedef struct { float x; int k; double y; } mixed;
typedef struct { long k[3]; double y; } large;

float complex f_complex(float complex z, float s);
floats f_floats(int k, floats a);
doubles f_doubles(double s);
mixed f_mixed(mixed a, double s);
large f_large(long k, double s);

float complex c_complex(float complex z, float s) { return f_complex(z + 1, s) + 10 * I; }
floats c_floats(int k, floats a) { a.z += 1; a = f_floats(k, a); a.x += 10; return a; }
doubles c_doubles(double s) { doubles a = f_doubles(s + 1); a.v[3] += 10; return a; }
mixed c_mixed(mixed a, double s) { a.k += 1; a = f_mixed(a, s); a.y += 10; return a; }
large c_large(long k, double s) { large a = f_large(k + 1, s); a.k[2] += 10; return a; }
