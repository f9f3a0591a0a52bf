"""Compiled environments and the adapters to and from Gymnasium."""
