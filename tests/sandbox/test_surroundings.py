"""What a command finds around the workspace: caches, settings, variables, the repository, and what flags open."""

import pytest

from corral.sandbox.system_files import system_files
from tests.support.program import KEY, commit_all, git, make_files, picture
from tests.support.script import say, shell

PASSWORD = "hunter2-hunter2"


def test_a_cache_looks_writable_and_stays_unchanged_and_credentials_beside_it_stay_hidden(confined):
    files = {".m2/repository/org/a/1/a.jar": "jar\n", ".m2/repository/org/a/list": "1\n", ".m2/private": PASSWORD}
    before = picture(make_files(confined.home, files) / ".m2")
    change = "mkdir -p org/a/2; echo new > org/a/2/a.jar; echo 2 >> org/a/list"

    _, result = confined.results(
        shell(f"cd ~/.m2/repository; {change}; echo x >> {confined.home}/.m2/private"),
        shell(f"cd ~/.m2/repository; cat org/a/*/a.jar org/a/list; rm -r org; rev {confined.home}/.m2/private"),
    )

    assert "\njar\nnew\n1\n2\n" in result
    assert PASSWORD[::-1] not in result
    assert picture(confined.home / ".m2") == before


def test_a_cache_that_a_variable_has_moved_is_found(sandboxed):
    sandboxed.env["PIP_CACHE_DIR"] = str(make_files(sandboxed.base / "elsewhere", {"wheel": "found"}))

    assert sandboxed.results(shell("cat ~/.cache/pip/wheel; echo $PIP_CACHE_DIR")) == ["Exit code 0\nfound"]


def test_the_users_registry_holds_without_its_password(sandboxed):
    make_files(
        sandboxed.home,
        {
            ".npmrc": f"registry=https://npm.test/\n//npm.test/:_authToken={PASSWORD}\n",
            ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{PASSWORD}@pypi.test/simple\n",
            ".m2/settings.xml": f"<settings><url>https://maven.test</url><password>{PASSWORD}</password></settings>",
        },
    )
    sandboxed.env["UV_INDEX_URL"] = f"https://me:{PASSWORD}@uv.test"
    sandboxed.files({".npmrc": "registry=https://own.test/\n"})

    (result,) = sandboxed.results(shell("(cat ~/.npmrc ~/.config/pip/* ~/.m2/* .npmrc; echo $UV_INDEX_URL) | rev"))

    assert all(f"https://{host}.test" in result[::-1] for host in ("npm", "pypi", "maven", "uv", "own"))
    assert PASSWORD not in result[::-1]


def test_variables_that_steer_tools_pass_and_others_wait_for_a_flag(sandboxed):
    sandboxed.env |= {"PYTHONPATH": "src", "DJANGO_SETTINGS_MODULE": "site", "OUR_MODE": "fast", "UV_TOKEN": PASSWORD}
    look = shell("echo $PYTHONPATH $DJANGO_SETTINGS_MODULE $GIVEN $UV_TOKEN $GEMINI_API_KEY; echo ${OUR_MODE?}")

    (result,) = sandboxed.results(look)
    assert "\nsrc site\n" in result
    assert "--env OUR_MODE" in result
    (result,) = sandboxed.results(look, flags=["--env", "OUR_MODE", "--env", "GIVEN=a=b", "--env", "UV_TOKEN"])
    assert "\nsrc site a=b [secret:" in result
    assert result.endswith("]\nfast")
    (result,) = sandboxed.results(look, flags=["--no-sandbox"])
    assert result.count("[secret:") == 1
    assert result.endswith("]\nfast")
    assert KEY not in result


def test_tmp_is_private_and_lasts_for_the_run_at_the_full_level(confined):
    name = f"/tmp/{confined.base.name}-file"
    writing, reading = confined.results(shell(f"echo kept > {name}"), shell(f"cat {name}"))

    assert reading == "Exit code 0\nkept" if confined.level == "full" else "Use $TMPDIR" in writing
    assert not (confined.base.parent / name).exists()


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_the_repository_around_shows_its_tracked_files_and_packages_alone(confined, flags):
    tracked = {
        "pyproject.toml": "",
        "lib/a.py": "sibling\n",
        "app/test_a.py": "def test(): pass",
        "lib/.env": "A=private",
    }
    commit_all(top := make_files(confined.base / "top", tracked | {".gitignore": "node_modules\ndata\n"}))
    private = dict.fromkeys(["data/dump", "lib/untracked", ".env"], "A=private")
    before = picture(make_files(top, private | {"node_modules/x/index.js": "package\n"}) / "lib")
    look = "cat ../lib/a.py ../node_modules/x/*; cat ../data/* ../lib/* ../.env ../lib/.env; echo x > ../lib/a.py"

    tests, seen = confined.results(shell("pytest -q"), shell(look), flags=["-C", top / "app", *flags])

    assert "1 passed" in tests
    assert "\nsibling\npackage\n" in seen
    assert "private" not in seen
    assert picture(top / "lib") == before


def test_a_repository_whose_top_is_the_home_directory_shows_nothing(sandboxed):
    commit_all(make_files(sandboxed.home, {"diary": "private", "app/a": ""}))

    assert "private" not in sandboxed.results(shell("cat ../diary; git show HEAD:diary"), flags=["-C", "home/app"])[0]


def test_allow_write_opens_a_folder_or_git_and_the_summary_says_what_undo_misses(confined):
    (out := confined.base / "out").mkdir()
    commit_all(confined.files({"a": "a"}))
    commit = "git -c user.name=a -c user.email=a@b commit -qam mine"
    assert f"--allow-write {out}" in confined.results(shell(f"touch {out}/x"))[0]

    run = confined.play(
        shell(f"touch {out}/x; echo b > a; {commit}"), say(), flags=["--allow-write", out, "--allow-write", ".git"]
    )

    assert (out / "x").exists()
    assert "mine" in git(confined.workspace, "log")
    assert "Undo does not cover" in run.err


def test_exec_runs_one_command_with_no_key_and_exits_with_its_code(sandboxed):
    del sandboxed.env["GEMINI_API_KEY"]
    run = sandboxed("--exec", "seq 5000; touch made ../outside; exit 7")

    assert run.code == 7
    assert run.out.startswith("".join(f"{n}\n" for n in range(1, 5001)))
    assert "[sandbox]" in run.err
    assert sandboxed("--undo").code == 0
    assert list(sandboxed.workspace.iterdir()) == []
    assert sandboxed("--exec", "sleep 9", "--script-timeout", "0.1", "--json").result["exit_code"] == 124


def test_a_hint_is_given_only_for_what_the_sandbox_did(confined):
    confined.files({"script": ""})
    own, background = confined.results(shell("./script; cat missing /no/such/file"), shell("sleep 30 & echo up"))

    assert "[sandbox]" not in own
    assert "Background processes end" in background
    assert "network" not in background


def test_a_new_session_and_a_group_can_be_made(confined):
    assert confined.results(shell("setsid -w timeout 5 echo ran")) == ["Exit code 0\nran"]


def test_a_tool_is_found_through_a_link_on_the_path(sandboxed):
    make_files(
        sandboxed.base / "cellar/tool",
        {"bin/tool": '#!/bin/sh\ncat "$(dirname "$(realpath $0)")/../lib/x"', "lib/x": "ok"},
    )
    (sandboxed.base / "cellar/tool/bin/tool").chmod(0o755)
    (sandboxed.base / "links").mkdir()
    (sandboxed.base / "links/tool").symlink_to("../cellar/tool/bin/tool")
    sandboxed.env["PATH"] += f":{sandboxed.base}/links"

    assert sandboxed.results(shell("tool")) == ["Exit code 0\nok"]


def test_a_cache_can_be_written_by_a_resolved_path_linked_from_and_walked(confined):
    files = {".cache/uv/archive-v0/one/pkg/a.py": "a", ".cache/uv/locks/deep/lock": "", ".cache/uv/store/file": "b"}
    before = picture(make_files(confined.home, files))
    change = "echo locked > $(realpath locks/deep/lock); ln store/file linked; cat locks/deep/lock"
    look = "mkdir archive-v0/two; find archive-v0/one -type d; find linked -type f"

    results = confined.results(shell(f"cd ~/.cache/uv; {change}; {look}"))

    assert results == ["Exit code 0\nlocked\narchive-v0/one\narchive-v0/one/pkg\nlinked"]
    assert picture(confined.home) == before


@pytest.mark.parametrize("files", [{}, {".env": "A=1"}])
def test_no_signal_interrupts_entering_or_listing_a_folder(sandboxed, files):
    """dash's handler of SIGCHLD would be enough."""
    sandboxed.files(files)
    make_files(sandboxed.home, {".cache/uv/a": ""})
    timer = "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)"
    walk = "[(os.chdir('.'), os.listdir()) for _ in range(20000)]; signal.setitimer(signal.ITIMER_REAL, 0)"

    assert sandboxed.results(shell(f'python -c "import os, signal; {timer}; {walk}"')) == ["Exit code 0\n(no output)"]


def test_a_link_of_the_caches_own_copies_nothing_from_outside(confined):
    outside = make_files(confined.base / "outside", {"diary": PASSWORD})
    (make_files(confined.home, {".cache/pip/a": ""}) / ".cache/pip/way").symlink_to(outside)
    forged = f"ln -s {confined.home}/.cache/pip/way/diary forged; realpath forged way/diary"

    (result,) = confined.results(shell(f"cd ~/.cache/pip; {forged}; ls . way/; rev forged way/diary"))

    assert PASSWORD[::-1] not in result


def test_pnpm_finds_the_store_that_it_noted_and_the_user_keeps_theirs(sandboxed):
    store = make_files(sandboxed.home / ".local/share/pnpm/store", {"v10/a": ""})
    note = sandboxed.files({"node_modules/.modules.yaml": f"storeDir: {store}/v10\n"}) / "node_modules/.modules.yaml"
    compare = 'grep -c "$pnpm_config_store_dir/v10" node_modules/.modules.yaml'
    rewrite = 'echo "new: $pnpm_config_store_dir/v10" > node_modules/.modules.yaml; cut -c-3 node_modules/.modules.yaml'

    assert sandboxed.results(shell(f"{compare}; {rewrite}")) == ["Exit code 0\n1\nnew"]
    assert note.read_text() == f"new: {store}/v10\n"


def test_pnpms_note_is_neither_read_nor_rewritten_through_a_link(sandboxed):
    text = f"{PASSWORD} {sandboxed.home}/.local/share/pnpm/store"
    outside = make_files(sandboxed.base / "outside", {"diary": text})
    (sandboxed.files({"node_modules/a": ""}) / "node_modules/.modules.yaml").symlink_to(outside / "diary")
    note = "node_modules/.modules.yaml"
    own = f"rm -r node_modules; mkdir ~/own; ln -s ~/own node_modules; echo $pnpm_config_store_dir > {note}"

    seen, _, kept = sandboxed.results(shell(f"rev {note}"), shell(own), shell(f"grep -c $pnpm_config_store_dir {note}"))

    assert PASSWORD[::-1] not in seen
    assert kept == "Exit code 0\n1"


def test_any_tools_folder_of_packages_is_in_sight_and_nothing_beside_it(sandboxed):
    packages = dict.fromkeys([".julia/packages/a", ".local/share/gem/ruby/3/b"], "package\n")
    private = [
        ".julia/servers/auth.toml",
        ".dotfiles/.git/HEAD",
        ".dotfiles/packages/c",
        ".mail/archives/e",
        "work/packages/d",
    ]
    make_files(sandboxed.home, packages | dict.fromkeys(private, PASSWORD))
    paths = [f"{home}/{name}" for home in ("~", sandboxed.home) for name in (*packages, *private)]

    (result,) = sandboxed.results(shell(f"cat {' '.join(paths)}"))

    assert result.count("package\n") == 4
    assert PASSWORD not in result


def test_etc_is_opened_for_a_program_whose_settings_are_public(base):
    settings = {
        "php82/php.ini": "; password = example",
        "tool.d/a": "",
        "shy/key": "",
        "leaky/a.conf": "password = Hunter2-hunter2",
    }
    settings |= {"daemon/a": "", "apt/a": "", "our-app/settings": ""}
    make_files(base / "etc", settings).joinpath("shy/key").chmod(0o600)
    for program in ("php", "tool", "shy", "leaky", "daemon", "apt"):
        make_files(base / "usr", {f"bin/{program}": "", f"share/{program}/a": ""})
    make_files(base / "usr", {"lib/systemd/system/daemon.service": ""})

    opened = [path for path in system_files(str(base)) if path.startswith(f"{base}/etc")]

    assert sorted(opened) == [f"{base}/etc/php82", f"{base}/etc/tool.d"]


def test_a_siblings_build_is_in_sight_without_its_secrets(sandboxed):
    tracked = {"lib/package.json": "{}", "app/a": "", "notes/a": "", ".gitignore": "dist\n"}
    commit_all(top := make_files(sandboxed.base / "top", tracked))
    make_files(top, {"lib/dist/index.js": "built\n", "lib/dist/.env": f"TOKEN={PASSWORD}", "notes/dist/a": PASSWORD})

    (result,) = sandboxed.results(shell("rev ../lib/dist/{index.js,.env} ../notes/dist/a"), flags=["-C", top / "app"])

    assert "tliub" in result
    assert PASSWORD[::-1] not in result
