import subprocess
import sys
import venv
import zipfile

from harness import PACKAGE, output_of

USE = """
import skillhost
with skillhost.AgentNode("test.work", lambda: skillhost.__file__), skillhost.TaskClient() as client:
    print(client.invoke("test.work", {}))
"""


def test_the_wheel_installs_in_a_clean_environment_and_works(host, tmp_path):
    # With no options, the wheel is built from the source archive, so that is checked too.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, PACKAGE]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("skillhost-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    assert names > {"py.typed", "LICENSE-MIT", "LICENSE-APACHE"}

    venv.create(tmp_path / "clean")
    python = tmp_path / "clean/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel]
    subprocess.run(pip, check=True)
    assert output_of(host.spawn([python, "-I", "-c", USE])).startswith(str(tmp_path / "clean"))
