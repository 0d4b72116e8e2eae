"""What a run's options name: the batch, its reference, their layers and the dataset."""
