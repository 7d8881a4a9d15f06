"""The command `nmf saliency`."""

from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Force, Json
from nmfcli.core.text import printable
from nmfcli.options.reading import ReadOptions


def saliency(
    source: Annotated[
        Path, typer.Argument(metavar="VIDEO|FRAMES", help="A video file, or a folder or archive of frames.")
    ],
    out: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Write the masks, in masks/, and preview.png into this folder."
        ),
    ],
    drop: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERNS", help="Leave out the frames whose file names match these patterns, such as 'flow_*'."
        ),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERNS",
            help="Take the frames whose file names match these patterns, even if they seem to belong to another "
            "series.",
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find what moves in a video, and write a black-and-white mask for each frame.

    \b
    Example:
      nmf saliency walk.avi -o salient/
    """
    from nmfcli.outputs import Outputs
    from nmfcli.pipelines.video.mask_files import write_masks
    from nmfcli.report.figures.drawing import saliency_figure
    from nmfcli.report.figures.style import rendered

    mask_folder = out / "masks"
    preview_path = out / "preview.png"
    outputs = Outputs("saliency", force)
    outputs.add(preview_path)
    frame_count, stills = write_masks(source, mask_folder, ReadOptions(drop=drop, keep=keep), outputs)
    outputs.write(preview_path, rendered(saliency_figure(stills), "png"))
    if as_json:
        output.document({"frames": frame_count, "masks": str(mask_folder), "preview": str(preview_path)})
    else:
        output.result(printable(f"{frame_count} masks in {mask_folder}; see {preview_path}"))
