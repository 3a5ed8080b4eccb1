"""Adds the licences to the wheel and, if BELLJAR_PREFIX names an installation, its binary."""

import os
import platform
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        licences = list(Path(self.root, "../..").glob("LICENSE-*"))
        if prefix := os.environ.get("BELLJAR_PREFIX"):
            licences.append(Path(prefix, "share/doc/belljar/copyright"))
            build_data["shared_scripts"] = {f"{prefix}/bin/belljar": "belljar"}
            build_data["pure_python"] = False
            # The binary is static, so any C library will do.
            systems = [f"{it}_{platform.machine()}" for it in ("manylinux_2_17", "musllinux_1_1")]
            build_data["tag"] = "py3-none-" + ".".join(systems)
        build_data["extra_metadata"] = {str(file): f"licenses/{file.name}" for file in licences}
