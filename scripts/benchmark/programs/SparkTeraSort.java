import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.ForeachPartitionFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;

/**
 * A Spark session that sorts 100-byte records on request: CORES SCRATCH.
 *
 * <p>Each line on stdin is INPUT, OUTPUT and PARTITIONS, with tabs between them. The answer is the
 * seconds that the sort took.
 */
public final class SparkTeraSort {
  private static final int RECORD_BYTES = 100;

  public static void main(String[] arguments) {
    try (var spark =
        SparkSession.builder()
            .master("local[" + arguments[0] + "]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.local.dir", arguments[1])
            .config("spark.sql.warehouse.dir", arguments[1] + "/warehouse")
            .config("spark.hadoop.fs.local.block.size", 128 << 20)
            .config("spark.sql.adaptive.enabled", false)
            .config("spark.ui.enabled", false)
            .config("spark.log.level", "WARN")
            .getOrCreate()) {
      var requests = new BufferedReader(new InputStreamReader(System.in));
      for (String request; (request = requests.readLine()) != null; ) {
        String[] words = request.split("\t");
        long started = System.nanoTime();
        spark.conf().set("spark.sql.shuffle.partitions", words[2]);
        Files.createDirectory(Path.of(words[1]));
        sort(spark, words[0], words[1]);
        System.out.println((System.nanoTime() - started) / 1e9);
      }
    } catch (Exception error) {
      System.err.println(error);
      System.exit(1);
    }
  }

  /** A record starts with its key, so whole records are compared, in Spark's binary sorter. */
  private static void sort(SparkSession spark, String input, String output) {
    var records = new JavaSparkContext(spark.sparkContext()).binaryRecords(input, RECORD_BYTES);
    ForeachPartitionFunction<byte[]> write =
        sorted -> {
          var part = Path.of(output, String.format("part-%05d", TaskContext.getPartitionId()));
          try (var file = new BufferedOutputStream(Files.newOutputStream(part), 1 << 20)) {
            while (sorted.hasNext()) {
              file.write(sorted.next());
            }
          }
        };
    spark.createDataset(records.rdd(), Encoders.BINARY()).orderBy("value").foreachPartition(write);
  }
}
