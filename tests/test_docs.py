"""The examples in the README and the manual run as written."""

import re
import shlex
from pathlib import Path

import pytest
from catalogues import searches
from PIL import Image
from scenes import landscape, noisy, write_envi, write_tiff
from seasons import files

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if not code.startswith("pip")
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples_run(tmp_path, monkeypatch, run, language, code):
    monkeypatch.chdir(tmp_path)
    cube = (noisy(landscape(5, 40, 40), 0.002) * 200 + 10).astype("int16")
    write_envi(tmp_path / "scene.img", cube)
    files(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(cube[0].astype("uint8")).save(tmp_path / "photos" / "photo.png")
    if "sentinel2.json" in code:
        searches(tmp_path)
    if "pan.tif" in code:
        write_tiff(tmp_path / "pan.tif", landscape(5, 80, 80).mean(axis=0, keepdims=True))
    if language == "python":
        exec(code, {"array": cube})
    else:
        for line in code.splitlines():
            assert run(*shlex.split(line, comments=True)[1:])[0] == 0
