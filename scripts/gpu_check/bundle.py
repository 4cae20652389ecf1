"""What a GPU host may lack, small enough to carry there.

java.tar.xz   a Java runtime, and the jars that `steps`, `doctor` and `operators calibrate` load
include/      the CUDA headers that the collector includes
"""

import gzip
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from gpu_check import COLLECTOR, Failure, Unavailable, java, processes

_ARCHIVE = "java.tar.xz"
_LIMIT_S = 300
# Of JCuda's native libraries only the driver's is used. Another takes 24 MB.
_NATIVES_JAR, _USED_NATIVE = "jcuda-natives", "libJCudaDriver"
# Large, and loaded only because they are there.
_SPARE_MODULES = {"jdk.localedata", "java.desktop", "java.datatransfer"}


def pack(folder: Path) -> int:
    """Returns the bundle's size in bytes."""
    headers = processes.run([sys.executable, COLLECTOR / "find_headers.py"], _LIMIT_S).split()
    jlink = java.tool("jlink")
    java.built()
    folder.mkdir(parents=True, exist_ok=True)
    _copy_headers([Path(path) for path in headers], folder / "include")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sample = _record_sample(work)
        # The JVM starts a new log each time, so each command has its own.
        logs = f"-Xlog:class+load:file={work}/loaded-%p.log"
        traced = java.command(java.tool("java"), java.LAUNCHER_JAR, "-Xshare:off", logs)
        expected = java.captured_steps(traced, sample)
        java.gpus(traced)
        # With no such device it loads its classes and measures nothing.
        calibrate = [*traced, "operators", "calibrate", "--json", "--device=-1"]
        processes.run(calibrate, _LIMIT_S, good_exits=(2,))
        loaded = "".join(log.read_text() for log in work.glob("loaded-*.log*"))

        root = work / "java"
        modules = ",".join(set(re.findall(r"source: jrt:/(\S+)", loaded)) - _SPARE_MODULES)
        lean = ["--strip-java-debug-attributes", "--no-header-files", "--no-man-pages"]
        processes.run([jlink, *lean, "--add-modules", modules, "--output", root], _LIMIT_S)
        (root / "app" / "lib").mkdir(parents=True)
        shutil.copy(java.LAUNCHER_JAR, root / "app")
        for jar in (java.LAUNCHER_JAR.parent / "lib").glob("*.jar"):
            if jar.name.startswith(_NATIVES_JAR):
                _copy_used_native(jar, root / "app" / "lib" / jar.name)
            # JCuda's classes are loaded by a child process, which is not logged.
            elif f"/{jar.name}" in loaded or jar.name.startswith("jcuda-"):
                shutil.copy(jar, root / "app" / "lib")
        with tarfile.open(folder / _ARCHIVE, "w:xz", dereference=True) as archive:
            archive.add(root, "java")

        stepline = unpack(folder, work / "trial")
        java.gpus(stepline)
        if java.captured_steps(stepline, sample) != expected or not expected["captured"]:
            raise Failure("the bundle does not read a recording as ./stepline does")
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def unpack(folder: Path, into: Path) -> list[str]:
    """Returns the command that runs its `stepline`."""
    try:
        with tarfile.open(folder / _ARCHIVE) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(into)
    except (OSError, EOFError, tarfile.TarError) as error:
        raise Unavailable(f"{folder} is not a bundle made by --pack: {error}") from None
    return java.command(into / "java" / "bin" / "java", into / "java" / "app" / "stepline.jar")


def _copy_used_native(jar: Path, into: Path) -> None:
    with zipfile.ZipFile(jar) as whole, zipfile.ZipFile(into, "w") as slim:
        for name in whole.namelist():
            if _USED_NATIVE in name:
                slim.writestr(name, whole.read(name))


def _copy_headers(folders: list[Path], into: Path) -> None:
    compiler = [os.environ.get("CXX", "g++"), "-std=c++17", "-M", *(f"-I{f}" for f in folders)]
    included = processes.run([*compiler, COLLECTOR / "test" / "fake_cupti.cpp"], _LIMIT_S)
    for header in map(Path, included.split()):
        # A toolkit in /usr shares its folder with the system's own headers, which stay behind.
        folder = next((f for f in folders if header.is_relative_to(f)), None)
        if folder is not None and "NVIDIA" in header.read_text(errors="replace")[:4000]:
            copy = into / header.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(header, copy)


def _record_sample(work: Path) -> Path:
    """Captures over the fake CUPTI, so that reading them loads all that a real recording needs."""
    build, plain, sample = work / "build", work / "sample", work / "sample.gz"
    make = ["make", "-C", str(COLLECTOR), "-j4", "fake"]
    processes.run([*make, f"BUILD={build}", f"PYTHON={sys.executable}"], _LIMIT_S)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STEPLINE_")}
    environment |= {"STEPLINE_FILE": str(plain), "STEPLINE_CAPTURE": "40:5:60"}
    loop = [sys.executable, str(COLLECTOR / "test" / "capture_loop.py")]
    processes.run([*loop, "--build", build, "--steps", "200"], _LIMIT_S, environment)
    sample.write_bytes(gzip.compress(plain.read_bytes()))
    return sample
