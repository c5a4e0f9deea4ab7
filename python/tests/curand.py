"""The operands of GEMMul8's tests: cuRAND's generator XORWOW, with a subsequence for each element."""

import functools

import numpy as np

APART = 67  # Subsequences lie 2^67 steps apart.


def step(state):
    """Marsaglia's xorshift, on five rows of words."""
    t = state[0] ^ (state[0] >> 2)
    return np.stack([*state[1:], state[4] ^ (state[4] << 4) ^ t ^ (t << 1)])


def jump(images, state):
    """A linear map over GF(2), given by the images of the 160 bits, of each column."""
    moved = np.zeros_like(state)
    for byte in range(20):
        table = np.zeros((5, 1), np.uint32)
        for image in images.T[8 * byte : 8 * byte + 8]:
            table = np.hstack([table, table ^ image[:, None]])
        moved ^= table[:, state[byte // 4] >> 8 * (byte % 4) & 255]
    return moved


@functools.cache
def jump_by(log_steps):
    if log_steps > 0:
        return jump(jump_by(log_steps - 1), jump_by(log_steps - 1))
    bits = np.zeros((5, 160), np.uint32)
    bits[np.arange(160) // 32, np.arange(160)] = 1 << np.arange(160) % 32
    return step(bits)


def seeded(seed):
    """The state, and the counter that is added to its last word."""
    low, high = 1099087573 * (seed ^ 0xAAD26B49), 2591861531 * 0xF7DCEFDD
    words = [123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low]
    return np.array([[word % 2**32] for word in words], np.uint32), 6615241 + low + high


def uniforms(state, counter):
    """The next three numbers of each column, in (0, 1]."""
    draws = []
    for n in range(1, 7):
        state = step(state)
        draws.append((state[4] + np.uint32((counter + 362437 * n) % 2**32)).astype(np.uint64))
    return [(draws[n] ^ draws[n + 1] << np.uint64(21)) * 2.0**-53 + 2.0**-54 for n in (0, 2, 4)]


def first_uniforms(seed, subsequences):
    state, counter = seeded(seed)
    state = np.tile(state, len(subsequences))
    for bit in range(int(subsequences.max()).bit_length()):
        state = np.where(subsequences >> bit & 1, jump(jump_by(APART + bit), state), state)
    return uniforms(state, counter)[0]


@functools.cache
def uniform_and_normal(seed, count):
    state, counter = seeded(seed)
    while state.shape[1] < count:
        state = np.hstack([state, jump(jump_by(APART + state.shape[1].bit_length() - 1), state)])
    u, v, w = uniforms(state[:, :count], counter)
    # The angle is reduced first, as sinpi does.
    half_turns = np.rint(2 * w)
    sine = np.sin(np.pi * (2 * w - half_turns)) * (1 - 2 * (half_turns % 2))
    return u, np.sqrt(-2 * np.log(v)) * sine


def random_matrix(rows, columns, phi, seed):
    uniform, normal = uniform_and_normal(seed, rows * columns)
    return ((uniform - 0.5) * np.exp(normal * phi)).reshape(columns, rows).T


def worst_dots():
    """What tests/check/verify/worst-dots.npz holds: for each K, a row of A and a column of B, in f32.

    Rounding the operands to tf32 alone puts that output's error well above that of any other. A and B are
    stored by columns, and A has 1024 rows.
    """
    dots = {}
    for k, row, column in [(1024, 720, 390), (2048, 511, 48), (4096, 258, 678)]:
        lines = row + 1024 * np.arange(k), column * k + np.arange(k)
        dots[f"k{k}"] = np.float32([first_uniforms(123456, line) for line in lines]) - np.float32(0.5)
    return dots
