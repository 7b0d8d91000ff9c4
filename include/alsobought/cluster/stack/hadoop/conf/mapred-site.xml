<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property><name>mapreduce.application.classpath</name><value>{{ folder }}/conf/hadoop,{{ bundles.hadoop }}/lib/*</value></property>
  <!-- Each job's master has no setting for its address. -->
  <property><name>yarn.app.mapreduce.am.admin-command-opts</name><value>-javaagent:{{ bundles.loopback }}/loopback.jar</value></property>
  <property><name>yarn.app.mapreduce.am.admin.user.env.JDK_JAVA_OPTIONS</name><value>@{{ folder }}/conf/hadoop/java.options</value></property>
  <property><name>mapreduce.admin.user.env.JDK_JAVA_OPTIONS</name><value>@{{ folder }}/conf/hadoop/java.options</value></property>

  <!-- The defaults suit thousands of nodes. On one, they are mostly waiting. -->
  <property><name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name><value>100</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>200</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>200</value></property>
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>1024</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx768m</value></property>
  <property><name>mapreduce.map.speculative</name><value>false</value></property>
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>

  <property><name>mapreduce.shuffle.port</name><value>{{ port.shuffle }}</value></property>
  <property><name>mapreduce.jobhistory.address</name><value>localhost:{{ port.history }}</value></property>
  <property><name>mapreduce.jobhistory.admin.address</name><value>localhost:{{ port.history_admin }}</value></property>
  <property><name>mapreduce.jobhistory.webapp.address</name><value>localhost:{{ port.history_web }}</value></property>
</configuration>
