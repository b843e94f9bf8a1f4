"""Prints src/math/tables.rs: minimax polynomials and split constants. Needs mpmath; pipe the output through rustfmt."""

from mpmath import mp, mpf

mp.prec = 200
PRECISIONS = {"single": 24, "double": 53}


def rounded(value, bits):
    with mp.workprec(bits):
        return +value


def remez(points, count):
    """The `count` coefficients with the least weighted error over (x, value, weight) points, and that error."""
    nodes = [round(i * (len(points) - 1) / count) for i in range(count + 1)]
    for _ in range(12):
        chosen = [points[node] for node in nodes]
        rows = [[x**k for k in range(count)] + [(-1) ** i / weight] for i, (x, _, weight) in enumerate(chosen)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([value for _, value, _ in chosen]))
        errors = [(mp.polyval(coefficients[::-1], x) - value) * weight for x, value, weight in points]
        peaks = [0]
        for i, error in enumerate(errors):
            if error * errors[peaks[-1]] < 0:
                peaks.append(i)
            elif abs(error) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        worst = max(map(abs, errors))
        if worst < 1.05 * abs(level) or len(peaks) != count + 1:
            break
        nodes = peaks
    return coefficients, worst


def polynomial(function, weight, low, high, spare_bits):
    """The shortest polynomial whose weighted error lies `spare_bits` below the last bit."""

    def fit(bits):
        end = high(bits) if callable(high) else high
        xs = [low + (end - low) * (1 - mp.cospi((i + 0.5) / mpf(300))) / 2 for i in range(300)]
        points = [(x, function(x), weight(x)) for x in xs]
        fits = (remez(points, count) for count in range(2, 30))
        return next(coefficients for coefficients, error in fits if error < mpf(2) ** -(bits + spare_bits))

    return fit


def odd(function, high, spare_bits=2):
    """P such that function(x) = x + x^3 P(x^2)."""
    tail = lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z
    return polynomial(tail, lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)), 0, high**2, spare_bits)


def split(value, count):
    """Parts that add up to `value`."""

    def parts(bits):
        found = []
        while len(found) < count:
            found.append(rounded(value - sum(found), bits))
        return found

    return parts


def atanh_tail(z):
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def ln2_parts(bits):
    unit = mpf(2) ** -(bits - (11 if bits > 24 else 8))
    high = mp.floor(mp.ln2 / unit) * unit
    return [high, mp.ln2 - high]


def log10_2_parts(bits):
    high = rounded(mp.log10(2), bits)
    high -= (high > mp.log10(2)) * mpf(2) ** -(bits + 1)
    return [high, mp.log10(2) - high]


LOG_RANGE = mpf("0.1716") ** 2
QUARTER = mpf("0.8")
TABLES = {
    "LN_2": ("Two positive parts. Any exponent times the first is exact.", ln2_parts),
    "LOG10_2": ("Two positive parts.", log10_2_parts),
    "LOG10_E": ("Two parts.", split(1 / mp.ln10, 2)),
    "TWO_THIRDS": ("Two parts.", split(mpf(2) / 3, 2)),
    "HALF_PI": ("Three parts.", split(mp.pi / 2, 3)),
    "EXP": (
        "`exp(r) = 1 + r + r^2 P(r)` for `|r| < 0.35`.",
        polynomial(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r), mpf("-0.3476"), mpf("0.3475"), 3),
    ),
    "LOG": ("`2 atanh(s) = 2s + s^3 P(s^2)` for `|s| < 0.172`.", polynomial(atanh_tail, lambda z: z / 2, 0, LOG_RANGE, 3)),
    "LONG_LOG": (
        "`2 atanh(s) = 2s + 2/3 s^3 + s^5 P(s^2)`, to twelve more bits.",
        polynomial(lambda z: (atanh_tail(z) - mpf(2) / 3) / z, lambda z: z * z / 2, 0, LOG_RANGE, 12),
    ),
    "SIN": ("`sin(r) = r + r^3 P(r^2)` for `|r| < 0.8`.", odd(mp.sin, QUARTER)),
    "COS": (
        "`cos(r) = 1 + r^2 P(r^2)` for `|r| < 0.8`.",
        polynomial(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z, 0, QUARTER**2, 3),
    ),
    "ATAN": ("`atan(t) = t + t^3 P(t^2)` for `|t| <= 0.5`.", odd(mp.atan, mpf("0.5"))),
    "ASIN": ("`asin(s) = s + s^3 P(s^2)` for `|s| <= 0.5`.", odd(mp.asin, mpf("0.5"))),
    "SINH": ("`sinh(x) = x + x^3 P(x^2)` for `|x| < 1`.", odd(mp.sinh, mpf(1))),
    "TANH": ("`tanh(x) = x + x^3 P(x^2)` for `|x| < 0.625`.", odd(mp.tanh, mpf("0.625"))),
    "ERF": (
        "`erf(x) = x + x P(x^2)` for `|x| < 1`.",
        polynomial(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: 1, 0, 1, 2),
    ),
    "LOG_ERFC": (
        "`erf(1 + t) = 1 - exp(P(t))` up to where it rounds to 1: `t < 3` in single precision and `t < 5` in double.",
        polynomial(lambda t: mp.log(mp.erfc(1 + t)), lambda t: mp.erfc(1 + t), 0, lambda bits: 5 if bits > 24 else 3, 2),
    ),
}

print("//! Polynomials, lowest power first, and constants in parts. Written by `tools/fit_tables.py`.")
print('#![expect(clippy::approx_constant, reason = "the first part of a constant is close to it")]\n')
print("use super::lanes::Table;")
for name, (promise, make) in TABLES.items():
    numbers = {kind: [repr(float(rounded(c, bits))) for c in make(bits)] for kind, bits in PRECISIONS.items()}
    fields = ", ".join(f"{kind}: &[{', '.join(values)}]" for kind, values in numbers.items())
    print(f"\n/// {promise}\npub const {name}: Table = Table {{ {fields} }};")
