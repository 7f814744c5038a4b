from .analysis import Calibration as Calibration
from .analysis import calibrate as calibrate
from .curves import Curve as Curve
from .flags import Flag as Flag
from .settings import CalibrationSettings as CalibrationSettings
