import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * A running HDFS client: [-DSETTING=VALUE]... URL.
 *
 * <p>Each line on stdin is a request, with tabs between its words. The answer is the seconds that
 * it took, or the paths for {@code list}. A client's files are ROOT/CLIENT/STEM-NUMBER.
 *
 * <pre>
 * create|stat ROOT CLIENTS FILES STEM      put LOCAL PATH      delete ROOT
 * rename ROOT CLIENTS FILES STEM NEW_STEM  get PATH LOCAL      list ROOT
 * </pre>
 */
public final class HdfsLoad {
  private static final int BUFFER_BYTES = 1 << 20;

  private final URI url;
  private final Configuration settings;
  private final List<FileSystem> clients = new ArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();

  private HdfsLoad(URI url, Configuration settings) {
    this.url = url;
    this.settings = settings;
  }

  public static void main(String[] arguments) {
    try {
      var options = new GenericOptionsParser(arguments);
      var load = new HdfsLoad(URI.create(options.getRemainingArgs()[0]), options.getConfiguration());
      var requests = new BufferedReader(new InputStreamReader(System.in));
      for (String request; (request = requests.readLine()) != null; ) {
        System.out.println(load.answer(request.split("\t")));
      }
      System.exit(0);
    } catch (Exception error) {
      System.err.println(error);
      System.exit(1);
    }
  }

  private String answer(String[] words) throws Exception {
    FileSystem first = client(0);
    long started = System.nanoTime();
    switch (words[0]) {
      case "put" -> put(first, words[1], new Path(words[2]));
      case "get" -> get(first, new Path(words[1]), words[2]);
      case "delete" -> require(first.delete(new Path(words[1]), true), "delete " + words[1]);
      case "list" -> {
        return list(first, new Path(words[1]));
      }
      default -> onEveryClient(words);
    }
    return Double.toString((System.nanoTime() - started) / 1e9);
  }

  /** Naming the user gives each client a connection of its own. */
  private FileSystem client(int number) throws Exception {
    while (clients.size() <= number) {
      clients.add(FileSystem.newInstance(url, settings, System.getProperty("user.name")));
    }
    return clients.get(number);
  }

  private void onEveryClient(String[] words) throws Exception {
    var work = new ArrayList<Callable<Void>>();
    for (int number = 0; number < Integer.parseInt(words[2]); number++) {
      FileSystem client = client(number);
      String folder = words[1] + "/" + number + "/";
      work.add(() -> onEveryFile(client, folder, words));
    }
    for (var done : threads.invokeAll(work)) {
      done.get();
    }
  }

  private static Void onEveryFile(FileSystem client, String folder, String[] words)
      throws IOException {
    int files = Integer.parseInt(words[3]);
    for (int number = 0; number < files; number++) {
      var path = new Path(folder + words[4] + "-" + number);
      switch (words[0]) {
        case "create" -> client.create(path, false).close();
        case "stat" -> client.getFileStatus(path);
        case "rename" ->
            require(client.rename(path, new Path(folder + words[5] + "-" + number)), "rename");
        default -> throw new IOException("unknown request " + words[0]);
      }
    }
    return null;
  }

  private static void put(FileSystem client, String source, Path target) throws IOException {
    var buffer = new byte[BUFFER_BYTES];
    try (var local = new FileInputStream(source);
        var stored = client.create(target, false)) {
      for (int length; (length = local.read(buffer)) > 0; ) {
        stored.write(buffer, 0, length);
      }
    }
  }

  private static void get(FileSystem client, Path source, String target) throws IOException {
    var buffer = ByteBuffer.allocateDirect(BUFFER_BYTES);
    try (var stored = client.open(source);
        var local = new FileOutputStream(target).getChannel()) {
      for (boolean more = true; more; buffer.clear()) {
        while (more && buffer.hasRemaining()) {
          more = stored.read(buffer) >= 0;
        }
        for (buffer.flip(); buffer.hasRemaining(); ) {
          local.write(buffer);
        }
      }
    }
  }

  private static String list(FileSystem client, Path root) throws IOException {
    var paths = new StringJoiner(" ");
    for (var folder : client.listStatus(root)) {
      for (var file : client.listStatus(folder.getPath())) {
        paths.add(file.getPath().toUri().getPath());
      }
    }
    return paths.toString();
  }

  private static void require(boolean done, String what) throws IOException {
    if (!done) {
      throw new IOException("the server refused to " + what);
    }
  }
}
