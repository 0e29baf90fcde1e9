"""`model.calibrate`."""


class CalibrationMixin:
    pass
