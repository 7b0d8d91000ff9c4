"""Run the DAG for one day in this process, with no scheduler: `python -m alsobought_airflow.once DAY`.

Airflow's own log goes to stdout, and the steps' progress to stderr.
"""

import logging
import os
import sys


def main(day: str) -> int:
    progress = logging.StreamHandler(os.fdopen(os.dup(2), "w"))
    os.dup2(1, 2)

    from airflow.dag_processing.dagbag import DagBag
    from airflow.utils.db import initdb

    from alsobought_airflow.context import DAG_ID

    initdb()
    dag = DagBag().dags[DAG_ID]
    logging.getLogger("alsobought.pipeline").addHandler(progress)
    logging.getLogger("alsobought_airflow.context").addHandler(progress)
    return int(dag.test(run_conf={"day": day}).state != "success")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
