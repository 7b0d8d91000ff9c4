#!/bin/sh
# As much of `hadoop` and `mapred` as is needed here. Any other first word is a class to run.
main=$1
shift
case $main in
    fs) main=org.apache.hadoop.fs.FsShell ;;
    job) main=org.apache.hadoop.mapred.JobClient ;;
    streaming) main=org.apache.hadoop.streaming.HadoopStreaming ;;
    version) main=org.apache.hadoop.util.VersionInfo ;;
esac
exec "{{ jdk }}/bin/java" @{{ folder }}/conf/hadoop/java.options $HADOOP_OPTS \
    -cp "{{ bundles.hadoop }}/lib/*:{{ folder }}/conf/hadoop${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "$main" "$@"

