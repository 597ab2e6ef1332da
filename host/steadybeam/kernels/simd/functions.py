"""Elementary functions of vectors, good to about 1e-5, and tanh to 1e-4.

All are minimax fits. Polynomials are sums of powers, since each step of Horner's rule would cost NEON a second
instruction, to copy its constant.
"""

from steadybeam.kernels.compiled import inlined
from steadybeam.kernels.simd.vectors import Vector, imag, join, ldexp, linear_log2, maximum, minimum, real, rint

_LOG_2 = 0.69314718


@inlined
def norm(z: Vector) -> Vector:
    """|z| squared."""
    return real(z) * real(z) + imag(z) * imag(z)


@inlined
def clip(x: Vector, low: float, high: float) -> Vector:
    return minimum(maximum(x, low), high)


@inlined
def log(x: Vector) -> Vector:
    """Anything below 1e-36 counts as that, so the result is always finite."""
    line, f = linear_log2(maximum(x, 1e-36))
    s = f * f
    bend = -0.49150821 + 0.2880762 * f + s * (-0.13417648 + 0.031294946 * f)
    return line * _LOG_2 + 0.30631354 * f + s * bend


@inlined
def exp(x: Vector) -> Vector:
    """Saturates at exp(-40) and exp(40), so that products of two results are neither denormal nor infinite."""
    power = clip(x, -40, 40) * (1 / _LOG_2)
    whole = rint(power)
    f = power - whole
    s = f * f
    return ldexp(1 + 0.69312105 * f + s * (0.24022349 + 0.055921976 * f + 0.0096663685 * s), whole)


@inlined
def _stretched_tanh(x: Vector, width: float) -> Vector:
    """tanh(x / width) / width. The width goes into the constants, so it costs nothing."""
    x, w = clip(x, -5 * width, 5 * width), width * width
    s = x * x
    above = 1526.5646 * w**2 + s * (155.3163 * w + s)
    return x * above / (1526.8545 * w**3 + s * (663.42432 * w**2 + 19.29815 * w * s))


@inlined
def sigmoid(x: Vector) -> Vector:
    """It comes within 3e-5 of 0 and 1, and no nearer."""
    return 0.5 + _stretched_tanh(x, 2.0)


@inlined
def tanh(x: Vector) -> Vector:
    return _stretched_tanh(x, 1.0)


@inlined
def phasor(turns: Vector) -> Vector:
    """exp(2 pi j turns)."""
    f = turns - rint(turns)
    s = f * f
    q = s * s
    cosine = 0.99999922 - 19.738983 * s + q * (64.928727 - 85.2724 * s + q * (58.794051 - 21.076803 * s))
    return join(cosine, f * (6.2830558 - 41.331214 * s + q * (81.366813 - 74.477992 * s + 32.781375 * q)))


@inlined
def rough_phasor(turns: Vector) -> Vector:
    """The same to 1.5e-3, which is a tenth of a degree."""
    f = turns - rint(turns)
    s = f * f
    q = s * s
    cosine = 0.9986066 - 19.555616 * s + 61.138096 * q - 59.662518 * (q * s)
    return join(cosine, f * (6.2786354 - 41.093728 * s + 77.930325 * q - 56.086328 * (q * s)))
