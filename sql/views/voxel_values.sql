CREATE VIEW voxel_values AS
SELECT cohort, participant_id, visit_id, image_set, voxel, value
FROM images
JOIN stored_voxels USING (stored_file)
WHERE is_used;

COMMENT ON VIEW voxel_values IS
'The grey-matter density of each used map, a row per voxel. A voxel that is not listed is zero. Join voxel_index for coordinates.';
