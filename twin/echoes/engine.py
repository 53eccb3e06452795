"""From bodies in front of a sonar to groups of wavelets, by whichever methods the plan names."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np

from twin.core.compiling import side_by_side
from twin.core.progress import announce, progress
from twin.core.scene import Effects
from twin.echoes._mirrors import MIRROR
from twin.echoes._rays import World, in_view
from twin.echoes._wavelets import WAVELET, line_wavelets
from twin.echoes.bodies import Body, world_of
from twin.echoes.fullwave import Cluster
from twin.echoes.multiple import multiple_echoes
from twin.echoes.plan import Plan
from twin.echoes.single import single_echoes
from twin.echoes.sonar import Sonar
from twin.echoes.spectra import Colour, Group
from twin.echoes.wires import wire_echo

_TOGETHER = 1e-3  # m: an emitter and a microphone this close have no direct path that a model could give
_MOST_MIRRORS = 32  # flat panels in which edges are mirrored
_PROBES = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2  # of a cluster's radius


class Moment(NamedTuple):
    """Where everything stands as a call begins."""

    sonar: Sonar
    bodies: Sequence[Body]


def echoes(
    moments: Sequence[Moment],
    plan: Plan,
    effects: Effects,
    frequencies: np.ndarray | None = None,
    *,
    quiet: bool = False,
) -> Iterator[list[Group]]:
    """The groups of each moment of one scene. If only some `frequencies` of the band matter, fewer may be solved."""
    solutions = _solutions(moments, plan, frequencies, quiet)
    for number, (sonar, bodies) in enumerate(moments):
        traced = len(bodies) > 1 or not all(body.convex for body in bodies)
        world, groups = world_of(bodies, plan.clusters.tolist(), traced=traced), list[Group]()
        for label, colours in solutions.items():
            groups.append(_solved(sonar, bodies, plan, label, colours[number]))
        if (plan.solved < np.inf).any():
            groups += _asymptotic(sonar, bodies, world, plan, effects, traced)
        yield [group for group in groups if not group.is_empty]


def direct_sound(sonar: Sonar, bodies: Sequence[Body]) -> Group:
    """An object in the way blocks it wholly."""
    emitter, channels = sonar.positions[0], []
    for microphone in sonar.positions[1:]:
        gap = float(np.linalg.norm(microphone - emitter))
        near = [body for body in bodies if body.gaps(emitter) < gap]
        heard = gap > _TOGETHER and (not near or in_view(world_of(near), microphone[None], emitter, -1)[0])
        channels.append(_impulse(gap, 1 / gap, microphone, 0, sonar) if heard else np.empty(0, WAVELET))
        channels[-1]["last"] = emitter
    return Group(channels)


def _asymptotic(
    sonar: Sonar, bodies: Sequence[Body], world: World, plan: Plan, effects: Effects, traced: bool
) -> list[Group]:
    def share(index: int, method: int) -> Colour | None:
        return (
            (lambda frequencies: plan.shares(index, frequencies)[method])
            if plan.solved[index] or plan.wire[index]
            else None
        )

    def single(index: int) -> list[Group]:
        _, as_wire, fast = plan.shares(index, np.linspace(*sonar.band, 16)).sum(axis=1)
        groups = [wire_echo(sonar, world, index, bodies[index]).coloured(share(index, 1))] if as_wire else []
        if fast:
            groups.append(Group(single_echoes(sonar, world, index, bodies[index], mirrors, effects), share(index, 2)))
        return groups

    def multiple() -> list[Group]:
        found = multiple_echoes(sonar, world, bodies, effects.bounces, (plan.solved > 0) | (plan.wire > 0))
        return [
            Group(channels, None if small is None else partial(plan.rolloff, small) if mixed else share(small, 2))
            for small, mixed, channels in found
        ]

    bounces = traced and effects.bounces > 1
    mirrors, jobs = _largest_mirrors(bodies, _MOST_MIRRORS * bounces), [partial(single, i) for i in range(len(bodies))]
    return [group for groups in side_by_side([multiple] * bounces + [*jobs]) for group in groups]


def _largest_mirrors(bodies: Sequence[Body], most: int) -> np.ndarray:
    mirrors = np.concatenate([body.mirrors.view(np.uint8) for body in bodies]).view(MIRROR)
    mirrors["body"] = np.repeat(range(len(bodies)), [len(body.mirrors) for body in bodies])
    return mirrors[np.argsort(-mirrors["radius"], kind="stable")[:most]]


def _solutions(
    moments: Sequence[Moment], plan: Plan, frequencies: np.ndarray | None, quiet: bool
) -> dict[int, list[Colour]]:
    """By cluster, and then by moment."""
    speed, jobs = moments[0].sonar.medium.speed, {}
    for label in np.unique(plan.clusters[plan.solved > 0]).tolist():
        limit, cluster = plan.solved[plan.clusters == label][0], _cluster(moments[0].bodies, plan, label)
        low, high = 2 * np.pi * np.minimum(plan.band, limit) / speed
        asked = None if frequencies is None else 2 * np.pi * frequencies[frequencies <= limit] / speed
        jobs[label] = cluster, cluster.wavenumbers(low, high, asked)
    if not jobs:
        return {}
    work = len(moments) * sum(cluster.faces(k) for cluster, wavenumbers in jobs.values() for k in wavenumbers)
    costs = [cluster.cost(wavenumbers, len(moments)) for cluster, wavenumbers in jobs.values()]
    if not quiet:
        announce(
            "Solving by boundary elements (--solver fast does without)",
            seconds=sum(cost.seconds for cost in costs),
            memory=max(cost.memory for cost in costs),
            disk=0,
            out=None,
            remedy="lower the highest frequency, move the objects together, or use --solver fast",
        )
    solutions = {}
    with nullcontext(lambda _: None) if quiet else progress("Solves", work) as advance:
        for label, (cluster, wavenumbers) in jobs.items():
            places = [_cluster(bodies, plan, label).frame.to_local(sonar.positions) for sonar, bodies in moments]
            solutions[label] = cluster.solve(wavenumbers, np.array(places), speed, advance)
    return solutions


def _cluster(bodies: Sequence[Body], plan: Plan, label: int) -> Cluster:
    return Cluster([body for body, own in zip(bodies, plan.clusters, strict=True) if own == label])


def _solved(sonar: Sonar, bodies: Sequence[Body], plan: Plan, label: int, lengths: Colour) -> Group:
    """A cluster's echo, with the patterns, the absorption and the shadows that its centre has."""
    cluster, first = _cluster(bodies, plan, label), int(np.argmax(plan.clusters == label))
    centre, others = (
        cluster.frame.origin,
        [body for body, own in zip(bodies, plan.clusters, strict=True) if own != label],
    )
    ranges, world, probes = (
        np.linalg.norm(sonar.positions - centre, axis=1),
        world_of(others),
        centre + cluster.radius * _PROBES,
    )
    gains = [in_view(world, probes, position, -1).mean() for position in sonar.positions] / ranges
    gain = gains[0] * np.mean([body.thing.reflection for body in cluster.bodies])
    channels = [
        _impulse(ranges[0] + back, gain * own, centre, first, sonar)
        for back, own in zip(ranges[1:], gains[1:], strict=True)
    ]
    return Group(channels, lengths, 4 * cluster.radius).coloured(lambda frequencies: plan.shares(first, frequencies)[0])


def _impulse(path: float, weight: float, place: np.ndarray, body: int, sonar: Sonar) -> np.ndarray:
    wavelets = np.empty(1, WAVELET)
    line_wavelets(np.full((1, 3), path), np.array([weight]), place[None], body, sonar.wavelength, wavelets)
    return wavelets
