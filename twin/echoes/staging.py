"""A scene's objects as bodies around its sensor, checked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import trimesh

from twin.core.errors import InputError
from twin.core.scene import Box, Scene
from twin.echoes._rays import shared_surface
from twin.echoes.bodies import Body, body_of_mesh, make_body, world_of
from twin.echoes.engine import Moment
from twin.echoes.sonar import Sonar
from twin.meshes.topology import groups, new_mesh

FARTHEST = 100.0  # m
_FLUSH = 1 / 50  # of a wavelength


def first_moment(scene: Scene, band: tuple[float, float]) -> Moment:
    sonar = Sonar.of(scene.sensor, scene.medium, band)
    bodies = _around(sonar, [make_body(thing, sonar.wavelength) for thing in scene.objects], "")
    return Moment(sonar, _united(bodies, sonar.wavelength))


def later_moment(scene: Scene, first: Moment, time: float, ping: int) -> Moment:
    sonar = first.sonar.at(scene.sensor.pose_at(time, ping))
    return Moment(sonar, _around(sonar, [body.at(time, ping) for body in first.bodies], f" at ping {ping + 1}"))


def _around(sonar: Sonar, bodies: Sequence[Body], when: str) -> list[Body]:
    """One that looks inward and holds the sensor is a room."""
    checked = []
    for number, body in enumerate(bodies, 1):
        if (reach := np.linalg.norm(body.pose.origin - sonar.positions[0]) + body.radius) > FARTHEST:
            raise InputError(
                f"object[{number}] reaches {reach:,.0f} m from the sensor{when}, and the limit is {FARTHEST:.0f} m; "
                "positions are in metres, and a mesh needs the right `units`."
            )
        inside = body.room or body.thing.room or any(map(body.encloses, sonar.positions))
        if inside and not body.may_be_a_room:
            remedy = "check its position and size, which are in metres, or give it `room = true`"
            raise InputError(f"object[{number}] encloses the sensor{when}; {'use fewer pings' if when else remedy}.")
        checked.append(replace(body, room=inside))
    return checked


def _united(bodies: list[Body], wavelength: float) -> list[Body]:
    """Bodies that overlap with flush surfaces become one, or that surface would echo twice."""
    centres, radii = np.reshape([body.pose.origin for body in bodies], (-1, 3)), [body.radius for body in bodies]
    near = np.sum(np.linalg.norm(centres[:, None] - centres, axis=2) < np.add.outer(radii, radii), axis=1) > 1
    world, links = world_of(bodies, traced=bool(near.any())), []
    for index in np.flatnonzero(near).tolist():
        (points, normals, _), body = bodies[index].shape.probes, bodies[index]
        counts = shared_surface(world, index, body.points(points), body.normals(normals), _FLUSH * wavelength)
        links += [(index, other) for other in np.flatnonzero(counts > 2)]
    if not links:
        return bodies
    labels = groups(len(bodies), np.array(links))
    return [_union(bodies, np.flatnonzero(labels == label).tolist(), wavelength) for label in np.unique(labels)]


def _union(bodies: list[Body], members: list[int], wavelength: float) -> Body:
    parts = [bodies[index] for index in members]
    if len(parts) == 1:
        return parts[0]
    if any(part.two_sided or part.thing.moves or part.thing.reflection != parts[0].thing.reflection for part in parts):
        names = " and ".join(f"object[{index + 1}]" for index in members)
        raise InputError(f"{names} share part of a surface; let them only touch, or join them into one mesh.")
    meshes = [new_mesh(part.points(part.shape.panels.vertices), part.shape.panels.faces) for part in parts]
    frame = Box(size=(1, 1, 1), reflection=parts[0].thing.reflection)
    return body_of_mesh(frame, trimesh.boolean.union(meshes), wavelength)
