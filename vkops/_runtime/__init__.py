"""Devices, memory and submission. The only importer of the binding to Kompute."""
