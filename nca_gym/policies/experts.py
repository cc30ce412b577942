"""The best script or planner for each shipped task."""

from collections.abc import Callable
from typing import Any

from nca_gym import envs
from nca_gym.errors import InputError
from nca_gym.policies.base import Policy
from nca_gym.policies.coursing import RunCourse
from nca_gym.policies.dividing import PullApart
from nca_gym.policies.dodging import AvoidCollisions, GoRound
from nca_gym.policies.merging import BestSweep, Sweep
from nca_gym.policies.morphing import MatchLook
from nca_gym.policies.shaping import MatchPatches, MatchPose
from nca_gym.policies.squeezing import PushThrough
from nca_gym.policies.walking import FollowPath, GoToPoint, KeepWalking

EXPERTS: dict[type[envs.NCAEnv], Callable[[Any], Policy]] = {
    envs.LocomotionEnv: FollowPath,
    envs.ReachEnv: GoToPoint,
    envs.MorphEnv: MatchLook,
    envs.SceneEnv: AvoidCollisions,
    envs.DetourEnv: GoRound,
    envs.SqueezeEnv: PushThrough,
    envs.FragileEnv: KeepWalking,
    envs.DivideEnv: PullApart,
    envs.MergeEnv: BestSweep,
    envs.SculptEnv: MatchPose,
    envs.ChimeraEnv: MatchPatches,
    envs.CourseEnv: RunCourse,
}


def expert(env: Any) -> Policy:
    """The best script or planner for an env of any shipped id, or for a batch. Its `access` says what it relies on."""
    task = type(envs.core_envs(env)[0])
    for kind in task.__mro__:
        if kind in EXPERTS:
            return EXPERTS[kind](env)
    raise InputError(f"there is no expert for a {task.__name__}; policies.SamplingPlanner can try any env")


def script(env: Any) -> Policy:
    """The best policy that needs only observations, for others to imitate. It is the expert, unless that plans."""
    return Sweep(env) if isinstance(envs.core_envs(env)[0], envs.MergeEnv) else expert(env)
