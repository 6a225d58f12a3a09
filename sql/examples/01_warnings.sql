-- What to read before publishing
SELECT * FROM warnings;
