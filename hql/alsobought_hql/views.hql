-- These views show the live generation.
USE `{{ database }}`;

{% for table, columns in tables.items() %}
CREATE OR REPLACE VIEW {{ table | name }} AS
SELECT `{{ columns | join('`, `') }}` FROM {{ table | name }}_by_day WHERE `day` = DATE '{{ day }}';
{% endfor %}

CREATE OR REPLACE VIEW live_generation AS
SELECT {{ generation | text }} AS generation, DATE '{{ day }}' AS `day`;
