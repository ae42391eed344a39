"""The five build tools in real bubblewrap, on dependencies that are installed already.

A tool that this machine lacks comes from conda-forge. The dependencies are made here, so no registry is asked.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import zipfile

from tests.support.driver import contents, write


def outside(command, folder):
    subprocess.run(command, shell=True, cwd=folder, check=True)


async def passes(user, command, sign):
    result = await user.run(command)
    assert result.status == "ok" and sign in result.text, result.text


async def test_pytest(user, project):
    write(project, {"test_a.py": "import yaml\ndef test_a(tmp_path):\n    (tmp_path / 'a').write_text(yaml.dump(1))\n"})
    await passes(user, f"{shlex.quote(sys.executable)} -m pytest -q", "1 passed")


async def test_npm(user, project, provide):
    await provide("npm", "nodejs")
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        ".npmrc": "fund=false\n",
        "node_modules/two/index.js": "module.exports = 2",
        "a.test.js": "require('node:test')('two', () => require('node:assert').equal(require('two'), 2))",
    }
    write(project, files)
    await passes(user, "npm test", "pass 1")


async def test_cargo(user, project, provide, tmp_path, monkeypatch):
    await provide("cargo", "rust")
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"))
    monkeypatch.delenv("CARGO_HOME", raising=False)
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
    write(tmp_path / "two", {"Cargo.toml": package.format("two"), "src/lib.rs": "pub const TWO: u8 = 2;\n"})
    outside("git init -q; git add .; git -c user.name=a -c user.email=a@b.invalid commit -qm a", tmp_path / "two")
    manifest = package.format("a") + f'[dependencies]\ntwo = {{ git = "file://{tmp_path}/two" }}\n'
    write(project, {"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, two::TWO); }\n"})
    outside("cargo fetch", project)
    shutil.rmtree(tmp_path / "two")
    await passes(user, "cargo test", "1 passed")


async def test_go(user, project, provide, cache, tmp_path, monkeypatch):
    await provide("go", "go-nocgo")
    (versions := tmp_path / "modules/example.invalid/two/@v").mkdir(parents=True)
    write(versions, {"v1.0.0.mod": "module example.invalid/two\n", "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.invalid/two@v1.0.0/two.go", "package two\nconst Two = 2\n")
    test = 'package a\nimport ("testing"; "example.invalid/two")\nfunc TestA(t *testing.T) { t.Log(two.Two) }\n'
    write(project, {"go.mod": "module a\ngo 1.21\nrequire example.invalid/two v1.0.0\n", "a_test.go": test})
    settings = {"GOPROXY": f"file://{tmp_path}/modules", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    for name, value in (settings | {"GOCACHE": cache / "go-build", "GOPATH": tmp_path / "user/go"}).items():
        monkeypatch.setenv(name, str(value))
    outside("go mod tidy && go test ./...", project)
    shutil.rmtree(tmp_path / "modules")
    write(project, {"a_test.go": test.replace("TestA", "TestB")})
    await passes(user, "go test -v ./...", "PASS: TestB")


async def test_make(user, project, provide):
    await provide("make", "make")
    write(project, {"Makefile": "test: b\n\t@cat b\nb: a\n\tcp a b\n", "a": "copied"})
    await passes(user, "make test", "copied")


async def test_a_cache_can_be_read_and_is_never_changed(user, sandbox_home):
    write(sandbox_home, {".cargo/registry/a": "crate ", "go/pkg/mod/a": "module ", ".cache/go-build/a": "object"})
    before = contents(sandbox_home)
    files = "~/.cargo/registry/a ~/go/pkg/mod/a ~/.cache/go-build/a"
    assert (await user.run(f"cat {files} && : | tee {files}")).text == "Exit code 0.\ncrate module object"
    assert contents(sandbox_home) == before
