from nca_gym.engine import World
from nca_gym.model_file import load_model
