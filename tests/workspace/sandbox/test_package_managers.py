"""Real package managers in the sandbox, against an HTTPS index on loopback, behind a proxy of the user's."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.hosts import Site, UsersProxy, make_certificate
from tests.support.sandbox import write
from tests.support.tools import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
INDEX = "https://index.test"
ALLOWED = {"allow": ["net(index.test:443)"]}
RUSTUP_HOME = Path.home() / ".rustup"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def index(user, monkeypatch):
    authority, certificate = make_certificate(user, "index.test")
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv(name, str(authority))
    for name in ("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "npm_config_cafile"):
        monkeypatch.setenv(name, str(authority))
    with Site(certificate=certificate) as site, UsersProxy(site) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.port}")
        yield site


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text), 1_700_000_000
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def publish_wheel(index):
    data, name = io.BytesIO(), "greeting-1.0-py3-none-any.whl"
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr("greeting.py", "print('from the index')\n")
        wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    index.pages |= {"/simple/greeting/": f'<!DOCTYPE html><a href="/{name}">{name}</a>'.encode()}
    index.pages[f"/{name}"] = data.getvalue()


@pytest.mark.parametrize(
    "install",
    [
        f"{sys.executable} -m pip --isolated --disable-pip-version-check install",
        pytest.param(f"uv --no-config pip install --python {sys.executable}", marks=needs("uv")),
    ],
    ids=["pip", "uv"],
)
async def test_python_packages(auto, index, install):
    publish_wheel(index)
    command = f"{install} -q --index-url {INDEX}/simple --target lib greeting && {sys.executable} lib/greeting.py"
    _, [told] = await auto(command, **ALLOWED)
    assert told.endswith("from the index")


@needs("npm")
async def test_npm_is_refused_at_once_then_installs_and_then_needs_only_the_cache(auto, index, root, user):
    manifest = {"name": "greeting", "version": "1.0.0"}
    packed = tarball(
        {"package/package.json": json.dumps(manifest), "package/index.js": "console.log('from the index')"}
    )
    version = manifest | {"dist": {"tarball": f"{INDEX}/greeting.tgz", "shasum": hashlib.sha1(packed).hexdigest()}}
    listing = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    index.pages |= {"/greeting": json.dumps(listing).encode(), "/greeting.tgz": packed}
    secrets = "//index.test/:_authToken=TOKEN\n_auth=TOKEN\nkey=TOKEN\nproxy=http://TOKEN@proxy.test\n"
    write(user / ".npmrc", f"registry={INDEX}/\nignore-scripts = true\n{secrets}")
    write(root / "package.json", '{"dependencies": {"greeting": "1"}}')
    install = "npm install --no-audit --no-fund --no-update-notifier"

    _, [refused] = await auto(f"{install} 2>&1 | tail -0; cat /tmp/.npmrc")
    assert "--allow 'net(index.test)'" in refused
    assert "TOKEN" not in refused and "ignore-scripts=true" in refused
    _, [installed] = await auto(f"{install} && node node_modules/greeting", **ALLOWED)
    assert installed.endswith("from the index")
    shutil.rmtree(root / "node_modules")
    _, [cached] = await auto(f"{install} --offline && node node_modules/greeting")
    assert cached.endswith("from the index")
    assert not (user / ".npm").exists()


async def test_git_over_https_and_curl(auto, index, user):
    git(user, "init", "origin")
    write(user / "origin/file", "from the index\n")
    git(user / "origin", "add", "file")
    git(user / "origin", "commit", "-m", "first")
    git(user / "origin", "update-server-info")
    served = user / "origin/.git"
    index.pages |= {f"/r/{path.relative_to(served)}": path.read_bytes() for path in served.rglob("*") if path.is_file()}
    _, told = await auto(f"git clone -q {INDEX}/r . && cat file", f"curl -sS {INDEX}/", **ALLOWED)
    assert told == ["from the index", "hello"]


@needs("cargo")
async def test_cargo_uses_the_users_mirror_and_crates_and_leaves_their_home_alone(auto, index, root, user, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", str(RUSTUP_HOME))
    index.pages["/config.json"] = json.dumps({"dl": f"{INDEX}/crates"}).encode()
    for name in ("older", "newer"):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        crate = tarball({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": ""})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        index.pages[f"/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode()
        index.pages[f"/crates/{name}/1.0.0/download"] = crate
    mirror = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{INDEX}/"\n'
    write(user / ".cargo/config.toml", mirror)
    write(root / "src/lib.rs", "")
    write(root / "Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nolder = "1"\n')
    subprocess.run(["cargo", "fetch", "-q"], cwd=root, check=True)  # The user's own.
    users = sorted((user / ".cargo").rglob("*"))

    add = "echo 'newer = \"1\"' >>Cargo.toml"
    _, told = await auto("cargo fetch -q --offline && echo had", f"{add}; cargo fetch -q && echo got", **ALLOWED)
    assert told == ["had", "got"]
    assert [path for path, _ in index.requests if "download" in path] == [
        f"/crates/{name}/1.0.0/download" for name in ("older", "newer")
    ]
    assert sorted((user / ".cargo").rglob("*")) == users
