"""The run folder, and the files of models and latents."""
