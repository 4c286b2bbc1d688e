"""Reading and writing segmentations (SEG), and writing their measurement reports (SR)."""
