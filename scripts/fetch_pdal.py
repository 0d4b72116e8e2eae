"""Installs conda-forge's PDAL where there is no conda: `python fetch_pdal.py PREFIX`."""

import asyncio
import sys

import rattler

# What a Linux machine offers. They are stated, since the packages may be for another processor.
SYSTEM = {"__glibc": "2.28", "__unix": "0", "__linux": "5"}


async def install(prefix):
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM.items()
    ]
    packages = await rattler.solve(
        ["conda-forge"], ["libpdal-core"], platforms=["linux-64", "noarch"], virtual_packages=system
    )
    await rattler.install(
        packages, prefix, platform=rattler.Platform("linux-64"), show_progress=False
    )


asyncio.run(install(sys.argv[1]))
