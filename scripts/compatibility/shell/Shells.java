import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many commands of `hdfs dfs` and `hdfs dfsadmin` in one JVM: [-DSETTING=VALUE]...
 *
 * <p>A request is the user, stdin and the arguments, with tabs between. The answer is the exit
 * code, and stdout and stderr in base64, with commas between.
 */
public final class Shells {
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new GenericOptionsParser(arguments).getConfiguration();
    var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream answers = System.out;
    for (String request; (request = requests.readLine()) != null; ) {
      String[] words = request.split("\t", -1);
      var out = new ByteArrayOutputStream();
      var err = new ByteArrayOutputStream();
      System.setIn(new ByteArrayInputStream(words[1].getBytes(UTF_8)));
      System.setOut(new PrintStream(out, true, UTF_8));
      System.setErr(new PrintStream(err, true, UTF_8));
      boolean isAdmin = words[2].equals("dfsadmin");
      String[] rest = Arrays.copyOfRange(words, isAdmin ? 3 : 2, words.length);
      Tool tool = isAdmin ? new DFSAdmin() : new FsShell();
      PrivilegedExceptionAction<Integer> run =
          () -> ToolRunner.run(new Configuration(settings), tool, rest);
      int code = UserGroupInformation.createRemoteUser(words[0]).doAs(run);
      FileSystem.closeAll();
      answers.println((code & 255) + "," + encode(out) + "," + encode(err));
    }
    System.exit(0);
  }

  private static String encode(ByteArrayOutputStream printed) {
    return Base64.getEncoder().encodeToString(printed.toByteArray());
  }
}
