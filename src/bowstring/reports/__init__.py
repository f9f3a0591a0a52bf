"""Figures, pages, animations and spreadsheets."""
