<?xml version="1.0" encoding="UTF-8"?>
<!-- Some jars name repositories of their own. All that the tests need is in Maven Central, so Maven asks only there. -->
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <mirrors>
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>https://repo.maven.apache.org/maven2</url>
    </mirror>
  </mirrors>
</settings>
