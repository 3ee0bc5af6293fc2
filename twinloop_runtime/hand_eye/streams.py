"""Hand-eye calibration from two files of poses, as ethz-asl/hand_eye_calibration records them."""

from pathlib import Path

from perception_bridge.hand_eye.streams import MAX_APART, Track, calibrate_streams
from twinloop_io.pose_streams import read_pose_stream
from twinloop_runtime.hand_eye.result import MOST_DELAY_S, Calibration, both
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose


def from_streams(hand: Path, camera: Path, *, on_link: bool, mount: Pose = IDENTITY) -> Calibration:
    """`mount` is the pose of the hand's frame, or the base's, in the frame that is wanted."""
    tracks = [Track.of(read_pose_stream(path)) for path in (hand, camera)]
    try:
        found = calibrate_streams(*tracks, on_link=on_link)
    except InputError as error:
        raise InputError(f"{hand} and {camera}: {error}") from error
    fit, (apart_m, apart_rad, apart_s) = found.whole.fit, found.halves_apart
    details = {
        "residual_m": fit.residual.m,
        "residual_rad": fit.residual.rad,
        "halves_apart_m": apart_m,
        "halves_apart_rad": apart_rad,
        "halves_apart_s": apart_s,
        "target_scale": fit.model.scale,
        "poses_used": int(fit.kept.sum()),
        "poses_dropped": int((~fit.kept).sum()),
    }
    notes = [
        f"residual, of {fit.kept.sum()} poses: {both(fit.residual.m, fit.residual.rad)}",
        f"between the two halves: {both(apart_m, apart_rad)}, {apart_s * 1e3:.1f} ms",
        f"the target is {fit.model.scale:.4f} times the size that the camera's poses assume",
    ]
    if abs(found.whole.delay_s) > MOST_DELAY_S:
        notes.append(
            f"The clocks are over {MOST_DELAY_S:g} s apart, so no profile takes the delay."
        )
    most = f"{both(*MAX_APART[:2])} and {MAX_APART[2] * 1e3:g} ms"
    estimate = fit.camera.seen_from(mount)
    return Calibration(
        pose=estimate.pose,
        covariance=estimate.covariance,
        delay_s=found.whole.delay_s,
        delay_sigma_s=found.whole.sigma_s,
        details=details,
        notes=notes,
        doubt="" if found.halves_agree else f"its two halves disagree by more than {most}",
    )
