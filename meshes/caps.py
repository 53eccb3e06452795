"""A surface across a hole. It follows the rim as a soap film would, so a cut through a curved wall stays a wall."""

import heapq
from itertools import pairwise

import lazy_loader
import numpy as np
import trimesh

gpytoolbox = lazy_loader.load("gpytoolbox")  # slow to import, and most echoes do without
_FANNED = 12  # vertices: a hole up to this size gets one vertex in its middle
_MOST_CORNERS = 200  # of a rim that is spanned in one piece, which takes cubic time
_SHORTNESS = 0.05  # the weight of a chord's squared length beside area, which settles the ties of a flat hole


def cap(rim: np.ndarray) -> trimesh.Trimesh:
    """Faces of about the rim's edge length across a hole. The rim's vertices come first, in their order."""
    count = len(rim)
    if count == 3:
        return trimesh.Trimesh(rim, [[0, 1, 2]], process=False)
    if count <= _FANNED:
        faces = np.column_stack([np.arange(count), np.roll(np.arange(count), -1), np.full(count, count)])
        return trimesh.Trimesh(np.vstack([rim, rim.mean(axis=0)]), faces, process=False)
    edge = float(np.linalg.norm(rim - np.roll(rim, 1, axis=0), axis=1).mean())
    vertices, faces = _refined(rim, _spanned(rim), edge)
    vertices, faces = gpytoolbox.remesh_botsch(vertices, faces, 8, edge, feature=np.arange(count))
    return trimesh.Trimesh(vertices, faces, process=False)


def _spanned(rim: np.ndarray) -> np.ndarray:
    """The triangles of least area with their corners on the rim (Barequet and Sharir, 1995)."""
    count = len(rim)
    if count > _MOST_CORNERS:
        corners = np.linspace(0, count - 1, _MOST_CORNERS).astype(int)
        bays = [start + _spanned(rim[start : end + 1]) for start, end in pairwise(corners)]
        return np.vstack([corners[_spanned(rim[corners])], *bays])
    costs, apexes = np.zeros((count, count)), np.zeros((count, count), int)
    for gap in range(2, count):
        starts = np.arange(count - gap)[:, None]
        between, chords = starts + np.arange(1, gap), rim[starts + gap] - rim[starts]
        areas = np.linalg.norm(np.cross(rim[between] - rim[starts], chords), axis=2) / 2
        options = costs[starts, between] + costs[between, starts + gap] + areas + _SHORTNESS * np.vecdot(chords, chords)
        costs[starts, starts + gap] = options.min(axis=1, keepdims=True)
        apexes[starts, starts + gap] = starts + 1 + options.argmin(axis=1, keepdims=True)
    faces, chords_left = [], [(0, count - 1)]
    while chords_left:
        start, end = chords_left.pop()
        if end - start > 1:
            faces.append((start, apex := apexes[start, end], end))
            chords_left += [(start, apex), (apex, end)]
    return np.array(faces, int).reshape(-1, 3)


def _refined(rim: np.ndarray, faces: np.ndarray, edge: float) -> tuple[np.ndarray, np.ndarray]:
    """Halves every chord, so that none repeats an edge of the mesh, and then the long inner edges, longest first."""
    vertices = list(rim)
    apexes = {(a, b): c for face in faces.tolist() for a, b, c in (face, face[1:] + face[:1], face[2:] + face[:2])}
    queue = [(-np.linalg.norm(rim[a] - rim[b]), a, b) for a, b in apexes if a < b and (b, a) in apexes]
    heapq.heapify(queue)
    while queue:
        _, a, b = heapq.heappop(queue)
        middle, c, d = len(vertices), apexes.pop((a, b)), apexes.pop((b, a))
        vertices.append((vertices[a] + vertices[b]) / 2)
        for start, end in ((a, d), (d, b), (b, c), (c, a)):
            apexes |= {(start, end): middle, (end, middle): start, (middle, start): end}
            if (length := np.linalg.norm(vertices[start] - vertices[middle])) > 1.5 * edge:
                heapq.heappush(queue, (-length, start, middle))
    return np.array(vertices), np.array([(a, b, c) for (a, b), c in apexes.items() if a < min(b, c)])
