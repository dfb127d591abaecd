"""Hard matrices, and the ratios by which LAPACK's own tests judge a decomposition.

Each ratio is an error in the 1-norm, over the side times epsilon. LAPACK passes those under 30.
"""

import numpy as np

import vkops as vk

THRESHOLD = 30
DTYPES = "float32", "float64", "complex64", "complex128"


def normal(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return real + 1j * imaginary if "complex" in dtype else real


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def with_values(values, rows, columns, dtype, is_hermitian):
    left, right = (
        np.linalg.qr(normal((n, len(values)), dtype, s))[0] for s, n in enumerate((rows, columns))
    )
    return left * values @ adjoint(left if is_hermitian else right)


def hard(rows, columns, dtype, *, is_hermitian=False, is_regular=False):
    """One matrix of each kind, by name. `is_regular` leaves out the singular and the indefinite."""
    info, count = np.finfo(dtype), min(rows, columns)
    least, places = info.eps * 100 * count if is_regular else info.eps, np.arange(count)
    spectra = {
        "even": np.linspace(1, 0.1, count),
        "ill-conditioned": np.geomspace(1, least, count),
        "clustered": np.where(places < count // 2, 1, 0.25),
        "unitary": np.ones(count),
    }
    if not is_regular:
        spectra |= {"half rank": 1.0 * (places < count // 2), "rank 1": 1.0 * (places < 1)}
        spectra["indefinite"] = np.linspace(-1, 1, count)
    found = {k: with_values(v, rows, columns, dtype, is_hermitian) for k, v in spectra.items()}
    found["huge"] = found["even"] * (info.max * info.eps / 4)
    found["tiny"] = found["even"] * (info.tiny / info.eps**2)
    down, across = (np.geomspace(1, info.eps, n) for n in (rows, columns))
    found["graded"] = down[:, None] * found["even"] * across
    found["identity"] = np.eye(rows, columns)
    if not is_regular:
        noise = normal((rows, columns), dtype)
        found["noise"] = noise + adjoint(noise) if is_hermitian else noise
        found |= {"zeros": np.zeros((rows, columns)), "ones": np.ones((rows, columns))}
    return {name: a.astype(dtype) for name, a in found.items()}


def hard_for_eig(side, dtype):
    steps, grades = np.eye(side, k=1), np.geomspace(1, np.finfo(dtype).eps, side)
    more = {
        "cyclic": np.roll(np.eye(side), 1, 0),
        "Jordan block": steps + np.eye(side),
        "nilpotent": (turn := with_values(np.ones(side), side, side, dtype, False))
        @ steps
        @ adjoint(turn),
        "lower triangle": np.tril(normal((side, side), dtype)),
        "skew": steps - steps.T,
        "unbalanced": grades[:, None] * normal((side, side), dtype) / grades,
    }
    return hard(side, side, dtype) | {name: a.astype(dtype) for name, a in more.items()}


def wide(*results):
    return [np.asarray(x).astype(np.result_type(x, np.float64)) for x in results]


def ratio(error, size, like):
    """For each matrix."""
    error, size = (np.abs(x).sum(-2).max(-1) for x in (error, size))
    return error / np.where(size, size, 1) / max(like.shape[-2:]) / np.finfo(like.dtype).eps


def orthogonality(q, like):
    identity = np.eye(q.shape[-1])
    return ratio(adjoint(q) @ q - identity, identity, like)


def solve(a):
    x = normal((*a.shape[:-1], 3), a.dtype.name)
    b = (a @ x).astype(a.dtype)
    found, inverse = wide(vk.linalg.solve(a, b), vk.linalg.inv(a))
    sizes = [
        np.abs(each).sum(-2, keepdims=True).max(-1, keepdims=True) for each in (found, inverse)
    ]
    identity = np.eye(a.shape[-1])
    return ratio((a @ found - b) / sizes[0], a, a), ratio((a @ inverse - identity) / sizes[1], a, a)


def cholesky(a):
    lower, upper = wide(vk.linalg.cholesky(np.tril(a)), vk.linalg.cholesky(np.triu(a), upper=True))
    assert not np.triu(lower, 1).any()
    assert not np.tril(upper, -1).any()
    return ratio(lower @ adjoint(lower) - a, a, a), ratio(adjoint(upper) @ upper - a, a, a)


def qr(a, mode="reduced"):
    q, r = wide(*vk.linalg.qr(a, mode))
    assert not np.tril(r, -1).any()
    return ratio(q @ r - a, a, a), orthogonality(q, a)


def eigh(a):
    values, vectors, alone = wide(*vk.linalg.eigh(np.tril(a)), vk.linalg.eigvalsh(np.triu(a), "U"))
    assert (np.diff(values) >= 0).all()
    made = vectors * values[..., None, :] @ adjoint(vectors)
    return (
        ratio(made - a, a, a),
        orthogonality(vectors, a),
        ratio((alone - values)[..., None, :], a, a),
    )


def svd(a, full_matrices=False):
    u, s, vh, alone = wide(*vk.linalg.svd(a, full_matrices), vk.linalg.svdvals(a))
    assert (np.diff(s, append=0) <= 0).all()
    count = s.shape[-1]
    made = u[..., :count] * s[..., None, :] @ vh[..., :count, :]
    sides = orthogonality(u, a), orthogonality(adjoint(vh), a)
    return ratio(made - a, a, a), *sides, ratio((alone - s)[..., None, :], a, a)


def eig(a):
    values, vectors, alone = wide(*vk.linalg.eig(a), vk.linalg.eigvals(a))
    lengths = np.linalg.norm(vectors, axis=-2, keepdims=True)
    np.testing.assert_array_equal(alone, values)
    return ratio(a @ vectors - vectors * values[..., None, :], a, a), ratio(lengths - 1, lengths, a)


def worst_ratios(check, matrices):
    """By the matrices' names. They are one batch."""
    ratios = np.max(check(np.stack([*matrices.values()])), 0)
    return dict(zip(matrices, ratios.tolist(), strict=True))
