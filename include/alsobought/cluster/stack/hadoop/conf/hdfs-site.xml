<configuration>
  <property><name>dfs.replication</name><value>1</value></property>
  <!-- Leave safe mode as soon as the one DataNode has reported, and no sooner. -->
  <property><name>dfs.namenode.safemode.min.datanodes</name><value>1</value></property>
  <property><name>dfs.namenode.safemode.extension</name><value>0</value></property>
  <!-- A file that is closed just before its block is reported would wait 400 ms. -->
  <property><name>dfs.client.block.write.locateFollowingBlock.initial.delay.ms</name><value>10</value></property>
  <property><name>dfs.client.block.write.locateFollowingBlock.retries</name><value>11</value></property>
  <!-- WebHDFS redirects clients to this name. -->
  <property><name>dfs.datanode.hostname</name><value>localhost</value></property>

  <property><name>dfs.namenode.http-address</name><value>localhost:{{ port.webhdfs }}</value></property>
  <property><name>dfs.datanode.address</name><value>localhost:{{ port.datanode }}</value></property>
  <property><name>dfs.datanode.http.address</name><value>localhost:{{ port.datanode_web }}</value></property>
  <property><name>dfs.datanode.ipc.address</name><value>localhost:{{ port.datanode_ipc }}</value></property>
</configuration>
