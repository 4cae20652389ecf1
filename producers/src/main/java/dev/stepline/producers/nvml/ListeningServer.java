package dev.stepline.producers.nvml;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Tells which processes of this host belong to the server on a port, by Linux's {@code /proc}. */
public final class ListeningServer {
  private static final String LISTENING = "0A";
  private static final int MOST_ANCESTORS = 32;

  private final Set<String> sockets = new HashSet<>();

  public ListeningServer(int port) {
    String ending = String.format(Locale.ROOT, ":%04X", port);
    for (String table : List.of("tcp", "tcp6")) {
      try (Stream<String> lines = Files.lines(Path.of("/proc/net", table))) {
        // The columns are: slot, local address, remote address, state, five others, inode.
        lines
            .map(line -> line.strip().split("\\s+"))
            .filter(row -> row.length > 9 && row[1].endsWith(ending) && row[3].equals(LISTENING))
            .forEach(row -> sockets.add("socket:[" + row[9] + "]"));
      } catch (IOException | UncheckedIOException noSuchTable) {
        // Then no process can be shown to be the server's.
      }
    }
  }

  /** Whether the name is of this host. A tunnel's is too, so that alone proves nothing. */
  public static boolean isHere(String host) {
    try {
      InetAddress address = InetAddress.getByName(host);
      return address.isLoopbackAddress()
          || address.isAnyLocalAddress()
          || NetworkInterface.getByInetAddress(address) != null;
    } catch (IOException e) {
      return false;
    }
  }

  /** Whether it listens there, or descends from a process that does, other than init. */
  public boolean owns(long pid) {
    return Stream.iterate(
            ProcessHandle.of(pid), Optional::isPresent, each -> each.flatMap(ProcessHandle::parent))
        .limit(MOST_ANCESTORS)
        .map(each -> each.orElseThrow().pid())
        .anyMatch(each -> !isInit(each) && listens(each));
  }

  /** It can hold any service's socket. In a container, process 1 is often the server itself. */
  private static boolean isInit(long pid) {
    return pid == 1 && Files.isDirectory(Path.of("/run/systemd/system"));
  }

  private boolean listens(long pid) {
    try (Stream<Path> files = Files.list(Path.of("/proc", Long.toString(pid), "fd"))) {
      return files.anyMatch(file -> sockets.contains(targetOf(file)));
    } catch (IOException | UncheckedIOException anotherUsers) {
      return false;
    }
  }

  private static String targetOf(Path link) {
    try {
      return Files.readSymbolicLink(link).toString();
    } catch (IOException closedSince) {
      return "";
    }
  }
}
