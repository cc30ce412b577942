"""Scripted and trained policies. `policies.sb3` needs the `train` extra and is imported on its own."""

from nca_gym.policies.base import Constant, Policy, Random
from nca_gym.policies.coursing import RehearseCourse, RunCourse
from nca_gym.policies.dividing import PullApart
from nca_gym.policies.dodging import AvoidCollisions, GoRound
from nca_gym.policies.evaluation import EpisodeResult, Evaluation, evaluate_policy, record_episode
from nca_gym.policies.experts import expert
from nca_gym.policies.merging import BestSweep, Sweep
from nca_gym.policies.morphing import MatchLook, Schedule
from nca_gym.policies.network import NetworkPolicy, load_policy
from nca_gym.policies.planning import GradientPlanner, SamplingPlanner
from nca_gym.policies.rivals import LateStart, Linear, best_constant
from nca_gym.policies.shaping import HiddenField, MatchPatches, MatchPose
from nca_gym.policies.squeezing import PushThrough
from nca_gym.policies.walking import FollowPath, GoToPoint, KeepWalking

__all__ = [
    "AvoidCollisions",
    "BestSweep",
    "Constant",
    "EpisodeResult",
    "Evaluation",
    "FollowPath",
    "GoRound",
    "GoToPoint",
    "GradientPlanner",
    "HiddenField",
    "KeepWalking",
    "LateStart",
    "Linear",
    "MatchLook",
    "MatchPatches",
    "MatchPose",
    "NetworkPolicy",
    "Policy",
    "PullApart",
    "PushThrough",
    "Random",
    "RehearseCourse",
    "RunCourse",
    "SamplingPlanner",
    "Schedule",
    "Sweep",
    "best_constant",
    "evaluate_policy",
    "expert",
    "load_policy",
    "record_episode",
]
