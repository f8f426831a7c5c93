import java.io.PrintStream;
import java.util.Arrays;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs HDFS's contract tests: AREA... For each it prints AREA.METHOD, the outcome and the cause. */
public final class RunContract implements TestExecutionListener {
  private static final String PREFIX = "org.apache.hadoop.fs.contract.hdfs.TestHDFSContract";

  private final PrintStream results = System.out;

  public static void main(String[] areas) {
    var listener = new RunContract();
    System.setOut(System.err);
    var classes = Arrays.stream(areas).map(area -> DiscoverySelectors.selectClass(PREFIX + area));
    var request = LauncherDiscoveryRequestBuilder.request().selectors(classes.toList()).build();
    LauncherFactory.create().execute(request, listener);
    System.exit(0);
  }

  @Override
  public void executionSkipped(TestIdentifier test, String reason) {
    print(test, "SKIPPED", reason);
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    if (test.isTest() || result.getThrowable().isPresent()) {
      print(test, result.getStatus().name(), result.getThrowable().map(String::valueOf).orElse(""));
    }
  }

  private void print(TestIdentifier test, String outcome, String cause) {
    Object source = test.getSource().orElse(null);
    String name = test.getUniqueId();
    if (source instanceof MethodSource method) {
      name = method.getClassName() + "." + method.getMethodName();
    } else if (source instanceof ClassSource whole) {
      name = whole.getClassName();
    }
    results.println(name.replace(PREFIX, "") + "\t" + outcome + "\t" + cause.replaceAll("\\s", " "));
  }
}
