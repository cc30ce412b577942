"""The environments, and the parts from which to build and register one's own."""

from nca_gym.envs.base import NCAEnv, Verdict
from nca_gym.envs.canvas import Canvas
from nca_gym.envs.chimera import ChimeraEnv
from nca_gym.envs.course import CourseEnv
from nca_gym.envs.detour import DetourEnv
from nca_gym.envs.divide import DivideEnv
from nca_gym.envs.fields import FieldEnv, Projector
from nca_gym.envs.fragile import FragileEnv
from nca_gym.envs.locomotion import LocomotionEnv
from nca_gym.envs.merge import MergeEnv
from nca_gym.envs.morph import MorphEnv
from nca_gym.envs.observations import NamedVector, Reading
from nca_gym.envs.paths import Polyline
from nca_gym.envs.processes import ProcessVectorEnv
from nca_gym.envs.reach import ReachEnv
from nca_gym.envs.registration import ENV_IDS, register
from nca_gym.envs.scene import SceneEnv
from nca_gym.envs.sculpt import SculptEnv
from nca_gym.envs.squeeze import SqueezeEnv
from nca_gym.envs.unwrap import core_envs, is_batch
from nca_gym.envs.vector import NCAVectorEnv
from nca_gym.envs.views import View
from nca_gym.envs.walker import WalkerEnv
from nca_gym.envs.walls import Walls
from nca_gym.measure.tracking import PoseTracker, Tracker

register("GoalNCA-Locomotion-v0", LocomotionEnv)
register("GoalNCA-Reach-v0", ReachEnv)
register("GoalNCA-Morph-v0", MorphEnv)
register("GoalNCA-Scene-v0", SceneEnv)
register("GoalNCA-Detour-v1", DetourEnv)
register("GoalNCA-Crowd-v0", SceneEnv, organisms=4)
register("GoalNCA-Squeeze-v0", SqueezeEnv)
register("GoalNCA-Fragile-v0", FragileEnv)
register("GoalNCA-Divide-v0", DivideEnv)
register("GoalNCA-Merge-v0", MergeEnv)
register("GoalNCA-Sculpt-v0", SculptEnv)
register("GoalNCA-Chimera-v0", ChimeraEnv)
register("GoalNCA-Course-v0", CourseEnv)

__all__ = [
    "ENV_IDS",
    "Canvas",
    "ChimeraEnv",
    "CourseEnv",
    "DetourEnv",
    "DivideEnv",
    "FieldEnv",
    "FragileEnv",
    "LocomotionEnv",
    "MergeEnv",
    "MorphEnv",
    "NCAEnv",
    "NCAVectorEnv",
    "NamedVector",
    "Polyline",
    "PoseTracker",
    "ProcessVectorEnv",
    "Projector",
    "ReachEnv",
    "Reading",
    "SceneEnv",
    "SculptEnv",
    "SqueezeEnv",
    "Tracker",
    "Verdict",
    "View",
    "WalkerEnv",
    "Walls",
    "core_envs",
    "is_batch",
    "register",
]
