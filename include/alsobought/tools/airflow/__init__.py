"""Starting Airflow for a home. Nothing here imports it: it only ever runs as other processes."""
