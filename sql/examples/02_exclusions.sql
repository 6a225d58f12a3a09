-- Who was left out, and why
SELECT cohort, name, reason, participants FROM left_out;
