-- Grey matter within 10 mm of an MNI coordinate
SELECT cohort, participant_id, visit_id, sum(value) AS grey_matter
FROM voxel_values JOIN voxel_index USING (cohort, image_set, voxel)
WHERE cohort = 'clinic' AND (x + 30) ** 2 + (y + 24) ** 2 + (z + 18) ** 2 <= 10 ** 2
GROUP BY ALL ORDER BY ALL LIMIT 10;
