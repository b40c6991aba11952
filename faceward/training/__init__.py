"""The one way to train: LightningCLI, cached and resumable jobs, sweeps and dashboards."""
