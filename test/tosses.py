"""Tosses of a 0.1 m cube, from a model that is written here."""

from functools import cache

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

HEADER = "t,x,y,z,qw,qx,qy,qz,vx,vy,vz,wx_body,wy_body,wz_body"


@cache
def _tossed(seed, friction, rows, cone):
    world = mujoco.MjModel.from_xml_string(
        f"""<mujoco><option timestep="0.001" cone="{cone}" integrator="implicitfast"/>
        <default><geom friction="{friction}" solref="0.005 1" solimp="0.95 0.99 0.001"/></default>
        <worldbody><geom type="plane" size="1 1 1"/>
        <body><freejoint/><geom type="box" size=".05 .05 .05" mass="0.3"/></body>
        </worldbody></mujoco>"""
    )
    data, random = mujoco.MjData(world), np.random.default_rng(seed)
    turn = Rotation.from_rotvec([*random.uniform(0.1, 0.3, 2), random.uniform(0.5, 2)])
    data.qpos = [0, 0, 0.11, *turn.as_quat(scalar_first=True)]
    data.qvel = [0.8, 0.3, -0.2, *random.uniform(1, 2, 3)]
    table = []
    for _ in range(rows):
        table.append([data.time, *data.qpos, *data.qvel])
        mujoco.mj_step(world, data, 10)
    return np.array(table)


def tossed(seed=1000, friction=0.3, rows=70, cone="elliptic"):
    return _tossed(seed, friction, rows, cone).copy()


def saved(path, table):
    header = ",".join(HEADER.split(",")[: table.shape[1]])
    np.savetxt(path, table, "%.7f", ",", header=header, comments="")
    return path


def files(folder, seeds, friction=0.3):
    return [saved(folder / f"{seed}.csv", tossed(seed, friction, 35)) for seed in seeds]
