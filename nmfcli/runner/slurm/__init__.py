"""Running an experiment on Slurm."""
