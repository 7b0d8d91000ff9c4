-- How many items have neighbours, how many are recommended to anyone, and how many users have a list.
USE `{{ database }}`;
-- Hive's strict mode refuses a cross join, so the three counts are rows of a union.
SELECT
    sum(known) AS items,
    sum(listed) AS items_with_neighbours,
    sum(recommended) AS items_recommended,
    sum(recommended) / sum(known) AS share_recommended,
    sum(users) AS users_with_a_list
FROM (
    SELECT count(*) AS known, 0L AS listed, 0L AS recommended, 0L AS users FROM popularity
    UNION ALL
    SELECT 0L AS known, count(*) AS listed, 0L AS recommended, 0L AS users FROM neighbours WHERE `rank` = 1
    UNION ALL
    SELECT 0L AS known, 0L AS listed, count(DISTINCT item_id) AS recommended, count(IF(`rank` = 1, 1, NULL)) AS users
    FROM recommendations
) counts;
