"""Writes a robot out afresh: its bodies, masses, joints and collision shapes, and no more.

It starts from the compiled model, in which classes, includes, frames and units are resolved, so
no setting of the description's can reach the rest of the cell.
"""

import re
from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.description.chain import lineage
from hardware_profiles.description.description import Description
from hardware_profiles.description.joining import MOUNTED
from hardware_profiles.description.linkage import constrained_joints
from hardware_profiles.description.meshes import add_hull, geom_points_m
from hardware_profiles.mounting import couplings, local_pose
from twinloop_types.errors import InputError

FIRM = {"solref": [0.004, 1], "solimp": [0.99, 0.999, 0.001, 0.5, 2]}
"""For pads and couplings. With MuJoCo's default the fingers close through a rope."""
_ARM_ARMATURE = 0.1
"""A geared joint's rotor, without which a stiff servo shakes a light link."""
_FINGER_ARMATURES = {mujoco.mjtJoint.mjJNT_HINGE: 0.005, mujoco.mjtJoint.mjJNT_SLIDE: 0.1}
_LEAST_KG, _LEAST_KG_M2 = 1e-6, 1e-12
_OBJ = mujoco.mjtObj
_THE_CELLS = {
    _OBJ.mjOBJ_GEOM: r"table|rope_\d+",
    _OBJ.mjOBJ_BODY: r"anchor|payload|rope_\d+",
}
"""Names that the rest of a cell will take."""


class Converted:
    def __init__(
        self, found: Description, model: mujoco.MjModel, chain: list[int], hand: list[int]
    ) -> None:
        self.spec, self.source, self._found = mujoco.MjSpec(), model, found
        self.spec.modelname, self.spec.compiler.degree = found.path.stem, False
        self._chain, self._hand = chain, hand
        coupled = couplings(model)
        with_arm = model.eq_obj1id[coupled & np.isin(model.eq_obj2id, chain)].tolist()
        self._joints = {*chain, *hand, *with_arm}
        self.bodies: dict[int, Any] = {0: self.spec.worldbody}
        self._add_bodies()
        for geom in np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist():
            if model.geom_bodyid[geom] in self.bodies:
                self._add_geom(geom)
        for site in map(model.site, range(model.nsite)):
            if site.name and site.bodyid[0] in self.bodies:
                name = self.name(_OBJ.mjOBJ_SITE, site.id)
                self.bodies[site.bodyid[0]].add_site(name=name, pos=site.pos, quat=site.quat)
        for signature in model.exclude_signature.tolist():
            if all(pair := [self.bodies.get(body) for body in divmod(signature, 2**16)]):
                self.spec.add_exclude(bodyname1=pair[0].name, bodyname2=pair[1].name)  # type: ignore[union-attr]

    def name(self, kind: Any, index: int) -> str:
        name = mujoco.mj_id2name(self.source, kind, index)
        plain = name.removeprefix(MOUNTED)
        name = name if mujoco.mj_name2id(self.source, kind, plain) >= 0 else plain
        taken = kind in _THE_CELLS and re.fullmatch(_THE_CELLS[kind], name)
        return f"described {name}" if taken else str(name)

    def joint_name(self, joint: int) -> str:
        return self.name(_OBJ.mjOBJ_JOINT, joint)

    def couple(self, follower: int, leader: int, coefficients: Any) -> None:
        coupling = self.spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            objtype=_OBJ.mjOBJ_JOINT,
            name1=self.joint_name(follower),
            name2=self.joint_name(leader) if leader >= 0 else "",
            **FIRM,
        )
        coupling.data[:5] = coefficients

    def add_equalities(self, replaced: Collection[int]) -> None:
        """Those of the description, but for any among the `replaced` joints."""
        model, dropped = self.source, []
        for index in np.flatnonzero(model.eq_active0).tolist():
            joints, kind = set(constrained_joints(model, index)), model.eq_type[index]
            ends = model.eq_obj1id[index], model.eq_obj2id[index]
            if joints <= set(replaced) or not joints & self._joints:
                continue
            looped = kind in (mujoco.mjtEq.mjEQ_CONNECT.value, mujoco.mjtEq.mjEQ_WELD.value)
            objects = mujoco.mjtObj(model.eq_objtype[index])
            bodies = model.site_bodyid[list(ends)] if objects == _OBJ.mjOBJ_SITE else ends
            if kind == mujoco.mjtEq.mjEQ_JOINT and joints <= self._joints:
                self.couple(ends[0], ends[1], model.eq_data[index, :5])
            elif looped and joints <= set(self._hand):
                first, second = (self.name(objects, end) for end in ends)
                self.spec.add_equality(
                    type=kind, objtype=objects, name1=first, name2=second, **FIRM
                ).data = model.eq_data[index]
            elif looped and all(body in self.bodies for body in bodies):
                raise InputError(
                    f"{self._found.path}: {self.name(objects, ends[0])} closes a loop in the arm, "
                    "which twinloop cannot drive. Couple its joints with <equality><joint>."
                )
            else:
                dropped += [self.joint_name(joint) for joint in sorted(joints)]
        self._found.note("Left out a constraint on {}, to a tendon or to the scene.", dropped)

    def _add_bodies(self) -> None:
        model, loose, still, rubbing = self.source, [], [], []
        for index in range(1, model.nbody):
            body = model.body(index)
            joints = np.flatnonzero(model.jnt_bodyid == index).tolist()
            free = (model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_FREE.value).any()
            if body.parentid[0] not in self.bodies:
                continue
            if free or body.mocapid[0] >= 0:
                loose.append(body.name)
                continue
            self.bodies[index] = added = self.bodies[body.parentid[0]].add_body(
                name=self.name(_OBJ.mjOBJ_BODY, index), pos=body.pos, quat=body.quat
            )
            added.explicitinertial, added.ipos, added.iquat = True, body.ipos, body.iquat
            added.mass = max(body.mass[0], _LEAST_KG)
            # Rounding in the file must not break the triangle inequality of a flat part.
            added.inertia = np.maximum(body.inertia + 1e-5 * body.inertia.sum(), _LEAST_KG_M2)
            for joint in joints:
                if joint in self._joints:
                    self._add_joint(added, model.joint(joint))
                    rubbing += [self.joint_name(joint)] * bool(model.joint(joint).frictionloss[0])
                else:
                    still.append(self.joint_name(joint))
        note = self._found.note
        note("Left out {}: what is loose is no part of the robot.", loose)
        note("{} are not on the way to the tool, and stand still at their zero.", still)
        note("Left out the friction of {}, which the robot's own controller overcomes.", rubbing)

    def _add_joint(self, body: Any, joint: Any) -> None:
        kind = mujoco.mjtJoint(joint.type[0])
        added = body.add_joint(
            name=self.joint_name(joint.id), type=kind, pos=joint.pos, axis=joint.axis
        )
        added.ref = joint.qpos0[0] * (kind != mujoco.mjtJoint.mjJNT_BALL)
        added.range = joint.range * joint.limited[0]
        added.damping[0], added.stiffness[0] = joint.damping[0], joint.stiffness[0]
        added.springref = joint.qpos_spring[0] * bool(joint.stiffness[0])
        least = _FINGER_ARMATURES.get(kind, 0) if joint.id in self._hand else _ARM_ARMATURE
        added.armature = least if joint.id in self._hand else joint.armature[0] or least

    def _add_geom(self, index: int) -> None:
        model, geom = self.source, self.source.geom(index)
        name, owner = self.name(_OBJ.mjOBJ_GEOM, index), int(geom.bodyid[0])
        # On a body, what stands in the world moves with `cell.base_pose`.
        body = self.bodies[owner] if owner else self.spec.worldbody.add_body(name=f"fixed {name}")
        if geom.dataid[0] >= 0:
            points_m = local_pose(geom).apply(geom_points_m(model, index))
            added = add_hull(self.spec, body, name, points_m)
        else:
            added = body.add_geom(
                name=name, type=geom.type[0], size=geom.size, pos=geom.pos, quat=geom.quat
            )
        rgba = model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
        added.rgba, added.mass = [*rgba[:3], 1], 0
        # A hand's parts meet as it closes, which is no collision.
        if model.jnt_bodyid[self._chain[-1]] in lineage(model, owner):
            added.contype = 2
