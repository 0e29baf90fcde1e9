"""`model.audit`."""


class AuditMixin:
    pass
