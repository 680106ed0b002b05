"""Installs and checks the JavaScript plugins, in ../plugins, that make agent runtimes keep the contract."""

from whyspan.integrations.bridges.checks import BridgeFinding, check_bridges

__all__ = ["BridgeFinding", "check_bridges"]
