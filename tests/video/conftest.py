import pytest

from tests.support import action_frames, write_video

ACTIONS = ("hop", "sway", "swell")


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Three actions by four people, named as in UCF's sets."""
    folder = tmp_path_factory.mktemp("videos") / "actions"
    for action in ACTIONS:
        for person in range(4):
            write_video(folder / action / f"v_{action}_g0{person}_c01.avi", action_frames(action, person))
    return folder
