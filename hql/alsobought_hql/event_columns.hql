-- Give an `events` table of an earlier format today's columns. Its older files read as NULL in the new ones.
USE `{{ database }}`;
ALTER TABLE events REPLACE COLUMNS (
    {% for column, type in fields %}`{{ column }}` {{ type }}{{ ', ' if not loop.last }}{% endfor %}
) CASCADE;
ALTER TABLE events SET TBLPROPERTIES ('alsobought.format' = '{{ format }}');
