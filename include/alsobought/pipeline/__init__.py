"""From logs to a live generation. The same steps make up the DAG and `alsobought run`; `steps.py` lists them."""
