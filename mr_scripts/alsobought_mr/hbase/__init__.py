"""Writing lists to HBase, in the same way from the driver and from tasks."""
