"""What the order of path rules and the classes mean to a running fm."""
import re

from harness.daemon import Daemon


def test_a_plan_and_a_reload_show_that_rules_changed_places(serve):
    a, b = (f"<Rule><Name>{name}</Name><To>hosts</To><SL>{sl}</SL></Rule>"
            for sl, name in enumerate("ab"))
    fm = Daemon(serve("ft2:4", "--clean"), settings=f"<PathRules>{a}{b}</PathRules>")
    fm.wait_until_master().config.write_text(f"<Config><PathRules>{b}{a}</PathRules></Config>")
    for command in ("plan", "reload"):
        assert fm.ask(command)["changes"] == [
            {"setting": "PathRules/order", "from": "a b", "to": "b a"}]
    fm.stop()


def test_a_listed_multicast_group_is_in_its_class_unless_it_has_an_sl(serve):
    groups = "".join(f"<MulticastGroup><Name>{name}</Name><Mgid>{name}</Mgid>{sl}</MulticastGroup>"
                     for name, sl in (("ff12::1", ""), ("ff15::1", ""), ("ff15::2", "<SL>0</SL>")))
    sim = serve("ft2:4", "--clean")
    fm = Daemon(sim, settings=f"""<MulticastGroups>{groups}</MulticastGroups><QoS>
        <Class><Name>a</Name><SL>1</SL><Partition>default</Partition></Class>
        <Class><Name>b</Name><SL>2</SL><Mgid>ff15::/16</Mgid></Class></QoS>""").wait_until_master()
    found = re.findall(r"MGID\.+(\S+).*?\bSL\.+(\S+)", sim.output("saquery", "MCMR"), re.S)
    assert {("ff12::1", "0x1"), ("ff15::1", "0x2"), ("ff15::2", "0x0")} <= set(found)
    fm.stop()


def test_a_linked_draft_names_files_from_the_links_folder(serve, tmp_path):
    fm = Daemon(serve("ft2:4", "--clean")).wait_until_master()
    (tmp_path / "real.xml").write_text("<Config><NodeNameMap>names</NodeNameMap></Config>")
    (fm.dir / "names").write_text('0x1234 "beside the link"\n')
    (fm.dir / "draft.xml").symlink_to(tmp_path / "real.xml")
    check, plan = (fm.ask(command, fm.dir / "draft.xml") for command in ("check", "plan"))
    assert plan["valid"] and plan["config_sha256"] == check["config_sha256"]
    fm.stop()


def test_a_draft_deep_in_folders_names_files_from_its_own(serve, tmp_path):
    fm = Daemon(serve("ft2:4", "--clean")).wait_until_master()
    folder = tmp_path
    for depth in range(4):
        folder /= "d" * 200
        folder.mkdir()
        (folder / "draft.xml").write_text("<Config><NodeNameMap>names</NodeNameMap></Config>")
        error, = fm.ask("plan", folder / "draft.xml")["errors"]
        assert "/names: No such file or directory" in error
        (folder / "names").write_text(f'0x1234 "at depth {depth}"\n')
        assert fm.ask("plan", folder / "draft.xml")["valid"]
    fm.stop()
