"""The corpus report: one HTML page that loads nothing and runs nothing."""

from corpusmill.warehouse.report.page import CONTENT_SECURITY_POLICY, render_report, write_report

__all__ = ["CONTENT_SECURITY_POLICY", "render_report", "write_report"]
