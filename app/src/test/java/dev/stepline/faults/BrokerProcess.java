package dev.stepline.faults;

import dev.stepline.workflow.EmbeddedBroker;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;

/** A broker in a process of its own, so that it can be killed. Arguments: its folder and port. */
public final class BrokerProcess {
  static final String READY = "The broker is up";

  private BrokerProcess() {}

  public static void main(String[] arguments) throws IOException {
    InetSocketAddress address =
        InetSocketAddress.createUnresolved("127.0.0.1", Integer.parseInt(arguments[1]));
    try (EmbeddedBroker broker = EmbeddedBroker.startLasting(Path.of(arguments[0]), address)) {
      System.out.println(READY + " at " + broker.bootstrap());
      // Its input ends when the test's process does.
      System.in.readAllBytes();
    }
  }
}
