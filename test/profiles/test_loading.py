import pytest

from hardware_profiles.loading import SHIPPED_MODELS, load_profile
from sim_bridge.world.robot import robot_spec
from twinloop_types.errors import InputError

from support import PROFILE_TEXT, edited, line_of


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "cell.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_profile(str(path))

    return load


@pytest.mark.parametrize(
    "content",
    [
        PROFILE_TEXT.replace("\n", "\r\n"),
        PROFILE_TEXT.replace("\n", "\r"),
        PROFILE_TEXT.replace("\n", " \t\n"),
        PROFILE_TEXT.replace(": ", ":\u00a0"),
        PROFILE_TEXT.replace("1.0e+6", "1e6"),
        PROFILE_TEXT.encode("utf-8-sig"),
        PROFILE_TEXT.encode("utf-16"),
        ("# Zelle für Ösen\n" + PROFILE_TEXT).encode("cp1252"),
    ],
    ids=["crlf", "cr", "trailing", "nbsp", "exponent", "bom", "utf16", "cp1252"],
)
def test_files_as_people_save_them_read_the_same(load, profile, content):
    assert load(content) == profile


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("force_n: 20.0", "force_n: -5", "gripper.force_n is -5; it should be greater than 0"),
        ("force_n: 20.0", "force_n: .nan", "gripper.force_n is nan"),
        ("force_n: 20.0", "force_n: yes", "expected a number"),
        ("force_n: 20.0", "force_n: 20,0", "gripper.force_n is '20,0'"),
        ("force_n: 20.0", "forse_n: 20", "Did you mean force_n?"),
        ("force_n: 20.0", "speed_m_s: 2", "already set on line"),
        ("bore_m: [0.025, 0.030]", "bore_m: [0.03, 0.02]", "write [least, most]"),
        ("state_topic: /joint_states", "state_topic: joint states", "arm.state_topic"),
        ("format: 1", "format: 2", "Upgrade twinloop"),
        ("  rows: 7", "\trows: 7", "indent with spaces"),
        ("rows: 7", "rows: !!python/name:os.system", "not valid YAML"),
    ],
)
def test_a_bad_value_is_refused_with_its_file_and_line(load, old, new, complaint):
    with pytest.raises(InputError) as refusal:
        load(edited(PROFILE_TEXT, old, new))
    assert f"cell.yaml:{line_of(PROFILE_TEXT, old)}: " in str(refusal.value)
    assert complaint in str(refusal.value)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "expected `key: value`"),
        (b"\x89PNG\x00\x01", "not valid YAML"),
        ("#" * 300_000, "larger than 256 KiB"),
        ("a: " + "[" * 5000, "nested more than"),
        (ALIAS_BOMB, "expands to more than"),
        ("a: &a [*a]", "expands to more than"),
    ],
    ids=["empty", "binary", "large", "deep", "aliases", "cycle"],
)
def test_what_is_no_profile_is_refused(load, content, complaint):
    with pytest.raises(InputError, match=complaint):
        load(content)


def test_an_unknown_name_lists_the_shipped_profiles():
    with pytest.raises(InputError, match="one of: fr3_hand, gen3_2f85, ur5e_2f85"):
        load_profile("ur5")


def test_a_model_is_found_beside_its_profile_and_its_names_are_checked(load, tmp_path):
    model = (SHIPPED_MODELS / "ur5e_2f85.xml").read_text()
    (tmp_path / "arm.xml").write_text(edited(model, 'name="tcp"', 'name="tip"'))
    profile = load(edited(PROFILE_TEXT, "model: ur5e_2f85", "model: arm.xml"))
    with pytest.raises(InputError, match=r"arm\.xml: no site 'tcp'.*tool0, tip"):
        robot_spec(profile)


@pytest.mark.parametrize(
    ("override", "topics"),
    [
        ("camera: null", set()),
        ("camera: {color_topic: /rgb, depth_topic: /depth}", {"rgb", "depth"}),
        (
            "camera: {color_topic: /rgb}\n"
            "qos: {camera/camera/aligned_depth_to_color/image_raw: null}",
            {"rgb"},
        ),
    ],
)
def test_an_inherited_qos_follows_its_topic(load, override, topics):
    assert set(load(f"extends: ur5e_2f85\n{override}").qos) == topics


def test_a_mistyped_override_is_given_its_spelling(load):
    with pytest.raises(InputError, match="Did you mean table_height_m"):
        load("extends: ur5e_2f85\ncell: {table_hieght_m: 0}")
