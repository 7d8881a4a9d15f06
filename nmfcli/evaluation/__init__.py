"""Protocols, metrics, occlusion and tuning: from one task to its result."""
