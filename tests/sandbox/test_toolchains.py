"""Projects that are built with real toolchains give the same result inside the sandbox as outside.

Each is set up and run outside first, in a home of its own, so that its caches are as a user's would be. The quick ones
need no network, and run wherever their tools are installed. The others install from the user's own registries.
"""

import glob
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.program import NOBODY, commit_all, make_files, picture

slow = pytest.mark.skipif(not os.environ.get("CORRAL_TEST_TOOLCHAINS"), reason="opt-in: set CORRAL_TEST_TOOLCHAINS=1")
REGISTRY_VARIABLES = ("PIP_", "UV_", "NPM_", "NODE_", "SSL_", "REQUESTS_", "RUSTUP_HOME", "CARGO_HTTP")
PYTHON_PROJECT = {
    "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["pytest"]\n',
    "test_a.py": "def test():\n    assert 1 + 1 == 2\n",
    ".gitignore": ".venv\n.tox\n*.egg-info\n.env\n",
}


class Project:
    def __init__(self, corral):
        self.corral, self.root, self.home = corral, corral.workspace, corral.home
        del corral.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]

    def needs(self, *programs):
        for program in programs:
            if not (found := shutil.which(program)):
                pytest.skip(f"{program} is not installed")
            if "user" in self.corral.traits and Path(found).resolve().is_relative_to(Path.home()):
                pytest.skip(f"{program} is installed for root alone")
            self.corral.env["PATH"] += os.pathsep + os.path.dirname(found)
        self.corral.env |= {name: value for name, value in os.environ.items() if name.startswith(REGISTRY_VARIABLES)}
        if (rustup := Path.home() / ".rustup").exists():
            self.corral.env.setdefault("RUSTUP_HOME", str(rustup))

    def outside(self, command):
        as_this_user = self.corral.on_its_machine(["/bin/bash", "-c", command])
        done = subprocess.run(as_this_user, cwd=self.root, env=self.corral.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def inside(self, command, *flags):
        run = self.corral("-C", self.root, "--json", *flags, "--exec", command)
        assert run.code == 0, f"{run.result['answer']}\n{run.err}"
        return run.result

    def same(self, command, expected, *flags):
        """With a secret at the root, which is the hard case at the basic level."""
        make_files(self.root, {".env": "SECRET_KEY=a-real-key-123\n"})
        assert expected in self.outside(command)
        home = picture(self.home)
        result = self.inside(command, *flags)
        assert expected in result["answer"]
        assert picture(self.home) == home
        return result

    def python_tool(self, *packages):
        self.needs("uv")
        self.outside(f"uv venv -q -p {sys.executable} ~/tool && uv pip install -q -p ~/tool {' '.join(packages)}")
        self.corral.env["PATH"] = f"{self.home}/tool/bin:{self.corral.env['PATH']}"


@pytest.fixture
def project(confined):
    confined.patience = 600
    if "user" in confined.traits and not os.environ.get("CORRAL_TEST_TOOLCHAINS"):
        pytest.skip("opt-in: set CORRAL_TEST_TOOLCHAINS=1")
    return Project(confined)


def test_c_with_gcc_and_cmake(project):
    project.needs("gcc", "cmake", "make")
    cmake = "cmake_minimum_required(VERSION 3.10)\nproject(t C)\nadd_executable(t t.c)\n"
    make_files(project.root, {"t.c": '#include <stdio.h>\nint main() { puts("built"); }', "CMakeLists.txt": cmake})
    make_files(project.root, {".gitignore": "build\n/t\n.env\n", ".env": "A=b"})

    result = project.inside("gcc t.c -o t && ./t && cmake -B build && cmake --build build && build/t")

    assert result["answer"].count("built\n") == 2
    assert result["changes"] == []


def test_cargo_with_a_cached_dependency(project):
    project.needs("cargo")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    six = make_files(
        project.corral.base / "six", {"Cargo.toml": package.format("six"), "src/lib.rs": "pub const N: u8 = 6;"}
    )
    commit_all(six)
    manifest = package.format("app") + f'[dependencies]\nsix = {{ git = "file://{six}" }}\n'
    make_files(project.root, {"Cargo.toml": manifest, "src/lib.rs": "#[test] fn t() { assert_eq!(six::N, 6); }"})
    project.outside("cargo fetch")
    shutil.rmtree(six)

    assert "Compiling six" not in project.same("cargo test", "1 passed")["answer"]
    assert project.inside("rm -r target; cargo test")["changes"] == []


def test_go_with_a_cached_module(project):
    project.needs("go")
    versions = make_files(project.corral.base / "proxy/six.test/six/@v", {"v1.0.0.mod": "module six.test/six\n"})
    make_files(versions, {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("six.test/six@v1.0.0/six.go", "package six\nconst N = 6\n")
    test = 'package app\nimport ("testing"; "six.test/six")\nfunc TestIt(t *testing.T) { if six.N != 6 { t.Fail() } }\n'
    make_files(project.root, {"go.mod": "module app\ngo 1.19\n", "app_test.go": test})
    project.corral.env |= {"GOPROXY": f"file://{project.corral.base}/proxy", "GOSUMDB": "off", "GOTOOLCHAIN": "local"}
    project.inside("go get six.test/six && go test", "--allow-network", "--allow-read", project.corral.base / "proxy")
    project.outside("go mod download")
    shutil.rmtree(project.corral.base / "proxy")

    project.same("go test -count=1 ./...", "ok")


def test_javas_temporary_files(project):
    project.needs("java")
    body = 'java.io.File.createTempFile("abc", "").delete(); System.out.println("made");'
    make_files(
        project.root, {"T.java": f"class T {{ public static void main(String[] a) throws Exception {{ {body} }} }}"}
    )

    project.same("java T.java", "made")


@slow
def test_maven_with_cached_plugins_and_junit(project):
    """Debian's libmaven-compiler-plugin-java, libmaven-resources-plugin-java, libsurefire-java and junit4 fill it."""
    project.needs("mvn")
    plugins = Path("/usr/share/maven-repo/org/apache/maven/plugins")
    names = [f"maven-{name}-plugin" for name in ("compiler", "resources", "surefire")]
    if not all((plugins / name).exists() for name in names):
        pytest.skip("Debian's Maven plugins are not installed")
    project.outside("mkdir ~/.m2; cp -rL /usr/share/maven-repo ~/.m2/repository || true")
    pinned = "".join(
        f"<plugin><artifactId>{name}</artifactId><version>{min(os.listdir(plugins / name))}</version></plugin>"
        for name in names
    )
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
        "<properties><maven.compiler.release>11</maven.compiler.release></properties><dependencies><dependency>"
        "<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>"
        f"<build><plugins>{pinned}</plugins></build></project>"
    )
    test = 'public class ATest { @org.junit.Test public void t() throws Exception { java.io.File.createTempFile("abc", "").delete(); } }'  # noqa: E501
    make_files(project.root, {"pom.xml": pom, "src/test/java/ATest.java": test, ".gitignore": "target\n"})
    project.outside(f"mvn -o -B -Dmaven.repo.local={project.home}/.m2/repository test")

    result = project.inside("rm -r target; mvn -o -B test")

    assert "Tests run: 1, Failures: 0, Errors: 0" in result["answer"]
    assert result["changes"] == []


@slow
def test_vitest_and_tsc_and_adding_a_package(project):
    project.needs("npm")
    make_files(
        project.root,
        {
            "package.json": json.dumps({"type": "module", "scripts": {"test": "vitest run"}}),
            "vitest.config.ts": "import { defineConfig } from 'vitest/config'\nexport default defineConfig({})\n",
            "tsconfig.json": json.dumps(
                {
                    "compilerOptions": {"noEmit": True, "tsBuildInfoFile": "node_modules/.tmp/info", "types": []},
                    "files": ["a.ts"],
                }
            ),
            "a.ts": "export const two = 2\n",
            "a.test.ts": "import { test, expect } from 'vitest'\nimport { two } from './a'\ntest('a', () => expect(two).toBe(2))",  # noqa: E501
            ".gitignore": "node_modules\n.env\n",
        },
    )
    project.outside("npm install -D vitest@3 vite@6 typescript@5")

    result = project.same("npx tsc -b && NO_COLOR=1 npm test", "1 passed")
    assert result["changes"] == result["installed_changes"] == []
    assert "1 passed" in project.inside("NO_COLOR=1 npm test", "--dry-run")["answer"]

    before = picture(project.root)
    result = project.inside("npm install is-number && node -p 'require(\"is-number\")(1)'", "--allow-network")
    assert result["installed_changes"][0]["path"] == "node_modules"
    project.inside("rm -rf node_modules")
    assert project.corral("--undo").code == project.corral("--undo").code == 0
    assert picture(project.root).items() >= {item for item in before.items() if "node_modules/." not in item[0]}
    assert not (project.root / "node_modules/is-number").exists()


@slow
@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_a_package_of_a_monorepo(project, manager):
    project.needs("npm")
    app = {
        "name": "app",
        "scripts": {"test": "jest"},
        "dependencies": {"lib": "workspace:*" if manager == "pnpm" else "*"},
    }
    make_files(
        project.root,
        {
            "package.json": json.dumps({"workspaces": ["packages/*"], "devDependencies": {"jest": "29"}}),
            "pnpm-workspace.yaml": "packages: ['packages/*']\n",
            "packages/lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"}),
            "packages/lib/index.js": "module.exports = 6",
            "packages/app/package.json": json.dumps(app),
            "packages/app/a.test.js": "test('a', () => expect(require('lib')).toBe(6))",
            ".gitignore": "node_modules\n.env\n",
        },
    )
    commit_all(project.root)
    project.corral.env["PATH"] += f":{project.home}/global/bin"
    project.outside("npm install" if manager == "npm" else "npm install -g --prefix ~/global pnpm@9 && pnpm install")
    project.root /= "packages/app"

    project.same(f"{manager} test", "1 passed")


@slow
def test_uv_and_pip_add_a_dependency_and_the_cache_is_untouched(project):
    project.needs("uv")
    make_files(project.root, PYTHON_PROJECT)
    project.outside(f"uv sync -q -p {sys.executable} && uv pip install -q pip")
    project.same("uv run pytest -q", "1 passed")
    home, before = picture(project.home), picture(project.root)

    adding = (
        "uv add six && pip install idna && python -c 'import six, idna' && echo '#' >> .venv/lib/*/site-packages/py.py"
    )
    assert project.inside(adding, "--allow-network")["installed_changes"][0]["path"] == ".venv"

    assert project.corral("--undo").code == 0
    assert (picture(project.home), picture(project.root)) == (home, before)


@slow
def test_tox_for_the_second_time(project):
    project.python_tool("tox")
    make_files(
        project.root, PYTHON_PROJECT | {"tox.ini": "[testenv]\nskip_install = true\ndeps = pytest\ncommands = pytest"}
    )

    project.same("tox -e py", "1 passed")


@slow
def test_poetry_run(project):
    project.python_tool("poetry")
    make_files(project.root, PYTHON_PROJECT)
    project.outside("poetry install --no-root")

    project.same("poetry run pytest -q", "1 passed")


@slow
def test_pre_commit_run(project):
    project.python_tool("pre-commit")
    hook = {"id": "say", "name": "say", "language": "python", "entry": "python -c 'print(1)'"}
    hooks = make_files(project.corral.base / "hooks", {".pre-commit-hooks.yaml": json.dumps([hook])})
    commit_all(make_files(hooks, {"setup.py": "import setuptools; setuptools.setup(name='hook', version='1')"}))
    config = {"repos": [{"repo": f"file://{hooks}", "rev": "HEAD", "hooks": [{"id": "say"}]}]}
    commit_all(make_files(project.root, PYTHON_PROJECT | {".pre-commit-config.yaml": json.dumps(config)}))

    project.same("pre-commit run --all-files", "Passed")


@slow
def test_a_django_site_whose_key_is_in_dotenv(project):
    project.python_tool("django", "python-dotenv")
    project.outside("django-admin startproject site1 .")
    with (project.root / "site1/settings.py").open("a") as settings:
        settings.write("\nimport dotenv, os\ndotenv.load_dotenv()\nSECRET_KEY = os.environ['SECRET_KEY']\n")
    test = "from django.test import TestCase\nclass T(TestCase):\n def test(self): self.client.get('/admin/login/')\n"
    make_files(project.root, {"site1/tests.py": test})

    project.same("python manage.py test", "Ran 1 test")


@slow
def test_express_with_supertest(project):
    project.needs("npm")
    test = "await require('supertest')(require('express')().get('/', (_, r) => r.send('up'))).get('/').expect('up')"
    make_files(
        project.root, {"package.json": "{}", "a.test.js": f"require('node:test')('a', async () => {{ {test} }})"}
    )
    project.outside("npm install express supertest")

    project.same("node --test --test-reporter=tap a.test.js", "# pass 1")


@slow
def test_go_with_httptest(project):
    project.needs("go")
    body = "s := httptest.NewServer(http.NotFoundHandler()); if _, err := http.Get(s.URL); err != nil { t.Fatal(err) }"
    test = f'package app\nimport ("testing"; "net/http"; "net/http/httptest")\nfunc TestIt(t *testing.T) {{ {body} }}'
    make_files(project.root, {"go.mod": "module app\ngo 1.24\n", "app_test.go": test})

    project.same("go test -count=1 ./...", "ok")


@slow
def test_pytest_xdist_with_rerunfailures(project):
    project.python_tool("pytest-xdist", "pytest-rerunfailures")
    make_files(project.root, PYTHON_PROJECT)

    project.same("pytest -n2 --reruns 1", "1 passed")


@slow
def test_gradle_with_junit_in_its_cache(project):
    """Debian's junit4 is served once, so that Gradle caches it as it would a download."""
    project.needs("gradle")
    if not os.path.isdir("/usr/share/maven-repo/junit"):
        pytest.skip("Debian's junit4 is not installed")
    handler = partial(SimpleHTTPRequestHandler, directory="/usr/share/maven-repo")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        build = (
            "plugins { id 'java' }\ndependencies { testImplementation 'junit:junit:4.x' }\n"
            f"repositories {{ maven {{ url = 'http://127.0.0.1:{server.server_port}' }} }}"
        )
        test = "public class ATest { @org.junit.Test public void t() {} }"
        files = {"build.gradle": build, "src/test/java/ATest.java": test, ".gitignore": "build\n.gradle\n.env\n"}
        make_files(project.root, files)
        project.corral.env["GRADLE_USER_HOME"] = f"{project.home}/.gradle"
        project.outside("gradle --no-daemon test")
        server.shutdown()
    home = picture(project.home)

    result = project.inside("gradle clean test && grep -o 'tests=.1. skipped=.0. failures=.0.' build/*/test/*.xml")

    assert "BUILD SUCCESSFUL" in result["answer"]
    assert picture(project.home) == home


@slow
@pytest.mark.parametrize("version", ["9", "10", "latest"])
def test_pnpm_installs_in_a_workspace_from_its_store(project, version):
    project.needs("npm")
    app = {"name": "app", "dependencies": {"lib": "workspace:*", "is-odd": "3"}}
    app["scripts"] = {"test": "node -p \"require('is-odd')(require('lib'))\""}
    files = {"package.json": "{}", "pnpm-workspace.yaml": "packages: [app, lib]", "app/package.json": json.dumps(app)}
    files |= {"lib/package.json": '{"name": "lib", "version": "1.0.0"}', "lib/index.js": "module.exports = 7"}
    commit_all(make_files(project.root, files | {".gitignore": "node_modules\n.env\n"}))
    project.corral.env["PATH"] = f"{project.home}/global/bin:{project.corral.env['PATH']}"
    project.outside(f"npm install -g --allow-scripts=pnpm --prefix ~/global pnpm@{version} && pnpm install")

    project.same("pnpm install && pnpm -r test", "true")
    assert "true" in project.inside("rm -rf node_modules */node_modules; pnpm install && pnpm -r test")["answer"]
    project.inside("pnpm -C app add is-even", "--allow-host", "registry.npmjs.org")

    assert "true" in project.outside("pnpm -C app add is-number && pnpm -r test")


@slow
@pytest.mark.parametrize("manager", ["yarn", "bun"])
def test_yarn_4_and_bun_install_from_their_caches(project, manager):
    project.needs("npm")
    manifest = {"dependencies": {"is-odd": "3"}, "scripts": {"odd": "node -p \"require('is-odd')(7)\""}}
    make_files(project.root, {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n.yarn\n.env\n"})
    project.corral.env["PATH"] = f"{project.home}/global/bin:{project.corral.env['PATH']}"
    project.corral.env["YARN_NPM_REGISTRY_SERVER"] = project.outside("npm config get registry").strip()
    package = {"yarn": "@yarnpkg/cli-dist@4", "bun": "bun"}[manager]
    project.outside(f"npm install -g --allow-scripts=bun --prefix ~/global {package} && {manager} install")

    result = project.same(f"rm -rf node_modules; {manager} install && {manager} run odd", "true")

    assert result["changes"] == []
    assert "true" in project.outside(f"{manager} run odd")


@slow
def test_uv_in_a_fresh_clone_with_a_warm_cache(project):
    project.needs("uv")
    manifest = (
        PYTHON_PROJECT["pyproject.toml"]
        + '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    )
    files = {"pyproject.toml": manifest, "src/a/__init__.py": "", "test_a.py": "import a\ndef test(): pass"}
    make_files(project.root, PYTHON_PROJECT | files)
    project.outside("uv sync && rm -r .venv")
    home = picture(project.home)

    assert "1 passed" in project.inside("uv run pytest -q")["answer"]
    assert "1 passed" in project.inside("uv sync --reinstall-package pytest && uv run pytest -q")["answer"]

    assert picture(project.home) == home
    assert "1 passed" in project.outside(".venv/bin/pytest -q")


@slow
def test_php_with_its_extensions(project):
    project.needs("phpunit")
    test = "function testIt() { $this->assertSame(1, mb_strlen('é')); new DOMDocument(); }"
    make_files(project.root, {"ATest.php": f"<?php class ATest extends PHPUnit\\Framework\\TestCase {{ {test} }}"})

    project.same("phpunit ATest.php", "OK (1 test")


@slow
def test_ruby_with_a_gem_of_the_users(project):
    project.needs("ruby", "gem", "bundle")
    spec = "Gem::Specification.new('six', '1.0') { |s| s.summary = 'a'; s.authors = ['a']; s.files = ['lib/six.rb'] }"
    gem = make_files(project.corral.base / "six", {"six.gemspec": spec, "lib/six.rb": "SIX = 6"})
    test = "def test_it = assert(TCPSocket.new('localhost', TCPServer.new(0).addr[1]) && SIX == 6)"
    test = f"%w[minitest/autorun socket six].each {{ require _1 }}\nclass T < Minitest::Test\n{test}\nend"
    make_files(project.root, {"Gemfile": "gem 'six'\ngem 'minitest'", "a_test.rb": test})
    project.outside(f"cd {gem} && gem build && gem install --user-install --local six-1.0.gem")

    project.same("bundle exec ruby a_test.rb", "1 runs, 1 assertions, 0 failures")


@slow
def test_headless_chromium_and_a_page_on_localhost(project):
    project.needs("chromium")
    make_files(project.root, {"index.html": "<script>document.write(6 * 7)</script>"})
    flags = "--headless --no-sandbox --disable-background-networking --disable-component-update --no-first-run"
    port = free_port()
    serve = f"python -m http.server -b 127.0.0.1 {port} & curl -sI --retry 5 --retry-connrefused localhost:{port}"

    assert ">42" in project.inside(f"{serve}; chromium {flags} --dump-dom http://localhost:{port}")["answer"]


@slow
def test_dotnet_restores_builds_and_runs(project):
    project.needs("dotnet")
    root = Path(shutil.which("dotnet")).resolve().parent
    project.corral.env |= {"DOTNET_ROOT": str(root), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    project.outside("dotnet new console --name a --output .")

    assert "Hello, World!" in project.inside("rm -r obj; dotnet run")["answer"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as finder:
        return finder.getsockname()[1]


def postgres_programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return os.path.dirname(found or pytest.skip("PostgreSQL is not installed"))


@slow
def test_a_postgresql_that_runs_outside_and_is_named(project):
    project.python_tool("pytest", "psycopg[binary]")
    port = free_port()
    test = f"psycopg.connect('host=localhost port={port} user=test dbname=postgres').execute('select 6 * 7')"
    make_files(project.root, {"test_a.py": f"import psycopg\ndef test(): assert {test}.fetchone() == (42,)"})
    programs = postgres_programs()
    owner = {"user": NOBODY} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as data:
        os.chown(data, owner.get("user", -1), -1)
        run = partial(subprocess.run, cwd=data, check=True, stdout=subprocess.DEVNULL, **owner)
        run([f"{programs}/initdb", "-U", "test", "--no-sync", data])
        run([f"{programs}/pg_ctl", "-D", data, "-o", f"-p {port} -k {data}", "start"])
        try:
            project.same("pytest -q", "1 passed", "--allow-host", f"localhost:{port}")
            unnamed = project.corral("--json", "--exec", "pytest -q")
        finally:
            run([f"{programs}/pg_ctl", "-D", data, "-m", "immediate", "stop"])

    assert unnamed.code == 1
    assert unnamed.result["refused_hosts"] == [f"localhost:{port}"]


@slow
def test_a_postgresql_that_the_tests_start(project):
    if os.geteuid() == 0 and "user" not in project.corral.traits:
        pytest.skip("PostgreSQL refuses to run as root")
    port = free_port()
    start = f'initdb -U test --no-sync $TMPDIR/db && pg_ctl -D $TMPDIR/db -o "-p {port} -k $TMPDIR" start'
    ask = f"psql -h localhost -p {port} -U test postgres -Atc 'select 6 * 7'"

    assert project.inside(f"PATH={postgres_programs()}:$PATH; {start} && {ask}")["answer"].endswith("42\n")


@slow
def test_pip_uv_npm_and_curl_download_through_the_proxy(project):
    project.needs("uv", "npm")
    make_files(project.root, PYTHON_PROJECT | {"package.json": "{}"})
    project.outside("uv venv --seed")
    named = [f"--allow-host={host}" for host in ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org")]

    project.inside(
        "pip install idna && uv add six && npm install is-odd && curl -fsI https://pypi.org/simple/six/", *named
    )
