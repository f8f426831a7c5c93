<!-- Hadoop's shell refuses to start without this file. Settings are given on the command line. -->
<configuration/>
