"""The run that turns signals into concentrations."""

from spotlane import calibration
from spotlane.report.calibration import build_page
from spotlane.runs.assays import Assay

ASSAY = Assay(
    calibration.CalibrationSettings,
    calibration.calibrate,
    lambda result: {
        "concentrations.csv": result.concentrations,
        "curves.csv": result.curves,
        "standards.csv": result.standards,
    },
    build_page,
)
