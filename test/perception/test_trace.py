import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.crossing_rods import instance_dice
from perception_bridge.tracing.labels import label_ropes
from perception_bridge.tracing.pairing import cheapest_pairs
from perception_bridge.tracing.skeleton import skeleton_branches
from perception_bridge.tracing.trace import trace_strands
from twinloop_types.errors import InputError

from drawn_ropes import SCENES, SHAPE, arc, draw, line, spoiled, through_middle, wander, xy

SEED = 1000
ROWS, COLUMNS = np.indices(SHAPE)
BLOBS = {
    "disc": np.hypot(COLUMNS - 160, ROWS - 125) < 32,
    "box": (abs(COLUMNS - 165) < 35) & (abs(ROWS - 118) < 28),
}


def misses_px(strand, rope):
    return KDTree(xy(rope)).query(strand.pixels_px)[0]


def assert_follows(strands, ropes, widths_px):
    assert len(strands) == len(ropes)
    for whole, width_px in zip(ropes, np.broadcast_to(widths_px, len(ropes)), strict=True):
        rope = whole[((xy(whole) >= 0) & (xy(whole) < SHAPE[::-1])).all(axis=1)]
        strand = min(strands, key=lambda s: misses_px(s, rope).mean())
        assert np.median(misses_px(strand, rope)[~strand.shared]) < 0.3
        assert misses_px(strand, rope).max() < width_px / 2 + 3
        assert KDTree(strand.pixels_px).query(xy(rope))[0].max() < width_px / 2 + 3
        assert strand.width_px == pytest.approx(width_px, abs=0.3)
        steps_px = np.linalg.norm(np.diff(strand.pixels_px, axis=0), axis=1)
        assert 1 < steps_px.min() <= steps_px.max() < 2


@pytest.mark.parametrize("width_px", [3.5, 11])
@pytest.mark.parametrize("scene", SCENES)
def test_ragged_ropes_are_followed_from_tip_to_tip(scene, width_px):
    rng = np.random.default_rng(SEED)
    mask = spoiled(draw(SCENES[scene], width_px, rng), rng)
    assert_follows(trace_strands(mask), SCENES[scene], width_px)


def test_ropes_that_merge_along_a_bend_are_followed_through_it():
    ropes = [arc(150 + 190j, 130, 180, 360), arc(170 + 190j, 130, 180, 360)]
    assert_follows(trace_strands(draw(ropes, 7)), ropes, 7)


@pytest.mark.parametrize("scene", ["cross", "oblique", "shallow", "touch"])
def test_a_thin_and_a_thick_rope_keep_their_widths(scene):
    assert_follows(trace_strands(draw(SCENES[scene], [10, 4])), SCENES[scene], [10, 4])


@pytest.mark.parametrize("seed", range(SEED, SEED + 8))
def test_a_thin_rope_is_ordered_and_has_its_length(seed):
    rng = np.random.default_rng(seed)
    rope = wander(rng, 400, 25)
    (strand,) = trace_strands(draw([rope], 2.8, rng))
    along = KDTree(xy(rope)).query(strand.pixels_px[~strand.shared])[1]
    assert len(set(np.sign(np.diff(along[3:-3])))) == 1
    length_px = np.linalg.norm(np.diff(strand.pixels_px, axis=0), axis=1).sum()
    assert length_px == pytest.approx(400 + 2.8, abs=3)


def test_only_the_merged_stretch_is_shared():
    ropes = SCENES["shallow"]
    for strand in trace_strands(draw(ropes, 5)):
        apart_px = np.maximum(*(misses_px(strand, rope) for rope in ropes))
        assert strand.shared[apart_px < 4].all()
        assert not strand.shared[apart_px > 9].any()


@pytest.mark.parametrize("width_px", [3, 9])
@pytest.mark.parametrize("blob", BLOBS)
def test_a_rope_across_or_into_a_blob(blob, width_px):
    assert trace_strands(BLOBS[blob].astype(np.uint8)) == []
    across = line(20 + 100j, 300 + 130j)
    strands = trace_strands(draw([across], width_px) | BLOBS[blob])
    assert_follows(strands, [across], width_px)
    columns, rows = np.rint(strands[0].pixels_px).astype(int).T
    assert strands[0].shared[BLOBS[blob][rows, columns]].all()

    (strand,) = trace_strands(draw([across[:750]], width_px) | BLOBS[blob])
    assert strand.width_px == pytest.approx(width_px, abs=0.3)
    assert strand.shared[strand.pixels_px[:, 0].argmax()]
    assert not strand.shared[strand.pixels_px[:, 0] < 110].any()


def test_a_skeleton_has_as_many_loops_as_its_silhouette_has_holes():
    rng = np.random.default_rng(SEED)
    for _ in range(20):
        pieces = ndimage.label(ndimage.gaussian_filter(rng.normal(size=(70, 70)), 2.5) > -0.04)[0]
        piece = np.pad(pieces == np.bincount(pieces[pieces > 0]).argmax(), 1)
        branches = skeleton_branches(piece.astype(np.uint8) * 255)
        # Four pixels in a square also make a loop, of branches one step long.
        steps = {frozenset(b.points) for b in branches if len(b.points) == 2}
        corners = {p for step in steps for p in step}
        squares = sum({p + 1, p + 1j, p + 1 + 1j} <= corners for p in corners)
        nodes = {node for branch in branches for node in branch.nodes}
        assert len(branches) - len(nodes) + 1 - squares == ndimage.label(~piece)[1] - 1


def test_pairing_is_cheapest_overall_and_not_greedy():
    costs = {(0, 1): 0.1, (2, 3): 2.0, (0, 2): 0.5, (1, 3): 0.5, (0, 3): 9.0, (1, 2): 9.0}
    assert cheapest_pairs(costs, 3.0) == [(0, 2), (1, 3)]
    assert cheapest_pairs(costs, 0.3) == [(0, 1)]
    many = {(i, j): 0.1 if j - i == 10 else 1.0 for j in range(20) for i in range(j)}
    assert sorted(cheapest_pairs(many, 3.0)) == [(i, i + 10) for i in range(10)]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.random.default_rng(SEED).random((480, 640)) < 0.5, "runs"),
        (np.random.default_rng(SEED).random((480, 640)) < 0.2, "pieces"),
        ((ROWS % 14 == 0) | (COLUMNS % 14 == 0), "branches"),
        ((ROWS % 6 == 0) | (COLUMNS % 6 == 0), "forks"),
        (np.ones((2100, 2100), bool), "pixels"),
        (np.ones((2, 9000), bool), "a side"),
    ],
)
def test_past_a_limit_gives_no_strand_or_is_refused(mask, cause):
    assert trace_strands(mask.astype(np.uint8)) == []
    with pytest.raises(InputError, match=cause):
        label_ropes(mask.astype(np.uint8))


def test_any_small_mask_gives_finite_strands_and_labels_only_its_own_pixels():
    rng = np.random.default_rng(SEED)
    for _ in range(60):
        noise = rng.normal(size=rng.integers(1, 40, 2))
        mask = (ndimage.gaussian_filter(noise, rng.uniform(0, 3)) > 0).astype(np.uint8)
        assert all(np.isfinite(strand.pixels_px).all() for strand in trace_strands(mask))
        assert not label_ropes(mask)[mask == 0].any()


def test_every_pixel_but_speckle_gets_its_rope_longest_first():
    truth = draw([through_middle(10, 140), through_middle(80, 100), through_middle(140, 70)], 8)
    mask = truth.copy()
    mask[5:7, 5:7] = 1
    labels = label_ropes(mask)
    assert np.array_equal(labels > 0, truth > 0)
    assert (labels == truth)[np.hypot(COLUMNS - 160, ROWS - 120) > 12].all()


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ([SCENES["wave"][0][:700], SCENES["wave"][0][780:]], 1),
        ([line(20 + 120j, 148 + 120j), line(160 + 120j, 300 + 120j), through_middle(80)], 2),
        ([arc(160 + 85j, 100, 120, 420)], 1),
        ([line(20 + 120j, 110 + 120j), line(210 + 120j, 300 + 120j)], 2),
        ([line(20 + 120j, 150 + 120j), line(170 + 135j, 170 + 230j)], 2),
        ([line(130 - 9j, 130 + 200j), line(160 - 9j, 160 + 200j)], 2),
    ],
    ids=["gap", "shadow at a crossing", "out and back", "far apart", "corner", "side by side"],
)
def test_pieces_are_one_rope_only_where_plausible(parts, count):
    assert label_ropes(draw(parts, 7)).max() == count


def test_a_lone_blob_is_labelled_after_the_ropes():
    labels = label_ropes(draw([line(20 + 20j, 300 + 30j)], 5) | BLOBS["disc"])
    assert np.array_equal(labels == 2, BLOBS["disc"])


def test_instance_dice_counts_missed_and_made_up_ropes_as_zero():
    truth = np.array([[1, 1, 2, 2, 0]])
    assert instance_dice(truth, np.array([[7, 7, 3, 3, 0]])) == 1
    assert instance_dice(truth, np.array([[1, 1, 1, 1, 0]])) == pytest.approx(1 / 3)
    assert instance_dice(truth, np.array([[1, 1, 2, 2, 3]])) == pytest.approx(2 / 3)
