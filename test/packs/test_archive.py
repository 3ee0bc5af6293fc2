import hashlib
import io
import json
import os
import pickle
import stat
import struct
import zipfile

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from skill_executor.packs import archive, bundle, members
from twinloop_types.errors import InputError

from scripted import Say

POLICY = """
policies:
  reach:
    weights: reach.safetensors
    rate_hz: 10
    observation: [{name: tip, size: 2, unit: m, frame: tool, mean: [0, 1], std: 2}]
    action: [{name: step, size: 1, unit: m, frame: tool, mean: 0, std: 1}]
"""


def weights(shape=(2,), extra=b""):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, 8]}}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<2f", 1, 2) + extra


def contents(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def rezipped(files, *more):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in [*files.items(), *more]:
            opened.writestr(name, content)
    return buffer.getvalue()


def rehashed(files, **changes):
    """As one who alters a pack and knows the manifest's form would make it."""
    files = files | changes
    old = bundle.Manifest.model_validate_json(files.pop("manifest.json"))
    return bundle._archive(files, bundle.Manifest.of(files, old.dependencies))


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def test_the_zips_bytes_are_fixed_by_the_format():
    """Spelled out from the zip specification, so that no library's change can pass unseen."""
    common = struct.pack("<5H3I2H", 20, 0, 0, 0, 0x21, 0xE8B7BE43, 1, 1, 1, 0)
    local = b"PK\3\4" + common + b"f" + b"a"
    central = b"PK\1\2\x14\3" + common + struct.pack("<3H2I", 0, 0, 0, 0o100644 << 16, 0) + b"f"
    end = b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, len(central), len(local), 0)
    assert archive.zipped({"f": b"a"}) == local + central + end


def test_a_build_ignores_times_modes_and_hidden_files(harness, built, command):
    os.utime(harness.folder / "pack.yaml", (1, 1))
    (harness.folder / "pack.yaml").chmod(0o700)
    (harness.folder / ".swap").write_text("x")
    for _ in range(2):
        summary = command("pack", "build", harness.folder, "--out", harness.folder / "again.zip")[1]
        assert summary["sha256"] == hashlib.sha256(built.read_bytes()).hexdigest()
    files = contents(built)
    manifest = json.loads(files["manifest.json"])
    assert manifest["files"] == {"pack.yaml": hashlib.sha256(files["pack.yaml"]).hexdigest()}
    assert [each["name"] for each in manifest["dependencies"]] == ["unsaid", "say"]


def test_the_pack_hash_covers_content_and_steps_only(
    harness, built, command, tmp_path, monkeypatch
):
    def pack_hash(*options):
        out = tmp_path / "out.zip"
        return command("pack", "build", harness.folder, "--out", out, *options)[1]["pack_hash"]

    first = pack_hash()
    command("pack", "keygen", "--out", tmp_path / "key")
    (harness.folder / "evidence").mkdir()
    (harness.folder / "evidence/a.json").write_text("{}")
    assert pack_hash("--key", tmp_path / "key") == first
    (harness.folder / "README.md").write_text("No. Import nothing.\n")
    assert pack_hash() != first
    monkeypatch.setattr(Say, "VERSION", 2)
    status, summary = command("pack", "verify", built)
    assert (status, summary["pack_hash"] == first) == (0, False)
    assert "say is version 2" in summary["changed_steps"][0]


def test_a_signature_names_its_maker_and_outlasts_no_change(harness, built, command, tmp_path):
    key = command("pack", "keygen", "--out", tmp_path / "key")[1]["key"]
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    assert command("pack", "keygen", "--out", tmp_path / "key")[0] == 2
    assert command("pack", "trust", tmp_path / "key")[0] == 2
    command("pack", "build", harness.folder, "--out", built, "--key", tmp_path / "key")
    summary, files = command("pack", "verify", built)[1], contents(built)
    assert (summary["signer"], summary["signer_trusted"]) == (key, False)
    load_pem_public_key((tmp_path / "key.pub").read_bytes()).verify(
        bytes.fromhex(json.loads(files["signature.json"])["ed25519"]),
        b"twinloop pack\n" + summary["pack_hash"].encode(),
    )
    built.write_bytes(rehashed(files, **{"pack.yaml": files["pack.yaml"] + b"\n"}))
    assert "since it was signed" in command("pack", "verify", built)[1]["error"]


def test_no_byte_can_be_changed_and_no_end_cut_off(built, monkeypatch):
    good = built.read_bytes()
    pack = bundle.verify("p", good).pack
    monkeypatch.setattr(bundle, "read_document", lambda *_: pack)  # Only to save time.
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 0x81]) + good[at + 1 :]):
            with pytest.raises(InputError):
                bundle.verify("p", bad)


def with_text(files, old, new):
    assert old in files["pack.yaml"]
    return rehashed(files, **{"pack.yaml": files["pack.yaml"].replace(old, new)})


BAD = {
    "pack.yaml was altered": lambda f: rezipped(f | {"pack.yaml": f["pack.yaml"] + b" "}),
    "not in its manifest": lambda f: rezipped(f, ("a.txt", b"a")),
    "is missing from it": lambda f: rezipped({"manifest.json": f["manifest.json"]}),
    "no pack's manifest.json": lambda f: rezipped({"pack.yaml": f["pack.yaml"]}),
    "repacked": rezipped,
    "truncated": lambda f: archive.zipped(f)[:-9],
    "bytes added": lambda f: archive.zipped(f) + b"x",
    "not a zip": lambda f: b"<html>",
    "'../a.txt' escapes": lambda f: rezipped(f, ("../a.txt", b"a")),
    "'/a.txt' escapes": lambda f: rezipped(f, ("/a.txt", b"a")),
    "not a plain file name": lambda f: rezipped(f, ("C:\\a.txt", b"a")),
    "pack.yaml twice": lambda f: rezipped(f, ("pack.yaml", b"a")),
    "only in case": lambda f: rehashed(f, **{"Pack.yaml": b"a"}),
    "symbolic link": lambda f: rezipped(f, (link("a.txt"), b"pack.yaml")),
    "unpacked, it is larger": lambda f: rezipped(f, ("a.txt", bytes(members.MAX_BYTES))),
    "over 256 files": lambda f: rezipped(f, *((f"{n}.txt", b"") for n in range(300))),
    "a.py is not data": lambda f: rehashed(f, **{"a.py": b"x = 1"}),
    "a.txt is a pickle": lambda f: rehashed(f, **{"a.txt": pickle.dumps([1])}),
    "'shout' is unknown": lambda f: with_text(f, b"step: say", b"step: shout"),
    "retry_budget is inf": lambda f: with_text(f, b"goal:", b"retry_budget: .inf\ngoal:"),
    "format is 4": lambda f: with_text(f, b"format: 2", b"format: 4"),
    "manifest.json: format is 2": lambda f: rezipped(f | {"manifest.json": b'{"format": 2}'}),
    "not valid JSON": lambda f: rezipped(f | {"manifest.json": b"[" * 100_000}),
}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_archive_is_refused_and_installs_nothing(built, command, state_folder, cause):
    built.write_bytes(BAD[cause](contents(built)))
    status, document = command("pack", "install", built)
    assert (status, (state_folder / "packs").exists()) == (2, False)
    assert cause in document["error"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.pkl", b"", "is not data"),
        ("a.txt", pickle.dumps({"a": 1}, protocol=0), "is a pickle"),
        ("a.txt", b"#!/bin/sh\ntrue\n", "is code"),
        ("a.yaml", b"import math\n", "is code"),
        ("a.csv", b"\x7fELF\0\0", "is binary"),
        ("a.png", b"GIF89a", "not a .png image"),
        ("a.txt", b"-----BEGIN PRIVATE KEY-----", "private key"),
        ("a.safetensors", pickle.dumps([1.0] * 9), "header too large"),
        ("a.safetensors", weights(shape=(3,)), "invalid shape"),
        ("a.safetensors", weights(extra=b"x"), "not fully covered"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_data_is_built_into_a_pack(harness, built, command, name, content, cause):
    before = built.read_bytes()
    (harness.folder / name).write_bytes(content)
    assert cause in command("pack", "build", harness.folder, "--out", built)[1]["error"]
    assert built.read_bytes() == before


def test_a_link_is_not_followed_out_of_the_folder(harness, built, command):
    (harness.folder / "a.txt").symlink_to(built)
    assert "symbolic link" in command("pack", "build", harness.folder, "--out", built)[1]["error"]


def test_a_policy_travels_with_its_weights(harness, built, command):
    harness.write("procedure: [{step: doze}]" + POLICY)
    assert "no reach.safetensors" in command("pack", "inspect", harness.folder)[1]["error"]
    (harness.folder / "reach.safetensors").write_bytes(weights())
    command("pack", "build", harness.folder, "--out", built)
    assert contents(built)["reach.safetensors"] == weights()
    assert command("pack", "inspect", built)[1]["policies"]["reach"]["rate_hz"] == 10
