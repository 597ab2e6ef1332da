"""The array's modelled response to a direction. Every steering vector of the default method starts here.

A microphone's phase and gain in each bin are polynomials in the cosine of the angle between it and the source. Free
air needs one term; a sphere, whose phase is not linear in frequency, needs them all. A measured table multiplies that.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.array import MicArray
from steadybeam.constants import BINS, MAX_MICS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, Vector, join, load, phasor, rough_phasor, splat, store
from steadybeam.kernels.simd.memory import stack_array
from steadybeam.spatial.matching import gains_in
from steadybeam.spatial.sphere import scattering
from steadybeam.spatial.steering import TURNS_PER_BIN_M, Point, dot, to_array, to_world

BODIES = 0.0, 0.5, 1.0, 1.4
"""What the microphones may be mounted on, as powers of a sphere's effect: free air, a puck or frame, a ball, a head."""
MAX_DIRECTIONS = 112
"""In one set: the tracker's search has as many."""
_TERMS = 5
_LARGEST_BODY_M = 0.15
"""In radius. Microphones that are further out are taken to be on arms."""
_MEASURED_CELLS = 120
_new_vector, _new_origins = stack_array(2, LANES), stack_array(MAX_DIRECTIONS // LANES, LANES)
_COSINES = np.cos(np.linspace(0, np.pi, 37))


class ArrayResponse(NamedTuple):
    axes: Floats
    """[microphone, xyz]: unit vectors from the origin."""
    turns: Floats
    """[body, microphone, term, bin]: of the phase."""
    gains: Floats
    bodies: NDArray[np.float64]
    """[body]: each one's value in BODIES."""
    body: NDArray[np.int64]
    """[1]: the one in use. There is no choice if the array's file describes it."""
    measured: Floats
    """[azimuth, microphone, real or imaginary, bin]. Without a measurement it has no azimuths."""
    measured_by_bin: Floats
    """The same as [bin, microphone, real or imaginary, azimuth], in the first microphone's phase."""


class Directions(NamedTuple):
    """A set of directions, as the response needs them."""

    units: Floats
    """[xyz, direction], in the world. They fill whole vectors."""
    cosines: Floats
    """[microphone, direction], as they were last aimed."""
    cells: NDArray[np.int64]
    """[direction]: in the measured table."""


def new_response(array: MicArray, live: NDArray[np.int64]) -> ArrayResponse:
    """Of the `live` microphones, once their sensitivities are matched."""
    mics = array.mics[live]
    radii_m = np.linalg.norm(mics, axis=1)
    described = array.sphere_radius_m or array.response is not None or radii_m.max() > _LARGEST_BODY_M
    bodies = np.array([float(bool(array.sphere_radius_m))] if described else BODIES)
    turns, gains = (zeros(len(bodies), len(mics), _TERMS, BINS) for _ in range(2))
    gains[:, :, 0] = 1
    spheres_m = np.round(radii_m * 0 + array.sphere_radius_m if array.sphere_radius_m else radii_m, 4)
    for radius_m in set(spheres_m.tolist()) if bodies.any() else ():
        on_it = spheres_m == radius_m
        turns[:, on_it], gains[:, on_it] = (terms[:, None] for terms in _sphere_terms(radius_m, bodies))
    turns[:, :, 1] += TURNS_PER_BIN_M * np.outer(radii_m, np.arange(BINS))

    table = np.zeros((0, len(mics), BINS), np.complex64)
    if array.response is not None:
        table = around(array.response[:, live], _MEASURED_CELLS) * gains_in(array.response[:, live])[:, None]
    relative = table * np.exp(-1j * np.angle(table[:, :1]))
    measured, by_bin = (
        np.stack([z.real, z.imag], axis=2).astype(np.float32, "C") for z in (table, relative.swapaxes(0, 2))
    )
    axes = (mics / np.maximum(radii_m, 1e-9)[:, None]).astype(np.float32)
    return ArrayResponse(axes, turns, gains, bodies, np.zeros(1, np.int64), measured, by_bin)


def modelled_steering(array: MicArray, directions: NDArray[np.float64]) -> NDArray[np.complex64]:
    """[direction, microphone, bin] for [direction, xyz]: in free air, or on the sphere that the array names."""
    response = new_response(replace(array, response=None), np.arange(len(array.mics)))
    vectors = zeros(len(directions), len(array.mics), 2, BINS)
    for direction, out in zip(directions.astype(np.float32, "C"), vectors, strict=True):
        steer(response, direction, out)
    return vectors[:, :, 0] + 1j * vectors[:, :, 1]


def diffuse_spacing(mics: NDArray[np.float64], body: float) -> NDArray[np.float64]:
    """Positions in free air at which a diffuse field is as coherent as on the body, which lengthens sound's way."""
    return mics * (1 + 0.5 * min(body, 1))


def around(table: NDArray[np.complex64], cells: int) -> NDArray[np.complex64]:
    """[azimuth, microphone, bin] at another number of azimuths. Each bin's common phase is arbitrary, so is aligned."""
    place = np.arange(cells) * len(table) / cells
    before, after, share = table[place.astype(int)], table[(place.astype(int) + 1) % len(table)], place % 1
    aligned = after * np.exp(1j * np.angle(np.sum(before * after.conj(), axis=1, keepdims=True)))
    return before + share[:, None, None] * (aligned - before)


def _sphere_terms(radius_m: float, powers: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Phase and gain as [power, term, bin]. The fit minds the far side less, where two faint paths interfere."""
    effect = scattering(2 * np.pi * TURNS_PER_BIN_M * radius_m * np.arange(BINS, dtype=float), _COSINES)
    weights = np.sqrt(np.sqrt(1.02 - _COSINES**2) * (1.2 + _COSINES))
    fit = np.linalg.pinv(np.vander(_COSINES, _TERMS, increasing=True) * weights[:, None]) * weights
    turns, gains = np.unwrap(np.angle(effect), axis=0) / (2 * np.pi), np.abs(effect)
    by_power = np.multiply.outer(powers, turns), gains ** powers[:, None, None]
    return np.einsum("tc,pkc->ptk", fit, by_power[0]), np.einsum("tc,pkc->ptk", fit, by_power[1])


def new_directions(mic_count: int, units: NDArray[np.floating]) -> Directions:
    """From [direction, xyz]."""
    return Directions(units.T.astype(np.float32, "C"), zeros(mic_count, len(units)), np.zeros(len(units), np.int64))


new_steering = stack_array(MAX_DIRECTIONS // LANES, MAX_MICS, 2, LANES)
"""Room for `steer_across`."""


@inlined
def _cell(response: ArrayResponse, direction: Floats | Point) -> int:
    cells = len(response.measured)
    return int(math.atan2(direction[1], direction[0]) * cells / math.tau + cells + 0.5) % cells if cells else 0


@kernel
def aim(response: ArrayResponse, world_from_array: Floats, directions: Directions, count: int) -> None:
    """Finds how the first `count` directions lie to the array."""
    units = directions.units
    for mic in range(len(response.axes)):
        x, y, z = to_world(world_from_array, response.axes[mic])
        for n in range(0, count, LANES):
            store(
                directions.cosines,
                (mic, n),
                load(units, (0, n)) * x + load(units, (1, n)) * y + load(units, (2, n)) * z,
            )
    for n in range(count if len(response.measured) else 0):
        directions.cells[n] = _cell(response, to_array(world_from_array, units[:, n]))


@inlined
def steer_across(response: ArrayResponse, body: int, directions: Directions, vectors: int, k: int, out: Floats) -> None:
    """Fills [vector of directions, microphone, real or imaginary, lane] with bin `k` of the first so many vectors.

    Phases are relative to the first microphone's, whose entry is therefore real.
    """
    cosines, turns, gains, origins = directions.cosines, response.turns[body], response.gains[body], _new_origins()
    if response.bodies[body]:
        for mic in range(len(cosines)):
            phase, gain = _terms(turns[mic], k), _terms(gains[mic], k)
            for n in range(vectors):
                cosine = load(cosines, (mic, n * LANES))
                _place(_quartic(phase, cosine), _quartic(gain, cosine), n, mic, origins, out)
    else:
        for mic in range(len(cosines)):
            slope = turns[mic, 1, k]
            for n in range(vectors):
                _place(load(cosines, (mic, n * LANES)) * slope, splat(1), n, mic, origins, out)
    if len(response.measured):
        _apply_measured(response.measured_by_bin[k], directions.cells, vectors, out)


@inlined
def _place(turns: Vector, gain: Vector, n: int, mic: int, origins: Floats, out: Floats) -> None:
    if mic:
        store(out, (n, mic, 0), rough_phasor(turns + load(origins, (n, 0))) * gain)
    else:
        store(origins, (n, 0), 0 - turns)
        store(out, (n, 0, 0), join(gain, 0))


@inlined
def _apply_measured(measured: Floats, cells: NDArray[np.int64], vectors: int, out: Floats) -> None:
    gathered = _new_vector()
    for n in range(vectors):
        for mic in range(len(measured)):
            for lane in range(LANES):
                cell = cells[n * LANES + lane]
                gathered[0, lane], gathered[1, lane] = measured[mic, 0, cell], measured[mic, 1, cell]
            store(out, (n, mic, 0), load(out, (n, mic, 0)) * load(gathered, (0,)))


@inlined
def _terms(terms: Floats, k: int) -> tuple[float, ...]:
    return terms[0, k], terms[1, k], terms[2, k], terms[3, k], terms[4, k]


@inlined
def _quartic(terms: tuple[Vector, ...], x: Vector) -> Vector:
    square = x * x
    return terms[0] + terms[1] * x + square * (terms[2] + terms[3] * x + terms[4] * square)


@inlined
def _terms_across(terms: Floats, k: int) -> tuple[Vector, ...]:
    return load(terms, (0, k)), load(terms, (1, k)), load(terms, (2, k)), load(terms, (3, k)), load(terms, (4, k))


@kernel
def steer(response: ArrayResponse, direction: Floats, out: Floats) -> None:
    """Fills [microphone, real or imaginary, bin] for one unit vector in the array's frame."""
    body, cell = response.body[0], _cell(response, direction)
    for mic in range(len(out)):
        cosine, turns, gains = dot(response.axes[mic], direction), response.turns[body, mic], response.gains[body, mic]
        for k in range(0, BINS, LANES):
            if not response.bodies[body]:
                entry = phasor(load(turns, (1, k)) * cosine)
            else:
                entry = phasor(_quartic(_terms_across(turns, k), cosine)) * _quartic(_terms_across(gains, k), cosine)
            if len(response.measured):
                entry *= load(response.measured, (cell, mic, k))
            store(out, (mic, k), entry)
