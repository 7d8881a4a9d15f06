"""OpenCV, imported only when a video needs it."""

import os
from typing import Any

from nmfcli.core.errors import require_extra


def opencv() -> Any:
    require_extra("video", "cv2", "Video")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # faults are reported once, by name, instead
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    import cv2

    return cv2
