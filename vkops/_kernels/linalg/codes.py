"""Numbers for the shaders too. build_shaders.py runs this file, so it imports nothing of ours."""

from enum import IntEnum


class Jacobi(IntEnum):
    SLACK = 4  # in epsilons of the diagonal: the noise that a block's products leave beside it


class Eig(IntEnum):
    STATE = 4  # complex elements
    BALANCING_SWEEPS = 12
    TEAM_STEPS = 24  # iterations that two sums over a team take
