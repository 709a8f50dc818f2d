"""Decisions and disparities, as functions of arrays and frames."""
