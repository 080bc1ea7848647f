"""The manual's links, and the code's references to its pages."""
import re

from harness.processes import ROOT

INDEX = ROOT / "docs/README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
NOT_CODE = {"build", "docs", "__pycache__"}


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_in(page):
    """Each relative link, as its file and its anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def resolves(target, anchor):
    return target.is_file() and (not anchor or anchor in anchors_in(target))


def code_files(folder):
    for path in folder.iterdir():
        if path.name in NOT_CODE or path.name.startswith("."):
            continue
        if path.is_dir():
            yield from code_files(path)
        elif path.is_file():
            yield path


def test_every_link_and_anchor_resolves():
    links = [(page, *link) for page in [*ROOT.glob("*.md"), *MANUAL] for link in links_in(page)]
    assert len(links) > len(MANUAL)
    assert [f"{page}: {target}#{anchor}" for page, target, anchor in links
            if not resolves(target, anchor)] == []


def test_the_index_lists_every_page():
    assert set(MANUAL) - {target for target, _ in links_in(INDEX)} == {INDEX}


def test_the_manual_lists_every_finding_code_with_its_kind():
    codes = re.findall(r'X\(FINDING_\w+, "(.+)", (\w+)\)', (ROOT / "fabric/finding.h").read_text())
    section = (ROOT / "docs/reference/json.md").read_text().partition("## Finding codes")[2]
    assert codes
    assert set(re.findall(r"^\| `(.+?)` \| `(.+?)`", section, re.M)) == {
        (code, kind.lower().replace("_", "-")) for code, kind in codes}


def test_the_pages_that_the_code_names_exist():
    named = [(path, page) for path in code_files(ROOT)
             for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))]
    assert named
    assert [f"{path}: {page}" for path, page in named if not (ROOT / page).is_file()] == []
