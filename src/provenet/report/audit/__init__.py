"""An audit in words, as JSON and as a page."""

from provenet.report.audit.contents import summary
from provenet.report.audit.page import framed_page, require_report_path, write_page
from provenet.report.audit.record import as_json

__all__ = ["as_json", "framed_page", "require_report_path", "summary", "write_page"]
