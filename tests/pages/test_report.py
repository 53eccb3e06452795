import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

import twin
from samples import head_of, scene_of, sphere_mesh

STORED = Path(__file__).parents[1] / "formats" / "version-1"
NAME = "<script>alert(1)</script><a href='x'>$x$ &amp;"
BALL = {"shape": "sphere", "radius": 0.09, "position": [1.4, 0.15, 0.0]}


def drawn(panel):
    """Scrolls to a panel, waits for its figures, and gives them."""
    panel.scroll_into_view_if_needed()
    for view in (views := panel.locator(".charts > div").all()):
        panel.page.wait_for_function("view => view.layout && view.dataset.draws", arg=view.element_handle())
    return views


def step(panel, control, position):
    views = drawn(panel)
    before = [view.get_attribute("data-draws") for view in views]
    control.fill(position) if control.get_attribute("type") == "range" else control.select_option(position)
    for view, draws in zip(views, before, strict=True):
        panel.page.wait_for_function("([view, n]) => view.dataset.draws > +n", arg=[view.element_handle(), draws])


def trace(view, key, index=0):
    return np.array(view.evaluate("(view, [i, key]) => view.data[i][key]", [index, key]), float)


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    ears = {NAME: {"points": [[0, 0.01, 0]], "radius": 0.003}, "right": {"points": [[0, -0.01, 0]], "radius": 0.003}}
    table = head_of(sphere_mesh(0.01, 0.0013), tmp_path_factory.mktemp("Ann Other"), ears=ears)
    return twin.hrtf(table, freq="10k,20k,30k")


def test_every_control_changes_the_picture(visit, head, tmp_path):
    moving = twin.echo(scene_of(BALL | {"velocity": [0, -1.0, 0]}, sensor="bat-i", pings=2))
    louder = twin.compare(moving, moving.assign(pressure=moving.pressure.copy(data=2 * moving.pressure.values)))
    stored = [STORED / name for name in ("information.nc", "study", "dataset.zarr")]
    strength = twin.strength({"shape": "box", "size": [0.2, 0.3, 0.2]}, freq="40k,60k", solver="fast")
    twin.report([head, moving, louder, strength, *stored], tmp_path / "report.html")
    page, moved = visit(tmp_path / "report.html"), []
    for panel in page.locator(".panel").all():
        for control in panel.locator("label:not([hidden]) :is(input, select)").all():
            drawn(panel)
            before = panel.locator(".charts").screenshot()
            step(panel, control, "1" if control.input_value() == "0" else "0")
            assert panel.locator(".charts").screenshot() != before
            moved.append(control.evaluate("control => control.parentNode.firstChild.data.trim()"))
    assert {"source", "frequency", "reflector strength", "variant", "ping", "channel", "scene"} == set(moved)


def test_the_page_shows_the_numbers_of_the_result_and_names_as_text(visit, head, tmp_path):
    ping = twin.echo(scene_of(BALL | {"name": NAME}, sensor={"base": "bat-i", "microphone": [{"name": NAME}]}))
    twin.report({NAME: head, "ping": ping}, tmp_path / "report.html", title=NAME, notes=[NAME])
    page = visit(tmp_path / "report.html")
    beams, echoes, scene = page.locator(".panel").all()
    step(beams, beams.locator("select"), "1")
    step(beams, beams.locator("input"), "2")
    mesh, beam, image = drawn(beams)
    levels = 20 * np.log10(abs(head.ears.sel(ear="right")))
    np.testing.assert_allclose(trace(beam, "intensity"), (levels[2] - levels.max()).clip(-30), atol=0.01)
    np.testing.assert_allclose(np.linalg.norm([trace(mesh, axis) for axis in "xyz"], axis=0), 10, rtol=0.02)
    loudest = np.nanargmax(np.nanmean(trace(image, "z"), axis=0))
    assert trace(image, "x")[loudest] == pytest.approx(-90, abs=15) and beams.locator("output").inner_text() == "30 kHz"

    envelope = drawn(echoes)[1]
    path = 2 * (np.hypot(1.4, 0.15) - 0.09)
    assert trace(envelope, "x")[trace(envelope, "y").argmax()] == pytest.approx(path / 0.343, abs=0.02)
    for view in (envelope, *drawn(scene)):
        assert NAME in view.locator(".legendtext").all_text_contents()
    assert page.title() == NAME and page.locator("h2").first.inner_text().startswith(NAME)
    assert page.locator("td", has_text=NAME).count() >= 3 and page.locator("a:not([href^='#'])").count() == 0


def test_a_reconstruction_stands_beside_its_truth(visit, tmp_path):
    sensor = {"base": "bat-i", "position": [0.0, 1.0, 0.0], "rotation": [90.0, 0.0, 0.0]}
    way = [{"time": 0.0, "position": [0.15, 2.4, 0.0]}, {"time": 0.15, "position": [-0.15, 2.4, 0.0]}]
    ball = {"shape": "sphere", "radius": 0.09, "trajectory": way}
    last = twin.echo({"sensor": sensor, "object": [ball], "pings": 3}).isel(ping=[2])
    twin.report(twin.reconstruct("bat-i", last), tmp_path / "report.html")
    for view in drawn(visit(tmp_path / "report.html").locator(".panel")):
        x, y = trace(view, "x"), trace(view, "y")
        np.testing.assert_allclose([x.min(), y.min(), y.max()], [1.31, 0.06, 0.24], atol=0.02)


def test_the_picker_opens_and_writes_a_head_file(visit, tmp_path):
    table = head_of(sphere_mesh(0.01, 0.002), tmp_path, ears={NAME: {"points": [[0.01, 0, 0]], "radius": 0.003}})
    twin.inspect(table, tmp_path / "mark.html")
    (tmp_path / "head.toml").write_text(visit(tmp_path / "mark.html").locator("textarea").input_value())
    assert twin.load_head(tmp_path / "head.toml").ears == twin.load_head(table).ears


def test_a_report_names_files_but_not_their_folders(head):
    page = twin.report(head)
    assert "head.ply" in page.html and "Ann Other" in head.inputs and "Ann Other" not in page.html
    assert page._repr_html_().count("<") == 4


def test_a_scene_whose_mesh_has_changed_or_gone_is_still_reported(tmp_path):
    trimesh.creation.box([0.2] * 3).export(tmp_path / "part.stl")
    ping = twin.echo(scene_of(BALL, {"mesh": str(tmp_path / "part.stl"), "units": "m", "position": [1.5, -0.2, 0]}))
    assert "not at hand" not in twin.report(ping).html
    trimesh.creation.box([0.1] * 3).export(tmp_path / "part.stl")
    assert "not at hand" in twin.report(ping).html
    (tmp_path / "part.stl").unlink()
    assert "not at hand" in twin.report(ping).html


def test_sofa_and_sensor_files_are_reported(command, data):
    sofas = sorted((data / "sofa").iterdir())
    status, output, _ = command("report", *sofas, twin.new("sensor"), "-o", "new folder/é.HTML", "--json")
    assert status == 0 and Path(json.loads(output)["output"]).read_text(encoding="utf-8").count("<section") == 3
