"""Connections over mutual TLS, with pinned certificates."""
