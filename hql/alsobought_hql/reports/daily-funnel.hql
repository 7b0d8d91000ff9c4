-- Users, clicks, carts and purchases on each of the newest days.
USE `{{ database }}`;
SELECT
    `day`,
    count(DISTINCT user_id) AS users,
    count(IF(behaviour = 'click', 1, NULL)) AS clicks,
    count(IF(behaviour = 'fav', 1, NULL)) AS favs,
    count(IF(behaviour = 'cart', 1, NULL)) AS carts,
    count(IF(behaviour = 'buy', 1, NULL)) AS buys
FROM events
-- Hive's strict mode wants a condition on the partition.
WHERE `day` > DATE '1900-01-01'
GROUP BY `day`
ORDER BY `day` DESC
LIMIT {{ limit }};
