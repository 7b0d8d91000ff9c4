-- Loading a day again replaces it. ADD alone would keep the old location.
USE `{{ database }}`;
{% for table in tables %}
{% if table in folders %}
ALTER TABLE {{ table | name }}_by_day ADD IF NOT EXISTS PARTITION (`day` = '{{ day }}') LOCATION {{ folders[table] | text }};
ALTER TABLE {{ table | name }}_by_day PARTITION (`day` = '{{ day }}') SET LOCATION {{ folders[table] | text }};
{% else %}
ALTER TABLE {{ table | name }}_by_day DROP IF EXISTS PARTITION (`day` = '{{ day }}');
{% endif %}
{% endfor %}
{% if folders %}
ALTER TABLE evaluation ADD IF NOT EXISTS PARTITION (`day` = '{{ day }}');
{% endif %}
