"""Objectives, penalties and augmentation, as functions of tensors."""
