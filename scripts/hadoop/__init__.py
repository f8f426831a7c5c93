"""Real Hadoop, for benchmarks and interoperability tests.

hadoop = install()
with hdfs.running(hadoop, folder) as real:
    process.run(hadoop.shell(real.url, "-ls", "/"))
"""
