"""Build the Claude Desktop bundle: `python3 run.py bundle [FILE]`.

It holds kalender and its plugins as unpacked wheels, so that installing it builds nothing and
asks no index for them, and a pyproject.toml from which the host's uv installs what they need.
"""

import json
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import tomlkit
from hatchling.builders.wheel import WheelBuilder
from packaging.version import Version

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


def build(target: Path) -> None:
    projects = [ROOT, *sorted(file.parent for file in ROOT.glob("plugins/*/pyproject.toml"))]
    builders = [WheelBuilder(str(project)) for project in projects]
    version = Version(builders[0].metadata.version)
    manifest = json.loads((HERE / "manifest.json").read_text("utf-8"))
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle,
    ):
        manifest["version"] = semantic(version)
        bundle.writestr("manifest.json", json.dumps(manifest, indent=2))
        bundle.writestr("pyproject.toml", project_file(builders, version))
        bundle.write(ROOT / "LICENSE", "LICENSE")
        bundle.write(HERE / "main.py", "server/main.py")
        for builder in builders:
            (wheel,) = builder.build(directory=scratch, versions=["standard"])
            with zipfile.ZipFile(wheel) as files:
                for name in files.namelist():
                    # With no version in its name, a newer bundle's metadata replaces it.
                    place = re.sub(r"-[^/]+(?=\.dist-info/)", "", name)
                    bundle.writestr(f"server/{place}", files.read(name))


def project_file(builders: list[WheelBuilder], version: Version) -> str:
    own = {builder.metadata.name for builder in builders}
    needed = {
        text
        for builder in builders
        for text, requirement in builder.metadata.core.dependencies_complex.items()
        if requirement.name not in own
    }
    project = {
        "name": "kalender-bundle",
        "version": version.public,
        "requires-python": builders[0].metadata.core.requires_python,
        "dependencies": sorted(needed),
    }
    pins = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    uv = {"package": False, "constraint-dependencies": pins}
    return tomlkit.dumps({"project": project, "tool": {"uv": uv}})


def semantic(version: Version) -> str:
    """The manifest's version. Semantic versions have nothing after a release but the next one."""
    micro = version.micro + (version.is_postrelease and not version.pre)
    suffix = [*(version.pre or ()), *(("dev", version.post) if version.is_postrelease else ())]
    return f"{version.major}.{version.minor}.{micro}-{'.'.join(map(str, suffix))}".rstrip("-")


if __name__ == "__main__":
    file = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist/kalender.mcpb"
    build(file)
    print(file)
