CREATE VIEW voxel_index AS
SELECT
    cohort,
    image_set,
    voxel,
    x_origin + voxel_size * (voxel % x_count) AS x,
    y_origin + voxel_size * (voxel // x_count % y_count) AS y,
    z_origin + voxel_size * (voxel // (x_count * y_count)) AS z
FROM (SELECT *, unnest(range(x_count * y_count * z_count)) AS voxel FROM image_grids);

COMMENT ON VIEW voxel_index IS 'Every voxel of each image set''s grid, with its MNI coordinates in mm.';
