"""Short NumPy programs that a compiler turns into a kernel or two. Imports nothing, for `first_call`."""


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def log_sum_exp(xp, x):
    top = xp.max(x, axis=-1, keepdims=True)
    return xp.log(xp.exp(x - top).sum(axis=-1)) + top[:, 0]


def layer_norm(xp, x, gain, bias):
    mean = x.mean(axis=-1, keepdims=True)
    return (x - mean) / xp.sqrt(xp.var(x, axis=-1, keepdims=True) + 1e-5) * gain + bias


def nearest(xp, points, centres):
    return ((points[:, None] - centres[None]) ** 2).sum(-1).argmin(1)


def n_body_force(xp, position, mass):
    offset = position[None] - position[:, None]
    squared = (offset**2).sum(-1) + 0.01
    return (offset * (mass / (squared * xp.sqrt(squared)))[:, :, None]).sum(1)


def potential(xp, position, mass):
    return (mass / xp.sqrt(((position[:, None] - position) ** 2).sum(-1) + 0.01)).sum(1)


def neighbours_mean(u):
    return 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def stencil_into_slice(xp, u, out):
    out[1:-1, 1:-1] = neighbours_mean(u)
    return out


def stencil_in_place(xp, u):
    u[1:-1, 1:-1] = neighbours_mean(u)
    return u


def masked_assignment(xp, a, b):
    y = a * b + 0.5
    y[y < 0.25] = 0.0
    return y


def chain_of_ten(xp, a, b):
    distance = xp.abs(a * b + a - 0.5)
    return (xp.sqrt(distance + 1.0) * b - a) * 0.25 + 2.0
