"""Grey-matter maps: reading, checking, and voxel-wise models (Boyle et al.)."""
