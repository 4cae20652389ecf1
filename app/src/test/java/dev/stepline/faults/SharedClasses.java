package dev.stepline.faults;

import dev.stepline.connectors.Cleanup;
import dev.stepline.testing.Child;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A class-data archive for the child JVMs, as the launcher has one: in a long round, starting them
 * is most of the work. It is made of the classes that their first lives loaded.
 */
final class SharedClasses {
  /** An archive can hold classes only from the jars at the start of the class path. */
  private static final Map<Boolean, List<String>> JARS_AND_FOLDERS =
      Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
          .filter(entry -> !entry.isEmpty())
          .collect(Collectors.partitioningBy(entry -> entry.endsWith(".jar")));

  private final Path folder;
  private final Path archive;
  private final List<Path> lists = new ArrayList<>();
  private Child dump;

  SharedClasses(Path folder) {
    this.folder = folder;
    this.archive = folder.resolve("classes.jsa");
  }

  /** The JVM's flags for the next child, with its class path. */
  List<String> flags() {
    String path =
        Stream.concat(JARS_AND_FOLDERS.get(true).stream(), JARS_AND_FOLDERS.get(false).stream())
            .collect(Collectors.joining(File.pathSeparator));
    if (dump != null) {
      return dump.isAlive()
          ? List.of("-cp", path)
          : List.of("-XX:SharedArchiveFile=" + archive, "-cp", path);
    }
    lists.add(folder.resolve("classes-" + lists.size()));
    return List.of("-XX:DumpLoadedClassList=" + lists.get(lists.size() - 1), "-cp", path);
  }

  /** It is made in the background, and used once it is whole. */
  void archive(Cleanup cleanup) throws IOException {
    Set<String> names = new LinkedHashSet<>();
    for (Path list : lists) {
      String loaded = Files.readString(list);
      // The last line may be half written, and each list numbers its classes for itself.
      loaded
          .substring(0, loaded.lastIndexOf('\n'))
          .lines()
          .filter(line -> !line.contains("dev/stepline/") && !line.contains(" source: "))
          .forEach(line -> names.add(line.replaceFirst(" id: \\d+$", "")));
    }
    dump =
        new Child(
            folder,
            Map.of(),
            Child.JAVA,
            "-Xshare:dump",
            "-XX:+UseSerialGC",
            "-XX:SharedArchiveFile=" + archive,
            "-XX:SharedClassListFile=" + Files.write(folder.resolve("classes"), names),
            "-cp",
            String.join(File.pathSeparator, JARS_AND_FOLDERS.get(true)));
    cleanup.onClose(dump);
  }
}
