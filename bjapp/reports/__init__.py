"""Figures, charts, pages and exports, for any screen or file. Other rooms may use every module."""
