"""A scene's objects as bodies around its sensor, checked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twin.core.errors import InputError
from twin.core.scene import Box, Scene, Thing
from twin.echoes._rays import shared_surface
from twin.echoes.bodies import Body, body_of_mesh, make_bodies, world_of
from twin.echoes.moments import Moment
from twin.echoes.sonar import Sonar
from twin.meshes.shells import united
from twin.meshes.topology import groups, new_mesh

FARTHEST = 100.0  # m
_FLUSH = 1 / 50  # of a wavelength
_ALIKE = 3  # the ratio of radii up to which bodies that overlap or lie face to face are joined; a floor stays a mirror


def first_moment(scene: Scene, sonar: Sonar) -> Moment:
    bodies = [body for thing in scene.objects for body in make_bodies(thing, sonar)]
    return Moment(sonar, _joined(_around(sonar, bodies, scene.objects, ""), scene.objects, sonar.wavelength))


def later_moment(scene: Scene, first: Moment, time: float, ping: int) -> Moment:
    sonar, bodies = first.sonar.at(scene.sensor.pose_at(time, ping)), [body.at(time, ping) for body in first.bodies]
    return Moment(sonar, _around(sonar, bodies, scene.objects, f" at ping {ping + 1}"))


def bodies_of(things: Sequence[Thing], sonar: Sonar) -> list[Body]:
    """At the first ping, wherever the sensor is."""
    return _joined([body for thing in things for body in make_bodies(thing, sonar)], things, sonar.wavelength)


def _around(sonar: Sonar, bodies: Sequence[Body], things: Sequence[Thing], when: str) -> list[Body]:
    """One that looks inward and holds the sensor is a room."""
    checked = []
    for body in bodies:
        if (reach := np.linalg.norm(body.pose.origin - sonar.positions[0]) + body.radius) > FARTHEST:
            raise InputError(
                f"{names([body], things)} reaches {reach:,.0f} m from the sensor{when}, and the limit is "
                f"{FARTHEST:.0f} m; positions are in metres, and a mesh needs the right `units`."
            )
        inside = body.room or any(map(body.encloses, sonar.positions))
        if inside and not body.may_be_a_room:
            remedy = "check its position and size, which are in metres, or give it `room = true`"
            raise InputError(
                f"{names([body], things)} encloses the sensor{when}; {'use fewer pings' if when else remedy}."
            )
        checked.append(body if inside == body.room else replace(body, room=inside))
    return checked


def names(bodies: Sequence[Body], things: Sequence[Thing]) -> str:
    numbers = [number for number, thing in enumerate(things, 1) if any(body.thing is thing for body in bodies)]
    return " and ".join(f"object[{number}]" for number in numbers) or "a joined object"


def _joined(bodies: list[Body], things: Sequence[Thing], wavelength: float) -> list[Body]:
    """Bodies that overlap with flush surfaces become one, or that surface would echo twice.

    So do others of like size that overlap or lie face to face: they are heard as the solid that they make.
    """
    centres, radii = np.reshape([body.pose.origin for body in bodies], (-1, 3)), np.array([b.radius for b in bodies])
    near = np.sum(np.linalg.norm(centres[:, None] - centres, axis=2) < np.add.outer(radii, radii), axis=1) > 1
    if not near.any():
        return bodies
    world, links = world_of(bodies), []
    for index in np.flatnonzero(near).tolist():
        (points, normals, _), body = bodies[index].shape.probes, bodies[index]
        flush, buried = (
            shared_surface(world, index, body.points(points), body.normals(normals), _FLUSH * wavelength) > 2
        )
        for other in np.flatnonzero(flush | buried).tolist():
            pair = body, bodies[other]
            if body.room or bodies[other].room or body.thing is bodies[other].thing:
                continue
            if flush[other] or (_can_be_joined(pair) and 1 / _ALIKE < radii[index] / radii[other] < _ALIKE):
                links.append((index, other))
    labels = groups(len(bodies), np.reshape(links, (-1, 2)).astype(int))
    sets = ([bodies[index] for index in np.flatnonzero(labels == label).tolist()] for label in np.unique(labels))
    return [body for parts in sets for body in (parts if len(parts) == 1 else _union(parts, things, wavelength))]


def _can_be_joined(parts: Sequence[Body]) -> bool:
    reflection = parts[0].thing.reflection
    return not any(part.two_sided or part.thing.moves or part.thing.reflection != reflection for part in parts)


def _union(parts: list[Body], things: Sequence[Thing], wavelength: float) -> list[Body]:
    if not _can_be_joined(parts):
        raise InputError(
            f"{names(parts, things)} share part of a surface; let them only touch, or join them into one mesh."
        )
    first = parts[0].thing
    frame = Box(size=(1, 1, 1), position=first.position, rotation=first.rotation, reflection=first.reflection)
    meshes = [
        new_mesh(frame.pose.to_local(part.points(part.shape.panels.vertices)), part.shape.panels.faces)
        for part in parts
    ]
    return [body_of_mesh(frame, mesh, wavelength) for mesh in united(meshes)]
