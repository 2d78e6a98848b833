import shutil
from pathlib import Path

from relevo.traffic.forgotten import forgotten_ids, mark_forgotten

SAMPLE = Path(__file__).parents[3] / "fixtures" / "formats" / "forgotten-1.json"


def test_ids_are_added_to_a_file_of_version_1(project):
    shutil.copy(SAMPLE, project.state_folder("forgotten") / "exchanges.json")
    mark_forgotten(project, ["new"])
    assert forgotten_ids(project) == {"ad96029d5b2d7869f3e7ba59", "new"}
