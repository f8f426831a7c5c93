package org.apache.hadoop.fs.contract.hdfs;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.AbstractFSContract;

/**
 * Stands in front of Hadoop's class of this name, so that HDFS's own tests run unchanged against
 * the cluster at the property {@code contract.url}, and start none of their own.
 */
public class HDFSContract extends AbstractFSContract {
  /** What HDFS promises. A test of anything else is skipped. */
  private static final String[] PROMISES = {
    "is-case-sensitive", "rejects-seek-past-eof", "rename-returns-false-if-dest-exists",
    "rename-returns-false-if-source-missing", "supports-append", "supports-atomic-directory-delete",
    "supports-atomic-rename", "supports-block-locality", "supports-concat",
    "supports-getfilestatus", "supports-hflush", "supports-hsync", "supports-seek",
    "supports-settimes", "supports-strict-exceptions", "supports-unbuffer",
    "supports-unix-permissions", "test.root-tests-enabled",
  };

  /** The tests' files are about this long, so many of them cross blocks. */
  private static final int BLOCK_BYTES = 1024;

  public HDFSContract(Configuration settings) {
    super(settings);
    for (String promise : PROMISES) {
      settings.setBoolean("fs.contract." + promise, true);
    }
    settings.setInt("dfs.blocksize", BLOCK_BYTES);
  }

  public static void createCluster() {}

  public static void destroyCluster() {}

  @Override
  public FileSystem getTestFileSystem() throws IOException {
    return FileSystem.get(URI.create(System.getProperty("contract.url")), getConf());
  }

  @Override
  public String getScheme() {
    return "hdfs";
  }

  @Override
  public Path getTestPath() {
    return new Path("/test");
  }
}
