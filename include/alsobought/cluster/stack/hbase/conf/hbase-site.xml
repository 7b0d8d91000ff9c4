<configuration>
  <property><name>hbase.tmp.dir</name><value>{{ folder }}/data/hbase</value></property>
  <property><name>hbase.rootdir</name><value>file://{{ folder }}/data/hbase/hbase</value></property>
  <property><name>hbase.unsafe.stream.capability.enforce</name><value>false</value></property>
  <property><name>hbase.wal.provider</name><value>filesystem</value></property>
  <property><name>zookeeper.session.timeout.localHBaseCluster</name><value>60000</value></property>

  <!-- The query server does not start without this. -->
  <property><name>phoenix.queryserver.jmxjsonendpoint.disabled</name><value>true</value></property>
  <!-- Otherwise a TTL does not hide rows written through Thrift once Phoenix knows the table. -->
  <property><name>phoenix.table.ttl.enabled</name><value>false</value></property>
  <!-- Phoenix sleeps this long after it changes a table, as it does for each view. The default is 5 s. -->
  <property><name>phoenix.schema.change.delay</name><value>100</value></property>
  <property><name>phoenix.schema.change.retries</name><value>500</value></property>

  <!-- Loopback only. -->
  <property><name>hbase.master.hostname</name><value>localhost</value></property>
  <property><name>hbase.unsafe.regionserver.hostname</name><value>localhost</value></property>
  <property><name>hbase.master.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.regionserver.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.regionserver.thrift.ipaddress</name><value>127.0.0.1</value></property>
  <property><name>hbase.master.info.port</name><value>-1</value></property>
  <property><name>hbase.regionserver.info.port</name><value>-1</value></property>
  <property><name>hbase.thrift.info.port</name><value>-1</value></property>

  <property><name>hbase.master.port</name><value>{{ port.hbase_master }}</value></property>
  <property><name>hbase.regionserver.port</name><value>{{ port.hbase_regions }}</value></property>
  <property><name>hbase.zookeeper.property.clientPort</name><value>{{ port.zookeeper }}</value></property>
  <property><name>hbase.regionserver.thrift.port</name><value>{{ port.thrift }}</value></property>
  <property><name>phoenix.queryserver.http.port</name><value>{{ port.phoenix }}</value></property>
</configuration>
