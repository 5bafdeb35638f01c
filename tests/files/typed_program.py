"""A user's program, which mypy checks under `--strict`, and which also runs."""

import math
from typing import assert_type

import oxarray as np
from oxarray.linalg import norm


def softmax(x: np.ndarray) -> np.ndarray:
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@np.kernel
def double(x: np.Disjoint) -> None:
    x[np.simt.index()] *= 2


x = np.zeros(3)
assert_type(x, np.ndarray)
assert_type(np.sum(x), np.scalar)
assert_type(np.sum(x, axis=0, keepdims=True), np.ndarray)
assert_type(x.mean() * 2, np.scalar)
assert_type(x.mean() * x, np.ndarray)
assert_type(-((2 * x + 1) ** 2), np.ndarray)
assert_type((x > 0) & (x == x), np.ndarray)
assert_type(x[1:].reshape(2, 1).T.astype("float32"), np.ndarray)
assert_type(x.shape, tuple[int, ...])
assert_type(np.linalg.solve(np.eye(3), x), np.ndarray)
assert_type(np.fft.fft(x), np.ndarray)
assert_type(np.float32(1), np.float32)
assert_type(np.pi * 2, float)
assert_type(np.where(x > 0), tuple[np.ndarray, ...])
assert_type(np.divmod(x, 2), tuple[np.ndarray, np.ndarray])
assert_type(np.random.default_rng(0).normal(size=3), np.ndarray)
assert_type(np.random.rand(3), np.ndarray)
double.using(shape=3)(x)

grid = np.linspace(0, 2 * np.pi, 8, dtype=np.float32)
u = np.outer(np.sin(grid), np.cos(grid))
total = 0.0
for _ in range(2):
    u[1:-1] += 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])
    u *= 0.5
    u = softmax(u @ u.T)
    total += u[0, 0] + np.abs(u).max()
error: float = np.sqrt(norm(u) / len(u))
if error < math.sqrt(u.sum()) and np.allclose(u, u, atol=1e-6):
    u[u < 0] = np.nan
rows, columns = np.nonzero(u)
values, counts = np.unique(np.array([[1, 2], [2, 3]]), return_counts=True)
w, v = np.linalg.eigh(np.cov(u))
assert_type(w, np.ndarray)
assert_type(np.linalg.svd(v).Vh, np.ndarray)
assert_type(np.linalg.svd(v, compute_uv=False), np.ndarray)
assert_type(np.linalg.qr(v).Q, np.ndarray)
assert_type(np.linalg.qr(v, "r"), np.ndarray)
joined = np.concatenate([np.arange(3), np.ones(2, dtype=int)])[:, np.newaxis]
stacked = np.stack((x, x), axis=1).clip(0, 1).transpose(1, 0)
best: int = np.argmax(np.einsum("ij,ij->i", u, u))
np.add.at(x, [0, 1], np.maximum.reduce(x))
with np.options(fast_math=True), np.errstate(all="ignore"), np.profile() as p:
    np.evaluate(np.where(x > 0, np.log(x), 0.0), np.pad(x, 1), np.roll(u, (1, 1), axis=(0, 1)))
assert_type(p.launches, int)
np.testing.assert_allclose(np.asnumpy(x), x.get())


def mistakes() -> None:
    """`--strict` reports an ignore that is not needed, so each of these must be an error."""
    np.zeroes(3)  # type: ignore[attr-defined]
    np.zeros(3, dtpye=float)  # type: ignore[call-arg]
    np.sum(x, axes=0)  # type: ignore[call-overload]
    np.linalg.solve(x)  # type: ignore[call-arg]
    x.summ()  # type: ignore[attr-defined]
    double.usin(shape=3)  # type: ignore[attr-defined]
    np.kernel(3)  # type: ignore[call-overload]
