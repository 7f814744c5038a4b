"""Install spotlane as users do, from a wheel and from a git URL, and run the demo from each.

Both happen outside the checkout, so a data file that the package forgot to ship is noticed.
The git URL holds what is committed.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
ASSAYS = ("microarray", "beads", "gel")


def run_demo_from(requirement: str, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    programs = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([programs / "python", "-m", "pip", "install", "-q", requirement], check=True)
    subprocess.run([programs / "spotlane", "demo", "-o", "demo"], cwd=folder, check=True)
    for assay in ASSAYS:
        if not (folder / "demo" / assay / "report.html").is_file():
            sys.exit(f"The demo from {requirement} wrote no {assay} report.")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build = [sys.executable, "-m", "build", "--wheel", "--outdir", name, str(CHECKOUT)]
        subprocess.run(build, check=True)
        run_demo_from(str(next(folder.glob("*.whl"))), folder / "wheel")
        run_demo_from(f"git+{CHECKOUT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
