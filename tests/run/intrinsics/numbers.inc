real(wp), volatile :: x, y, half, zero
complex(wp), volatile :: z
x = -2.5_wp; y = 0.75_wp; half = nearest(0.5_wp, -1.0); zero = 0; z = (0.5_wp, -1.25_wp)
print '(12f8.3)', abs(x), aint(x), anint(x), anint(half), mod(x, y), modulo(x, y), modulo(y, x), sign(y, x), dim(y, x), &
  max(x, y), min(x, y, zero), abs(z)
print '(6i4)', nint(x), nint(-x), nint(half), floor(x), ceiling(x), nint(y, 8)
print '(12f9.4)', sqrt(y), exp(y), log(y), log10(y), sin(y), cos(y), tan(y), asin(y), acos(y), atan(y), atan2(y, x), hypot(x, y)
print '(12f9.4)', sinh(y), cosh(y), tanh(y), asinh(y), acosh(-x), atanh(y), erf(y), erfc(y), gamma(y), log_gamma(y)
print '(12f9.4)', erfc_scaled(y), erfc_scaled(-20*x), bessel_j0(y), bessel_j1(y), bessel_jn(2, y), bessel_y0(y), &
  bessel_y1(y), bessel_yn(2, y)
print '(12f9.4)', sqrt(z), exp(z), log(z), sin(z), cos(z), tan(z), asin(z), acos(z), atan(z), sinh(z), cosh(z), tanh(z), &
  asinh(z), acosh(z), atanh(z), conjg(z), aimag(z), cmplx(x, y, wp), z**z
print '(2i4,4f8.3)', exponent(x), exponent(zero), fraction(x), scale(x, 3), set_exponent(x, 4), fraction(zero)
half = -0.75_wp * tiny(x) / 1024
print '(3i7,5f8.3)', exponent(half), exponent(tiny(x) + zero), exponent(huge(x) + zero), fraction(half), fraction(-zero), &
  set_exponent(half, 3), fraction(huge(x) + zero), fraction(y / zero)
print '(6l2)', spacing(x) == 2*epsilon(x), spacing(zero) == tiny(x), nearest(x, y) == x + spacing(x), &
  rrspacing(x) == abs(x)/spacing(x), isnan(x), isnan(zero/zero)
