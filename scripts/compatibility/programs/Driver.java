import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Hadoop's client, kept running for all the suites: [-DSETTING=VALUE]...
 *
 * <p>It takes the requests that driver.py describes, and these:
 *
 * <pre>
 * create|reopen URL    feed URL LOCAL    hflush|hsync|pipeline|close URL    recover URL
 * tool CLASS ARGUMENT...                 as USER REQUEST...
 * </pre>
 */
public final class Driver {
  private final Configuration settings;
  private final Map<String, FSDataOutputStream> streams = new HashMap<>();

  private Driver(Configuration settings) {
    this.settings = settings;
  }

  public static void main(String[] arguments) throws Exception {
    var driver = new Driver(new GenericOptionsParser(arguments).getConfiguration());
    var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String request; (request = requests.readLine()) != null; ) {
      String verdict = "ok";
      String text;
      try {
        text = driver.answer(request.split("\t"));
      } catch (Exception error) {
        verdict = "error";
        text = error.toString();
      }
      System.out.println(verdict + " " + Base64.getEncoder().encodeToString(text.getBytes(UTF_8)));
    }
    System.exit(0);
  }

  private String answer(String[] words) throws Exception {
    String subject = words[1];
    String[] rest = Arrays.copyOfRange(words, 2, words.length);
    return switch (words[0]) {
      case "tool" -> tool(subject, rest);
      case "as" ->
          UserGroupInformation.createRemoteUser(subject)
              .doAs((PrivilegedExceptionAction<String>) () -> answer(rest));
      case "pipeline" ->
          Arrays.stream(((DFSOutputStream) streams.get(subject).getWrappedStream()).getPipeline())
              .map(node -> node.getXferAddr())
              .collect(Collectors.joining(" "));
      default -> {
        onFile(words[0], subject, rest);
        yield "";
      }
    };
  }

  private void onFile(String request, String url, String[] rest) throws Exception {
    Path path = new Path(url);
    FileSystem files = path.getFileSystem(settings);
    switch (request) {
      case "create" -> streams.put(url, files.create(path, false));
      case "reopen" -> streams.put(url, files.append(path));
      case "feed" -> Files.copy(Paths.get(rest[0]), streams.get(url));
      case "hflush" -> streams.get(url).hflush();
      case "hsync" -> streams.get(url).hsync();
      case "close" -> streams.remove(url).close();
      case "write", "append" -> {
        try (var out = request.equals("write") ? files.create(path, false) : files.append(path)) {
          Files.copy(Paths.get(rest[0]), out);
        }
      }
      case "read" -> {
        try (var in = files.open(path)) {
          Files.copy(in, Paths.get(rest[0]));
        }
      }
      case "recover" -> {
        if (!((DistributedFileSystem) files).recoverLease(path)) {
          throw new IllegalStateException("not closed yet");
        }
      }
      default -> throw new IllegalArgumentException(request);
    }
  }

  /** Gives all that the tool prints, which is the exception's message if the tool fails. */
  private String tool(String name, String[] arguments) throws Exception {
    PrintStream out = System.out;
    PrintStream err = System.err;
    var printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, UTF_8));
    System.setErr(System.out);
    try {
      var tool = (Tool) Class.forName(name).getConstructor().newInstance();
      if (ToolRunner.run(new Configuration(settings), tool, arguments) != 0) {
        throw new IllegalStateException(printed.toString(UTF_8));
      }
      return printed.toString(UTF_8);
    } finally {
      System.setOut(out);
      System.setErr(err);
    }
  }
}
