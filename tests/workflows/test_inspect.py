import json

import numpy as np
import pytest
import trimesh

import twin
from samples import head_of, sphere_mesh


def test_a_bare_mesh_is_measured_and_drawn(command, tmp_path):
    mesh = sphere_mesh(10, 1)
    mesh.export(tmp_path / "ball.obj")
    status, output, _ = command("inspect", "ball.obj", "--units", "mm", "-o", "ball.png", "--json")
    figures = json.loads(output)
    assert status == 0 and (tmp_path / "ball.png").exists()
    assert figures["faces"] == len(mesh.faces) and figures["repairs"] == [] and not figures["will_be_remeshed"]
    np.testing.assert_allclose(figures["size_mm"], 20, rtol=0.01)
    assert figures["highest_frequency_hz"] == pytest.approx(343 / 0.006, rel=0.03)


def test_a_bare_mesh_needs_its_units(command, tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl")
    status, _, message = command("inspect", "box.stl")
    assert status == 2 and "give --units" in message


def test_a_misplaced_patch_is_shown_rather_than_refused(tmp_path):
    head = head_of(sphere_mesh(0.01, 0.001), tmp_path, emitter={"points": [[0.015, 0, 0]], "radius": 0.001})
    patch = twin.inspect(head, tmp_path / "head.svg")["patches"]["emitter"]
    assert patch["faces"] == 0 and patch["off_surface_mm"] == pytest.approx(5, abs=0.05)


def test_names_stay_text_on_the_page(tmp_path):
    name = "</script><b>$data"
    head = head_of(sphere_mesh(0.01, 0.002), tmp_path, ears={name: {"points": [[0.01, 0, 0]], "radius": 0.003}})
    twin.inspect(head, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    data = json.loads(page.split("const head = ")[1].split(";\n")[0])
    assert name not in page and data["patches"][0]["name"] == name and 'mesh = "head.ply"' in data["kept"]
