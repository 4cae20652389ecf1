package dev.stepline.cli;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jline.utils.Signals;

/**
 * Has the first Ctrl-C or SIGTERM stop some work in good order, while the process goes on. A
 * shutdown hook would be too late to start a broker and store the results.
 */
final class StopSignals implements AutoCloseable {

  private final Map<String, Object> replaced = new HashMap<>();

  StopSignals(Runnable stop) {
    synchronized (replaced) {
      for (String name : List.of("INT", "TERM")) {
        Object before =
            Signals.register(
                name,
                () -> {
                  close();
                  stop.run();
                });
        if (before != null) {
          replaced.put(name, before);
        }
      }
    }
  }

  /** From now on they end the process. */
  @Override
  public void close() {
    synchronized (replaced) {
      replaced.forEach(Signals::unregister);
      replaced.clear();
    }
  }
}
