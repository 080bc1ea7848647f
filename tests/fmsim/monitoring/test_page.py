"""The page in headless Chromium, used as a person would, and judged by its text and pixels."""
import json
import re

import pytest

from harness.browser import Browser
from harness.daemon import Daemon
from harness.fmsim import Simulator
from harness.processes import wait_until
from harness.web import HOSTILE, HOSTILE_SHOWN, LISTEN, port_of

FAULT, WARNING, ACCENT, FULL_LOAD = "dc2f45", "e9990b", "1f5eff", "821452"

# The middle of all pixels of one colour, in the window; null if there are none.
FIND_COLOUR = """((colour) => {
  const canvas = document.getElementById('map');
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const view = new DataView(data.buffer), {left, top} = canvas.getBoundingClientRect();
  let count = 0, x = 0, y = 0;
  for (let at = 0; at < data.length / 4; at++) {
    if (view.getUint32(4 * at) === parseInt(colour + 'ff', 16)) {
      count++, x += at % canvas.width, y += Math.floor(at / canvas.width);
    }
  }
  return count ? [left + x / count, top + y / count] : null;
})"""

# What is wrong with the layout of these rows in a window of that size.
CHECK_LAYOUT = """(async (rows, width, height) => {
  const {buildFabric} = await import('./model.js'), {layOut} = await import('./layout.js');
  const fabric = buildFabric(rows), {boxes, boxesOf} = layOut(fabric, width, height);
  const isInside = (a) => a.x >= 0 && a.y >= 0 && a.width > 0 && a.height > 0 &&
      a.x + a.width <= width && a.y + a.height <= height;
  const overlap = (a, b) => a !== b && a.x < b.x + b.width && b.x < a.x + a.width &&
      a.y < b.y + b.height && b.y < a.y + a.height;
  return [
    ...fabric.nodes.filter((node) => !boxesOf.has(node)).map(({name}) => `${name} has no box`),
    ...boxes.filter((a) => !isInside(a)).map((a) => `${a.node.name} is outside`),
    ...boxes.filter((a) => boxes.some((b) => overlap(a, b))).map((a) => `${a.node.name} is hidden`),
  ].slice(0, 5);
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("page")
    with Simulator("ft2:8", scratch) as fabric, Browser(scratch, 1200, 700) as browser:
        fabric.ctl("describe", "node00001", HOSTILE)
        fm = Daemon(fabric, settings=LISTEN + "<Health><Interval>1s</Interval></Health>")
        address = f"http://127.0.0.1:{port_of(fm.wait_until_master())}/"
        browser.open(address)
        yield fabric, fm, browser, address
        fm.stop()


def find_colour(browser, colour):
    browser.await_paint()
    return browser.run(f"{FIND_COLOUR}('{colour}')")


def press(browser, button):
    box = browser.run(f"document.querySelector('{button}').getBoundingClientRect().toJSON()")
    browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def locate(browser, name, description):
    browser.type("#to", " ")
    browser.type("#from", name)
    browser.wait_for_text("#focus h2", description)
    return find_colour(browser, ACCENT)


def test_hostile_names_stay_text_and_nothing_is_loaded_from_elsewhere(site):
    fabric, fm, browser, address = site
    browser.wait_for_text("#state", "master · healthy")
    assert "Hosts32Switches12Active links64 of 64" in browser.text("#figures")

    browser.mouse("mouseMoved", *locate(browser, "<img", HOSTILE_SHOWN))
    browser.wait_for_text("#tooltip", HOSTILE_SHOWN)
    browser.type("#to", "node00031")
    browser.wait_for_text("#focus ul", f"{HOSTILE_SHOWN} [1] →")
    fabric.ctl("unlink", "leaf000:2")
    browser.wait_for_text("#events", "<img src=x onerror=window.hit=1>?]0;t?")
    browser.wait_for_text("#health", "<img src=x onerror=window.hit=1>?]0;t?")
    fabric.ctl("relink", "leaf000:2")
    browser.wait_for_text("#health", "Nothing needs attention")

    assert browser.run("window.hit === undefined && document.images.length === 1")
    assert [text for text in browser.complaints if "willReadFrequently" not in text] == []
    assert all(url.startswith(address) for url in browser.requests)


def test_clicks_show_the_path_that_fmctl_gives_and_a_cut_shows_by_itself(site):
    fabric, fm, browser, _ = site
    first, second = (locate(browser, name, name) for name in ("node00004", "node00030"))
    browser.click(*first)
    browser.click(*second, shift=True)
    browser.wait_for_text("#focus p", "4 links")
    assert browser.run("location.hash") == "#from=node00004&to=node00030"

    def shown_switches():
        return re.findall(r"\] ((?:leaf|spine)\d+)", browser.text("#focus ul"))
    hops = fm.ask("path", "node00004", "node00030")["hops"]
    assert shown_switches() == [hop["to"] for hop in hops[:-1]]

    assert not find_colour(browser, FAULT) and not find_colour(browser, WARNING)
    cable = f"leaf001:{hops[1]['from_port']}"
    fabric.ctl("unlink", cable)
    browser.wait_for_text("#figures", "63 of 63")
    wait_until(lambda: len(shown_switches()) == 3 and hops[1]["to"] not in shown_switches())
    wait_until(lambda: find_colour(browser, FAULT) or find_colour(browser, WARNING), "the gap")
    fabric.ctl("relink", cable)
    browser.wait_for_text("#health", "Nothing needs attention")


def test_load_colours_the_busy_host(site):
    fabric, _, browser, _ = site
    place = locate(browser, "node00009", "node00009")
    press(browser, "#by-load")
    assert not find_colour(browser, FULL_LOAD)
    fabric.ctl("load", "node00009:1", 100)
    assert wait_until(lambda: find_colour(browser, FULL_LOAD)) == pytest.approx(place, abs=5)
    press(browser, "#by-state")


def test_nodes_that_share_a_name_go_by_their_guids(site):
    nodes = [["factory", f"{guid:#018x}", 0, guid, False] for guid in (1, 2)]
    nodes.append(["gpu1 mlx5_0", f"{3:#018x}", 0, 3, False])
    sentence = " to ".join(f'"{name}" ({guid})' for name, guid, *_ in nodes[1:])
    assert site[2].run("""(async (nodes, sentence) => {
      const fabric = (await import('./model.js')).buildFabric({nodes, links: []});
      return [...fabric.nodes.map(({label}) => label),
              (await import('./words.js')).withFewGuids(sentence, fabric)];
    })""" + f"(...{json.dumps([nodes, sentence])})") == [
        nodes[0][1], nodes[1][1], "gpu1", f'"factory" ({nodes[1][1]}) to "gpu1 mlx5_0"']


def rows_of(levels, cables):
    ports = [0] * len(levels)
    links = []
    for a, b in cables:
        ports[a] += 1
        ports[b] += 1
        links.append([a, ports[a], b, ports[b], "Active", 100, None])
    nodes = [[f"n{i}", hex(i), level, i, False] for i, level in enumerate(levels)]
    return {"nodes": nodes, "links": links}


def tree(pods, leaves, spines, cores, hosts, hosts_above=0):
    levels, cables = [3] * cores, []

    def add(level, parents):
        levels.append(level)
        cables.extend((parent, len(levels) - 1) for parent in parents)
        return len(levels) - 1
    for _ in range(pods):
        upper = [add(2, range(spine % cores, cores, spines) if cores else [])
                 for spine in range(spines)]
        for parent in upper[:1] * hosts_above:
            add(0, [parent])
        for leaf in [add(1, upper) for _ in range(leaves)]:
            for _ in range(hosts):
                add(0, [leaf])
    return rows_of(levels, cables)


@pytest.mark.parametrize("rows", [
    rows_of([0, 0], [(0, 1)]), rows_of([1], []), tree(1, 1, 0, 0, 36), tree(1, 70, 0, 0, 2),
    tree(1, 6, 2, 0, 24, hosts_above=12), tree(1, 100, 8, 0, 10), tree(12, 6, 6, 36, 6, 3)],
    ids=["back-to-back", "alone", "one-switch", "flat", "hosts-on-a-spine", "wide", "pods"])
def test_every_node_of_any_fabric_is_in_view_and_none_hides_another(site, rows):
    browser = site[2]
    for width, height in ((1000, 640), (380, 480), (2400, 1200)):
        assert browser.run(f"{CHECK_LAYOUT}({json.dumps(rows)}, {width}, {height})") == []


def test_it_says_when_fm_has_gone(site):
    _, fm, browser, _ = site
    fm.config.write_text("<Config/>")
    assert fm.fmctl("reload").returncode == 0
    browser.wait_for_text("#state", "fm does not answer")
    port = site[3].split(":")[2].strip("/")
    fm.config.write_text(f"<Config><Http><Listen>{port}</Listen></Http></Config>")
    assert fm.fmctl("reload").returncode == 0
    browser.wait_for_text("#state", "master")
    browser.complaints.clear()
