"""The best script or planner for each shipped task."""

from collections.abc import Callable
from typing import Any

from nca_gym import envs
from nca_gym.errors import InputError
from nca_gym.policies.base import Policy
from nca_gym.policies.coursing import RehearseCourse, RunCourse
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
    envs.CourseEnv: RehearseCourse,
}
REHEARSED: dict[object, Callable[[Any], Policy]] = {BestSweep: Sweep, RehearseCourse: RunCourse}  # by each planner


def expert(env: Any) -> Policy:
    """The best script or planner for an env of any shipped id, or for a batch. Its `access` says what it relies on."""
    return _expert_for(env)(env)


def script(env: Any) -> Policy:
    """The best policy that needs only observations, for others to imitate. It is the expert, unless that plans."""
    make_expert = _expert_for(env)
    return REHEARSED.get(make_expert, make_expert)(env)


def _expert_for(env: Any) -> Callable[[Any], Policy]:
    task = type(envs.core_envs(env)[0])
    for kind in task.__mro__:
        if kind in EXPERTS:
            return EXPERTS[kind]
    raise InputError(f"there is no expert for a {task.__name__}; policies.SamplingPlanner can try any env")
