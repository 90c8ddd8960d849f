"""The manual's links lead somewhere, and its self-contained examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SELF_CONTAINED = ("completion", "conventions", "distributions", "regions")


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{page}.md" for page in SELF_CONTAINED)])
def test_python_examples_run_and_print(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text("utf-8"), re.S)
    exec("\n".join(blocks), {})
    assert capsys.readouterr().out


def test_links_between_pages_exist():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
