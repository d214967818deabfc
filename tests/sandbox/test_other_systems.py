"""What can be tested of macOS and other systems from here: the profile's text, and the refusal."""

import re
import subprocess
import sys

from corral.sandbox.policy import Grants, Guards, Policy
from corral.sandbox.seatbelt import profile
from tests.support.script import say, shell, together, write

ELSEWHERE = """
import sys, sysconfig
sysconfig.get_config_vars()
sys.platform = "freebsd14"
sys.modules.update(landlockpy=None, pyseccomp=None)
import main
sys.exit(main.main())
"""


def test_the_macos_profile_denies_by_default_and_its_denials_come_last():
    guards = Guards(read_only=["/w/.venv", "/w/.git"])
    policy = Policy(Grants("/w"), guards, readable=["/r"], writable=["/t"], hidden={'/w/a"b\\/.env': ""}, caches={})
    rules = profile(policy).splitlines()

    assert rules[:3] == ["(version 1)", "(deny default)", "(deny process-info*)"]
    assert rules[-4:] == [
        '(allow file-write* (subpath "/w") (subpath "/t"))',
        r'(deny file-write-unlink (literal "/w") (literal "/w/a\"b\\"))',
        '(deny file-write* (subpath "/w/.venv") (subpath "/w/.git"))',
        r'(deny file-read-data file-write* network-outbound (subpath "/w/a\"b\\/.env"))',
    ]
    assert '(subpath "/r")' in rules[-5]
    assert [rule for rule in rules if rule.startswith("(allow network")] == [
        '(allow network-bind network-inbound network-outbound (subpath "/w") (subpath "/t"))'
    ]


def test_the_macos_profile_opens_the_named_ports_and_no_others():
    text = profile(Policy(Grants("/w"), Guards(), [], [], {}, {}), [("127.0.0.1", 5432), ("::1", 5432), ("::1", 99)])

    assert re.findall(r"\(remote [^)]*", text) == ['(remote tcp "localhost:99"', '(remote tcp "localhost:5432"']


def test_the_macos_profile_has_no_rule_without_a_filter():
    text = profile(Policy(Grants("/w", workspace_writable=False, network=True), Guards(), [], [], {}, {}))

    assert "\n(allow file-write*" not in text
    assert "(allow file-read*)" not in text
    assert "(remote ip)" in text


def test_elsewhere_it_starts_and_commands_wait_for_no_sandbox(corral):
    def run(*flags):
        corral.service.play(together(write("a", "text"), shell("cat a")), then=say())
        subprocess.run([sys.executable, "-c", ELSEWHERE, *flags, "go"], env=corral.env, check=True)
        return corral.service.results[1]

    assert "there is none for freebsd14" in (refusal := run())
    assert "--no-sandbox" in refusal
    assert run("--no-sandbox") == "Exit code 0\ntext"
