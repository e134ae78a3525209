# ruff: noqa: I001
from . import testing as testing
from .checking.check import check as check
from .batch.bench import bench as bench
from .checking.bayes_factor import compare_models as compare_models
from .checking.check import compute_reference as compute_reference
from .common.errors import InputError as InputError
from .common.errors import NoReferenceError as NoReferenceError
from .result import Result as Result
from .runner import judge as judge
from .runner import run as run

# The problems, in the order of a course.
from .problems.proportions.problem import proportions as proportions
from .problems.accidents.problem import accidents as accidents
from .problems.poll.problem import poll as poll
from .problems.measurements.problem import measurements as measurements
from .problems.regression.problem import regression as regression
from .problems.paintball.problem import paintball as paintball
from .problems.lighthouse.problem import lighthouse as lighthouse
from .problems.bioassay.problem import bioassay as bioassay
from .problems.overdispersed.problem import overdispersed as overdispersed
from .problems.trend.problem import trend as trend
from .problems.beforeafter.problem import beforeafter as beforeafter
from .problems.lifetimes.problem import lifetimes as lifetimes
from .problems.recapture.problem import recapture as recapture
from .problems.changepoint.problem import changepoint as changepoint
from .problems.selection.problem import selection as selection
from .problems.mixture.problem import mixture as mixture
from .problems.sites.problem import sites as sites
from .problems.rats.problem import rats as rats
from .problems.schools.problem import schools as schools
from .problems.level.problem import level as level
