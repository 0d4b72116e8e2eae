DROP TABLE releases;
ALTER TABLE runs DROP COLUMN released;
ALTER TABLE runs DROP COLUMN rejection;
ALTER TABLE runs DROP COLUMN rejected_run;
