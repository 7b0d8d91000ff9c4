-- A table that `alsobought doctor` makes, reads and drops.
CREATE DATABASE IF NOT EXISTS `{{ database }}`;
CREATE EXTERNAL TABLE `{{ database }}`.`{{ table }}` (word STRING) STORED AS PARQUET LOCATION {{ folder | text }};
SELECT word FROM `{{ database }}`.`{{ table }}`;
DROP TABLE IF EXISTS `{{ database }}`.`{{ table }}`;
