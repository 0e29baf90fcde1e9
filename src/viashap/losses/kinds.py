"""The losses that a model file can name."""

from viashap.losses.cox import Cox
from viashap.losses.log_link import LogLink
from viashap.losses.log_loss import LogLoss
from viashap.losses.quantile import Pinball
from viashap.losses.squared_error import SquaredError

LOSSES = {loss.kind: loss for loss in (LogLoss, SquaredError, Pinball, LogLink, Cox)}
