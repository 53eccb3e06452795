import re
from pathlib import Path

import pytest
from matplotlib.image import imread

import twin

STORED = Path(__file__).parents[1] / "formats" / "version-1"


def test_a_figure_has_the_width_of_a_column_and_text_that_can_be_edited(command):
    for suffix in ("png", "svg", "pdf"):
        options = "--width", 127, "--freq", "40k", "--title", "$5 or $6"
        assert command("plot", STORED / "directivity.nc", *options, "-o", f"figure.{suffix}")[0] == 0
    assert imread("figure.png").shape[1] == 5 * 300
    texts = re.findall(r"<text.*?>(.*?)</text>", Path("figure.svg").read_text(encoding="utf-8"))
    assert {"$5 or $6", "left, 40 kHz"} <= set(texts) and "left, 30 kHz" not in texts
    assert b"/Type3" not in Path("figure.pdf").read_bytes() and b"/FontFile2" in Path("figure.pdf").read_bytes()


def test_a_notebook_can_show_a_figure():
    figure = twin.plot(twin.echo("sphere", pings=2), ping=1)
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "option", "cause"),
    [
        ("directivity", "--freq 90k", "30000 to 40000"),
        ("recording", "--freq 30k", "directivity"),
        ("cues", "--ping 0", "none"),
    ],
)
def test_a_choice_that_the_result_lacks_is_refused(command, name, option, cause):
    status, _, message = command("plot", STORED / f"{name}.nc", *option.split(), "-o", "figure.png")
    assert status == 2 and cause in message
