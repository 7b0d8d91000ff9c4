"""The Hadoop back end: HDFS as the storage, Hadoop Streaming on YARN as the runner."""
