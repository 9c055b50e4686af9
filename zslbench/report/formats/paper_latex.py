"""The paper layout is written by `latex`."""

from zslbench.report.formats.latex import to_paper_latex

__all__ = ["to_paper_latex"]
