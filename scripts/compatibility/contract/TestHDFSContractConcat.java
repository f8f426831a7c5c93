package org.apache.hadoop.fs.contract.hdfs;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.contract.AbstractContractConcatTest;

/** Inherits every test of Hadoop's class of this name, whose set-up needs a cluster in the JVM. */
public class TestHDFSContractConcat extends AbstractContractConcatTest {
  @Override
  protected HDFSContract createContract(Configuration settings) {
    return new HDFSContract(settings);
  }
}
