"""A wandb workspace for each kind of training."""

from typing import Any

import wandb_workspaces.reports.v2 as reports
import wandb_workspaces.workspaces as workspaces

# What Lightning's WandbLogger calls the iteration. wandb's own step counts calls to `log`.
ITERATION = "trainer/global_step"
_SPEED = {"Speed": [["train/iterations_per_second"]]}
_SWAPPER = {"Swapper": [["train/loss_a", "train/loss_b"], ["val/loss_a"]]}

CHARTS: dict[str, dict[str, list[list[str]]]] = {
    "swap": _SWAPPER | {"Flicker": [["val/e_tmp_clean"]]} | _SPEED,
    "ogan": {
        "Protection": [
            ["val/net_s_tmp", "val/s_tmp"],
            ["val/e_tmp", "val/e_tmp_clean"],
            ["train/loss_adversarial"],
        ],
        **_SWAPPER,
        **_SPEED,
    },
    "morph": {"Detection": [["val/eer"], ["val/auc"], ["train/loss"]]} | _SPEED,
}
"""The metrics of each chart, by kind of training and section."""


def dashboard(kind: str, entity: str, project: str) -> workspaces.Workspace:
    sections = []
    for title, charts in CHARTS[kind].items():
        panels: list[Any] = [
            reports.LinePlot(title=" and ".join(names), x=ITERATION, y=list(names)) for names in charts
        ]
        if title == "Detection":
            panels.append(reports.MediaBrowser(media_keys=["val/det_curve"]))
        sections.append(workspaces.Section(name=title, panels=panels, is_open=True))
    settings = workspaces.WorkspaceSettings(x_axis=ITERATION)
    return workspaces.Workspace(
        entity=entity, project=project, name=f"faceward {kind}", sections=sections, settings=settings
    )
