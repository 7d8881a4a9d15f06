"""OpenCV, imported only when a video needs it."""

from typing import Any

from nmfcli.core.errors import require_extra


def opencv() -> Any:
    require_extra("video", "cv2", "Video")
    import cv2

    return cv2
