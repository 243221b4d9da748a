"""Receipts and reports."""
