<project>
  <!-- HBase's shell with its own client, which runs on the Hadoop jars of the local cluster's HBase. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>hbase-shell</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId><artifactId>hbase-shell</artifactId><version>2.4.17</version>
      <exclusions>
        <exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.glassfish</groupId><artifactId>javax.el</artifactId></exclusion>
        <exclusion><groupId>org.slf4j</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
