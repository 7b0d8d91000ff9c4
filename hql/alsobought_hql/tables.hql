-- All tables are external, so dropping one loses no data. `day` is the model's day, or the day of the events.
CREATE DATABASE IF NOT EXISTS `{{ database }}`;
USE `{{ database }}`;

CREATE EXTERNAL TABLE IF NOT EXISTS events (
    {% for column, type in fields %}`{{ column }}` {{ type }}{{ ', ' if not loop.last }}{% endfor %}
)
COMMENT 'The events as they were logged, with times in UTC'
PARTITIONED BY (`day` DATE) STORED AS PARQUET LOCATION {{ (root ~ '/events') | text }}
TBLPROPERTIES ('alsobought.format' = '{{ format }}', 'alsobought.root' = {{ root | text }});

{% for table, columns in tables.items() %}
CREATE EXTERNAL TABLE IF NOT EXISTS {{ table | name }}_by_day (
    {% for column, type in columns.items() %}`{{ column }}` {{ type }}{{ ', ' if not loop.last }}{% endfor %}
)
PARTITIONED BY (`day` DATE) STORED AS PARQUET LOCATION {{ (root ~ '/' ~ table) | text }};
{% endfor %}

CREATE EXTERNAL TABLE IF NOT EXISTS evaluation (
    generation STRING,
    model STRING,
    metric STRING,
    value DOUBLE,
    low DOUBLE,
    high DOUBLE
)
PARTITIONED BY (`day` DATE) STORED AS PARQUET LOCATION {{ (root ~ '/evaluation') | text }};

CREATE EXTERNAL TABLE IF NOT EXISTS results (
    placement STRING,
    `day` DATE COMMENT 'of the list; NULL in the row for all days',
    lists BIGINT,
    people BIGINT,
    clicks BIGINT,
    orders BIGINT,
    revenue DOUBLE
)
STORED AS PARQUET LOCATION {{ (root ~ '/results') | text }};

CREATE EXTERNAL TABLE IF NOT EXISTS experiments (
    experiment STRING,
    arm STRING,
    people BIGINT,
    buyers BIGINT,
    revenue DOUBLE,
    per_person DOUBLE COMMENT 'capped revenue or, without prices, the share of buyers',
    low DOUBLE COMMENT 'of per_person over the control',
    high DOUBLE,
    is_leader BOOLEAN
)
STORED AS PARQUET LOCATION {{ (root ~ '/experiments') | text }};

SHOW TBLPROPERTIES events;
