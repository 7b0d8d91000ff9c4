import java.io.File;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.ql.io.parquet.read.ParquetRecordReaderWrapper;
import org.apache.hadoop.hive.ql.io.parquet.read.DataWritableReadSupport;
import org.apache.hadoop.hive.serde2.io.TimestampWritableV2;
import org.apache.hadoop.io.ArrayWritable;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.parquet.hadoop.ParquetInputFormat;

/** Prints the user and the time of each row in a file of the table `events`. */
public class ReadEvents {
  public static void main(String[] args) throws Exception {
    JobConf conf = new JobConf();
    conf.set("columns", "user_id,item_id,behaviour,event_time");
    conf.set("columns.types", "string,string,string,timestamp");
    conf.set("hive.io.file.readcolumn.ids", "0,1,2,3");
    conf.set("hive.parquet.timestamp.skip.conversion", args[1]);
    FileSplit split = new FileSplit(new Path(args[0]), 0, new File(args[0]).length(), new String[0]);
    ParquetRecordReaderWrapper reader = new ParquetRecordReaderWrapper(
        new ParquetInputFormat<ArrayWritable>(DataWritableReadSupport.class), split, conf, Reporter.NULL);
    ArrayWritable row = reader.createValue();
    while (reader.next(null, row)) {
      System.out.println(row.get()[0] + " " + (TimestampWritableV2) row.get()[3]);
    }
  }
}
